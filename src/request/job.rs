//! The one allocation that carries a request's work out to the pool, and its result back.

use super::outcome::{Address, Fallible, Outcome, already_taken, loop_gone};
use crate::context::{Snapshot, context_of_panic};
use crate::error::{Reason, catch};
use crate::pool::Job;
use crate::scheduler::current;
use std::io;
use std::mem::replace;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

enum Stage<T, F> {
    Queued(F),
    Running,
    Done(io::Result<T>),
    Panicked(Reason, Snapshot),
    Taken,
}

struct State<T, F> {
    stage: Stage<T, F>,
    /// The request on another loop that awaits the job now. Boxed, because few jobs have one.
    forwarded_to: Option<Box<Address>>,
}

pub(super) struct JobCell<T, F> {
    state: Mutex<State<T, F>>,
    /// The request that started it.
    origin: Address,
}

impl<T, F> JobCell<T, F> {
    pub fn new(origin: Address, work: F) -> Arc<Self> {
        let state = State { stage: Stage::Queued(work), forwarded_to: None };
        Arc::new(JobCell { state: Mutex::new(state), origin })
    }

    /// Takes the work, unless someone else was first.
    fn claim(&self) -> Option<F> {
        let stage = &mut self.state().stage;
        match replace(stage, Stage::Running) {
            Stage::Queued(work) => Some(work),
            other => {
                *stage = other;
                None
            }
        }
    }

    fn end(&self, stage: Stage<T, F>) {
        let mut state = self.state();
        state.stage = stage;
        if let Some(address) = state.forwarded_to.take() {
            address.finish();
        }
    }

    fn state(&self) -> MutexGuard<'_, State<T, F>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T: Send, F: FnOnce() -> io::Result<T> + Send> Job for JobCell<T, F> {
    fn run(&self) -> bool {
        let Some(work) = self.claim() else { return false };
        let panicked = |panic| Stage::Panicked(Reason::from_panic(panic), context_of_panic());
        self.end(catch(work).map_or_else(panicked, Stage::Done));
        true
    }

    fn cancel(&self, error: io::Error) -> bool {
        let Some(work) = self.claim() else { return false };
        // A panic in the work's `Drop` must not keep the caller from finishing the request.
        let _ = catch(|| Snapshot::default().run(|| drop(work)));
        // The caller finishes the request that it knows, which may be the one on the other loop.
        let was_forwarded = self.state().forwarded_to.is_some();
        self.end(Stage::Done(Err(error)));
        if was_forwarded {
            self.origin.finish();
        }
        true
    }

    fn is_queued(&self) -> bool {
        matches!(self.state().stage, Stage::Queued(_))
    }
}

impl<T: Send, F: FnOnce() -> io::Result<T> + Send> Fallible for JobCell<T, F> {
    fn take_failure(&self) -> Option<io::Error> {
        let has_failed = matches!(self.state().stage, Stage::Done(Err(_)));
        has_failed.then(|| self.take().err())?
    }
}

impl<T: Send, F: FnOnce() -> io::Result<T> + Send> Outcome<T> for JobCell<T, F> {
    fn take(&self) -> io::Result<T> {
        let stage = &mut self.state().stage;
        match replace(stage, Stage::Taken) {
            Stage::Done(result) => result,
            Stage::Panicked(panic, _) => {
                Err(io::Error::other(format!("the job panicked: {panic}")))
            }
            Stage::Taken => Err(already_taken()),
            // A request closes before its job has ended only when the runtime is dropped.
            unfinished => {
                *stage = unfinished;
                Err(loop_gone())
            }
        }
    }

    fn forward(&self, open: &mut dyn FnMut() -> Address) {
        let (address, mut state) = (open(), self.state());
        if !matches!(state.stage, Stage::Queued(_) | Stage::Running) {
            address.finish();
        } else if let Some(earlier) = state.forwarded_to.replace(Box::new(address)) {
            earlier.finish();
        }
    }
}

impl<T, F> Drop for JobCell<T, F> {
    fn drop(&mut self) {
        if let Ok(State { stage: Stage::Panicked(unheard, context), .. }) = self.state.get_mut() {
            let (unheard, context) = (unheard.clone(), context.clone());
            current::run_on(self.origin.loop_id, |scheduler| {
                scheduler.report_orphaned_panic(unheard, context)
            });
        }
    }
}
