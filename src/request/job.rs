//! The one allocation that carries a request's work out to the pool, and its result back.

use crate::error::{Reason, catch};
use crate::pool::Job;
use crate::runtime::{LoopId, current};
use std::io;
use std::mem::replace;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// A job as its request sees it.
pub(super) trait Outcome<T>: Job {
    /// The result, if there is one and it has not been taken.
    fn take(&self) -> Option<io::Result<T>>;
}

enum State<T, F> {
    Queued(F),
    /// Running, or done with the result taken.
    Empty,
    Done(io::Result<T>),
    Panicked(Reason),
}

pub(super) struct JobCell<T, F> {
    state: Mutex<State<T, F>>,
    loop_id: LoopId,
}

impl<T, F> JobCell<T, F> {
    pub fn queued(loop_id: LoopId, work: F) -> Arc<Self> {
        Arc::new(JobCell { state: Mutex::new(State::Queued(work)), loop_id })
    }

    pub fn running(loop_id: LoopId) -> Arc<Self> {
        Arc::new(JobCell { state: Mutex::new(State::Empty), loop_id })
    }

    pub fn finish(&self, result: io::Result<T>) {
        *self.state() = State::Done(result);
    }

    /// Takes the work and leaves `next` in its place, unless someone else was first.
    fn claim(&self, next: State<T, F>) -> Option<F> {
        let mut state = self.state();
        match replace(&mut *state, next) {
            State::Queued(work) => Some(work),
            other => {
                *state = other;
                None
            }
        }
    }

    fn state(&self) -> MutexGuard<'_, State<T, F>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T: Send, F: FnOnce() -> io::Result<T> + Send> Job for JobCell<T, F> {
    fn run(&self) -> bool {
        let Some(work) = self.claim(State::Empty) else { return false };
        let ending = catch(work)
            .map_or_else(|panic| State::Panicked(Reason::from_panic(panic)), State::Done);
        *self.state() = ending;
        true
    }

    fn cancel(&self, error: io::Error) -> bool {
        // A panic in the work's `Drop` must not keep the caller from finishing the request.
        self.claim(State::Done(Err(error))).map(|work| catch(|| drop(work))).is_some()
    }
}

impl<T: Send, F: FnOnce() -> io::Result<T> + Send> Outcome<T> for JobCell<T, F> {
    fn take(&self) -> Option<io::Result<T>> {
        let state = replace(&mut *self.state(), State::Empty);
        match state {
            State::Done(result) => Some(result),
            State::Panicked(panic) => {
                Some(Err(io::Error::other(format!("the job panicked: {panic}"))))
            }
            State::Queued(_) | State::Empty => None,
        }
    }
}

impl<T, F> Drop for JobCell<T, F> {
    fn drop(&mut self) {
        if let Ok(State::Panicked(unheard)) = self.state.get_mut() {
            let unheard = unheard.clone();
            current::run_on(self.loop_id, |core| core.scheduler.report_orphaned_panic(unheard));
        }
    }
}
