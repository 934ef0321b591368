//! The life of the tokio runtime, and the loop's run as one of its tasks.
//!
//! The loop is a spawned task, because tokio polls the future of its `block_on` ahead of all tasks.
//! As a task, the loop runs after those that were woken before it.

use super::clock::{PausedClock, try_enter};
use super::until::Until;
use super::wait::{BATCH, Waiter, after_unpark, before_park};
use crate::error::{Panic, catch};
use crate::phase::poll::Reactor;
use crate::scheduler::{Event, Phase, Scheduler, Sweep, current};
use crate::task::Tasks;
use crate::task::cell::{self, Loan};
use std::cell::RefCell;
use std::future::poll_fn;
use std::io;
use std::mem::ManuallyDrop;
use std::panic::resume_unwind;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker, ready};
use std::time::Duration;
use tokio::runtime::{Builder, Handle, Runtime};

pub(in crate::runtime) struct Guest {
    scheduler: Rc<Scheduler>,
    tasks: Rc<Tasks>,
    waiter: Rc<Waiter>,
    handle: Handle,
    /// `None` once it has been shut down.
    runtime: RefCell<Option<Runtime>>,
}

thread_local! {
    /// The run that is under way. A task of tokio's must be `Send`, so it cannot hold this itself.
    static RUN: RefCell<ManuallyDrop<Option<Loan>>> = const { RefCell::new(ManuallyDrop::new(None)) };
}

fn poll_run(cx: &mut Context<'_>) -> Poll<()> {
    RUN.with_borrow_mut(|run| run.as_mut().map_or(Poll::Ready(()), |run| Pin::new(run).poll(cx)))
}

impl Guest {
    pub fn start(reactor: &Rc<Reactor>, tasks: &Rc<Tasks>) -> io::Result<Self> {
        let scheduler = reactor.scheduler().clone();
        let runtime = Builder::new_current_thread()
            .enable_all()
            .event_interval(BATCH as u32 + 1)
            .start_paused(scheduler.clock().is_virtual())
            .on_thread_park(before_park)
            .on_thread_unpark(after_unpark)
            .build()?;
        if scheduler.clock().is_virtual() {
            scheduler.clock().share(PausedClock::new(runtime.handle().clone()));
        }
        match Waiter::new(reactor, runtime.handle()) {
            Ok(waiter) => {
                let (tasks, handle) = (tasks.clone(), runtime.handle().clone());
                Ok(Guest { scheduler, tasks, waiter, handle, runtime: Some(runtime).into() })
            }
            Err(error) => {
                // A plain drop would panic inside another tokio runtime.
                runtime.shutdown_background();
                Err(error)
            }
        }
    }

    /// Lets tokio's functions find this runtime, until the result is dropped.
    pub fn enter(&self) -> io::Result<impl Sized> {
        if Handle::try_current().is_err() {
            return Ok(try_enter(&self.handle));
        }
        Err(io::Error::other(
            "a runtime with `.tokio()` cannot run inside another tokio runtime: remove \
             `#[tokio::main]` or `#[tokio::test]`, or start it with `std::thread::spawn`",
        ))
    }

    /// Polls `run` to its end, with tokio's tasks in between.
    pub fn run<F: Future>(&self, run: F) -> F::Output {
        let runtime = self.runtime.borrow();
        let runtime = runtime.as_ref().expect("only the runtime's drop takes it");
        let (mut run, mut outcome) = (pin!(run), None);
        let mut poll = |cx: &mut Context<'_>| {
            // tokio would keep a panic in the task's handle.
            let polled = catch(|| self.tasks.tokio_budget().provide(|| run.as_mut().poll(cx)));
            outcome = Some(match polled {
                Ok(polled) => Ok(ready!(polled)),
                Err(panic) => Err(panic),
            });
            // tokio may poll more tasks before its `block_on` returns. They count as the poll phase.
            self.scheduler.set_phase(Phase::Poll);
            self.scheduler.report(|| Event::TokioBegan);
            Poll::Ready(())
        };
        cell::lend(&mut poll, |loan| {
            let _running = self.waiter.begin_run();
            RUN.set(ManuallyDrop::new(Some(loan)));
            runtime.block_on(async {
                // The script comes before any task of tokio's, and may be all there is to do.
                if poll_fn(|cx| Poll::Ready(poll_run(cx))).await.is_pending() {
                    self.waiter.note_is_task();
                    tokio::spawn(poll_fn(poll_run)).await.expect("nothing else can abort it");
                }
            });
            self.scheduler.report(|| Event::TokioEnded);
            RUN.with_borrow_mut(|run| **run = None);
        });
        outcome.expect("the task has ended").unwrap_or_else(|panic| resume_unwind(panic))
    }

    pub async fn wait(&self, until: Until) -> io::Result<()> {
        self.waiter.wait(until).await
    }

    /// Drops our tasks and callbacks, then tokio's tasks, and then waits for tokio's blocking jobs.
    pub fn shut_down(&self, sweep: &mut Sweep) {
        let Some(runtime) = self.runtime.take() else { return };
        let may_block = Handle::try_current().is_err();
        let entered = try_enter(&self.handle);
        self.scheduler.sweep(sweep);

        // tokio drops its tasks, fires all its timers, and then waits for its blocking jobs. The tasks'
        // destructors may queue callbacks of ours that hold what a job waits for. So the waker of one
        // timer drops those callbacks in between.
        let between = Arc::new(SweepOnWake::default());
        let mut timer = entered.as_ref().map(|_| Box::pin(tokio::time::sleep(Duration::MAX)));
        if let Some(timer) = &mut timer {
            let _ = timer.as_mut().poll(&mut Context::from_waker(&Waker::from(between.clone())));
        }
        // Inside another tokio runtime, tokio forbids the wait.
        sweep.each([runtime], |it| if may_block { drop(it) } else { it.shutdown_background() });
        sweep
            .each(between.0.lock().ok().and_then(|mut it| it.take()), |panic| resume_unwind(panic));
        self.scheduler.sweep(sweep);
    }
}

/// Sweeps the running loop when it is woken, and keeps the first panic of that.
#[derive(Default)]
struct SweepOnWake(Mutex<Option<Panic>>);

impl Wake for SweepOnWake {
    fn wake(self: Arc<Self>) {
        let mut sweep = Sweep::default();
        current::try_get().inspect(|scheduler| scheduler.sweep(&mut sweep));
        if let Ok(mut first_panic) = self.0.lock() {
            *first_panic = sweep.into_first_panic();
        }
    }
}
