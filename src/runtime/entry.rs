//! The value that owns a loop, and the ways to run it.

use super::event_loop::{EventLoop, Wait};
use super::guest::Guest;
use crate::context::{self, Snapshot};
use crate::error::{Error, Reason, catch, opaque_debug};
use crate::remote::Remote;
use crate::scheduler::{Event, Failure, current};
use crate::task::tokio_budget::without_budget;
use std::panic::{Location, resume_unwind};

/// A loop, which can be run any number of times on the thread that built it.
///
/// Dropping it drops every callback, task and descriptor that it holds, even where handles remain.
/// It waits for writes to regular files and for tokio's blocking jobs, but for no other pool job.
pub struct Runtime {
    pub(super) event_loop: EventLoop,
}

opaque_debug!(Runtime);

impl Runtime {
    pub(super) fn new(event_loop: EventLoop) -> Self {
        current::register(event_loop.scheduler.clone());
        Runtime { event_loop }
    }

    /// As the free function [`run`](crate::run).
    #[track_caller]
    pub fn run(&mut self, main: impl FnOnce()) -> Result<(), Error> {
        self.try_run(|| {
            main();
            Ok(())
        })
    }

    /// As the free function [`try_run`](crate::try_run).
    #[track_caller]
    pub fn try_run(&mut self, main: impl FnOnce() -> Result<(), Reason>) -> Result<(), Error> {
        let site = Location::caller();
        self.drive(|event_loop, caller| {
            let scheduler = &event_loop.scheduler;
            let script = || {
                if let Err(reason) = scheduler.run_script("main", site, main) {
                    scheduler.fail(Failure::Error(Error::Script(reason)));
                }
            };
            let _ = event_loop.execute(async {
                event_loop.run_main(caller, || scheduler.guard(script))?;
                event_loop.run_to_end().await
            });
            scheduler.set_stopping(false);
        })
    }

    /// As the free function [`block_on`](crate::block_on).
    #[track_caller]
    pub fn block_on<F: IntoFuture>(&mut self, future: F) -> Result<F::Output, Error> {
        let site = Location::caller();
        let output = self.drive(|event_loop, caller| {
            let output = event_loop.block_on(caller, site, future);
            event_loop.scheduler.set_stopping(false);
            output
        });
        output?.ok_or(Error::Stopped)
    }

    /// Runs `script` and its drain, but no turn.
    ///
    /// ```
    /// use phaseloop::{Runtime, Wait};
    ///
    /// let mut runtime = Runtime::builder().build()?;
    /// runtime.enter(|| phaseloop::set_immediate(|| println!("in the first turn")))?;
    /// while runtime.turn(Wait::Block)? {}
    /// # Ok::<(), phaseloop::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`run`](crate::run).
    ///
    /// # Panics
    /// As [`run`](crate::run), and with the script's own panic.
    #[track_caller]
    pub fn enter<R>(&mut self, script: impl FnOnce() -> R) -> Result<R, Error> {
        let site = Location::caller();
        let value = self.drive(|event_loop, caller| {
            let (scheduler, mut value) = (&event_loop.scheduler, None);
            let script = || {
                let result = catch(|| value = Some(scheduler.run_script("enter", site, script)));
                result.map_err(|panic| scheduler.fail(Failure::Panic(panic)))
            };
            let _ = event_loop.execute(async { event_loop.run_main(caller, script) });
            value
        });
        Ok(value?.expect("a script that did not return has failed the run"))
    }

    /// Runs one turn, if anything is alive, and returns whether anything still is.
    /// It does not call the beforeExit hooks.
    ///
    /// # Errors
    /// As [`run`](crate::run).
    pub fn turn(&mut self, wait: Wait) -> Result<bool, Error> {
        self.drive(|event_loop, _| {
            let _ = event_loop.execute(event_loop.run_once(wait));
            event_loop.scheduler.set_stopping(false);
            // tokio's tasks run last, and may have woken one of ours.
            event_loop.scheduler.is_alive() || event_loop.scheduler.needs_drain()
        })
    }

    /// A way for other threads to reach this loop. It keeps the loop alive.
    #[track_caller]
    pub fn remote(&self) -> Remote {
        Remote::new(&self.event_loop.scheduler)
    }

    /// Makes this the thread's loop while `body` runs, and turns a failure into its outcome.
    /// `body` runs in no context, and is given the caller's.
    fn drive<R>(&mut self, body: impl FnOnce(&EventLoop, &Snapshot) -> R) -> Result<R, Error> {
        if current::try_get().is_some() {
            return Err(Error::Nested);
        }
        let _entered = self.event_loop.guest.as_ref().map(Guest::enter).transpose()?;
        let _restore = current::set(Some(self.event_loop.scheduler.clone()));
        let (caller, _outside) = (Snapshot::capture(), context::leave());
        let outcome = catch(|| body(&self.event_loop, &caller));
        self.event_loop.scheduler.report(|| Event::Returned);
        match (self.event_loop.scheduler.take_failure(), outcome) {
            (Some(Failure::Panic(panic)), _) | (_, Err(panic)) => resume_unwind(panic),
            (Some(Failure::Error(error)), _) => Err(error),
            (None, Ok(value)) => Ok(value),
        }
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        let _restore = current::set(Some(self.event_loop.scheduler.clone()));
        let first_panic = without_budget(|| self.event_loop.shut_down());
        current::unregister(self.event_loop.scheduler.id());
        if let Some(panic) = first_panic.filter(|_| !std::thread::panicking()) {
            resume_unwind(panic);
        }
    }
}
