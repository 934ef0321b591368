//! The value that owns a loop, and the ways to run it.

use super::core::Core;
use super::current;
use super::failures::Failure;
use super::observer::Event;
use super::poll::Wait;
use super::remote::Remote;
use crate::error::{Error, Reason, catch, opaque_debug};
use std::panic::{Location, resume_unwind};
use std::rc::Rc;
use std::sync::Arc;

/// A loop, which can be run any number of times on the thread that built it.
///
/// Dropping it drops every callback, task and descriptor that it holds, even where handles remain.
/// It waits for no pool job, except that writes to regular files are finished first.
pub struct Runtime {
    pub(super) core: Rc<Core>,
    /// For a host to sleep on.
    #[cfg_attr(not(unix), expect(dead_code))]
    pub(super) poll_set: Arc<crate::sys::poll::Registry>,
}

opaque_debug!(Runtime);

impl Runtime {
    pub(super) fn new(core: Core) -> Self {
        let poll_set = core.inbox.id().poll_set().expect("the loop is new");
        let core = Rc::new(core);
        current::move_in(core.clone());
        Runtime { core, poll_set }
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
        self.drive(|core| {
            let script = || {
                if let Err(reason) = core.scheduler.observers.run_script("main", site, main) {
                    core.fail(Failure::Error(Error::Script(reason)));
                }
            };
            let _ = core.run_main(|| core.scheduler.guard(script)).and_then(|()| core.run_to_end());
            core.run.is_stopping.set(false);
        })
    }

    /// As the free function [`block_on`](crate::block_on).
    #[track_caller]
    pub fn block_on<F: IntoFuture>(&mut self, future: F) -> Result<F::Output, Error> {
        let site = Location::caller();
        self.drive(|core| core.block_on(site, future))?.ok_or(Error::Stopped)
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
        let value = self.drive(|core| {
            let mut value = None;
            let _ = core.run_main(|| {
                let result = catch(|| {
                    value = Some(core.scheduler.observers.run_script("enter", site, script))
                });
                result.map_err(|panic| core.fail(Failure::Panic(panic)))
            });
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
        self.drive(|core| {
            let _ = core.run_once(wait);
            core.run.is_stopping.set(false);
            core.is_alive()
        })
    }

    /// A way for other threads to reach this loop. It keeps the loop alive.
    #[track_caller]
    pub fn remote(&self) -> Remote {
        Remote::new(&self.core)
    }

    /// Makes this the thread's loop while `body` runs, and turns a failure into its outcome.
    fn drive<R>(&mut self, body: impl FnOnce(&Core) -> R) -> Result<R, Error> {
        if current::try_get().is_some() {
            return Err(Error::Nested);
        }
        self.core.guest.as_ref().map_or(Ok(()), |guest| guest.check_thread())?;
        let _restore = current::set(Some(self.core.clone()));
        let outcome = catch(|| self.core.with_guest_entered(|| body(&self.core)));
        self.core.scheduler.observers.report(|| Event::Returned);
        match (self.core.scheduler.failures.take(), outcome) {
            (Some(Failure::Panic(panic)), _) | (_, Err(panic)) => resume_unwind(panic),
            (Some(Failure::Error(error)), _) => Err(error),
            (None, Ok(value)) => Ok(value),
        }
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        let _restore = current::set(Some(self.core.clone()));
        let first_panic = self.core.with_guest_entered(|| self.core.shut_down());
        current::move_out(self.core.id);
        if let Some(panic) = first_panic.filter(|_| !std::thread::panicking()) {
            resume_unwind(panic);
        }
    }
}
