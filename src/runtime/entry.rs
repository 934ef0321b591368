//! The ways to run a loop.

use super::calls::Failure;
use super::observer::{Event, Place};
use super::{Builder, Core, Remote, Wait, current};
use crate::error::{Error, Reason, catch, opaque_debug};
use std::panic::{Location, resume_unwind};
use std::rc::Rc;

/// Runs `main` on a new loop, then turns it until nothing keeps it alive.
///
/// ```
/// phaseloop::run(|| {
///     phaseloop::set_immediate(|| println!("third"));
///     phaseloop::next_tick(|| println!("second"));
///     println!("first");
/// })?;
/// # Ok::<(), phaseloop::Error>(())
/// ```
///
/// # Errors
/// If a rejection goes unhandled, the loop cannot be made, or one is running on this thread already.
///
/// # Panics
/// With the panic of a callback, unless there is an [`on_panic`](crate::on_panic) hook.
#[track_caller]
pub fn run(main: impl FnOnce()) -> Result<(), Error> {
    Runtime::builder().build()?.run(main)
}

/// Like [`run`], for a `main` that uses `?`. Its error ends the run at once.
///
/// ```
/// let result = phaseloop::try_run(|| {
///     let port: u16 = "eighty".parse()?;
///     println!("{port}");
///     Ok(())
/// });
/// assert!(result.is_err());
/// ```
#[track_caller]
pub fn try_run(main: impl FnOnce() -> Result<(), Reason>) -> Result<(), Error> {
    Runtime::builder().build()?.try_run(main)
}

/// Turns a new loop until `future` is done, whatever else is still alive. The future may borrow.
///
/// ```
/// let answer = phaseloop::block_on(async { phaseloop::spawn_blocking(|| 6 * 7).await })?;
/// assert_eq!(answer.unwrap(), 42);
/// # Ok::<(), phaseloop::Error>(())
/// ```
///
/// # Errors
/// As [`run`], and also when nothing is left that could wake the future, or after
/// [`stop`](crate::stop).
///
/// # Panics
/// As [`run`], and with the future's own panic.
#[track_caller]
pub fn block_on<F: IntoFuture>(future: F) -> Result<F::Output, Error> {
    Runtime::builder().build()?.block_on(future)
}

/// A loop, which can be run any number of times on the thread that built it.
///
/// Dropping it drops every callback, task and descriptor that it holds, even where handles remain.
/// It does not wait for running pool jobs.
pub struct Runtime {
    core: Rc<Core>,
}

opaque_debug!(Runtime);

impl Runtime {
    /// The default settings, to change and then build.
    pub fn builder() -> Builder {
        Builder::default()
    }

    pub(super) fn new(core: Core) -> Self {
        let core = Rc::new(core);
        current::move_in(core.clone());
        Runtime { core }
    }

    /// As the free function [`run`].
    #[track_caller]
    pub fn run(&mut self, main: impl FnOnce()) -> Result<(), Error> {
        self.try_run(|| {
            main();
            Ok(())
        })
    }

    /// As the free function [`try_run`].
    #[track_caller]
    pub fn try_run(&mut self, main: impl FnOnce() -> Result<(), Reason>) -> Result<(), Error> {
        let place = Location::caller();
        self.drive(|core| {
            let script = || {
                if let Err(reason) = core.run_script("main", place, main) {
                    core.fail(Failure::Error(Error::Script(reason)));
                }
            };
            let _ = core.run_main(|| core.guard(script)).and_then(|()| core.run_to_end());
            core.stopping.set(false);
        })
    }

    /// As the free function [`block_on`].
    #[track_caller]
    pub fn block_on<F: IntoFuture>(&mut self, future: F) -> Result<F::Output, Error> {
        let place = Location::caller();
        self.drive(|core| core.block_on(place, future))?.ok_or(Error::Stopped)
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
    /// As [`run`].
    ///
    /// # Panics
    /// As [`run`], and with the script's own panic.
    #[track_caller]
    pub fn enter<R>(&mut self, script: impl FnOnce() -> R) -> Result<R, Error> {
        let place: Place = Location::caller();
        let value = self.drive(|core| {
            let mut value = None;
            let _ = core.run_main(|| {
                let result = catch(|| value = Some(core.run_script("enter", place, script)));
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
    /// As [`run`].
    pub fn turn(&mut self, wait: Wait) -> Result<bool, Error> {
        self.drive(|core| {
            let has_work = || core.is_alive() || core.has_messages();
            if core.drain_leftovers().is_ok() && has_work() && !core.stopping.get() {
                let _ = core.turn(wait);
            }
            core.stopping.set(false);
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
        let _restore = current::set(Some(self.core.clone()));
        let outcome = catch(|| body(&self.core));
        self.core.report(|| Event::Returned);
        match (self.core.failure.take(), outcome) {
            (Some(Failure::Panic(panic)), _) | (_, Err(panic)) => resume_unwind(panic),
            (Some(Failure::Error(error)), _) => Err(error),
            (None, Ok(value)) => Ok(value),
        }
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        let _restore = current::set(Some(self.core.clone()));
        let first_panic = self.core.shut_down();
        current::move_out(self.core.id);
        if let Some(panic) = first_panic.filter(|_| !std::thread::panicking()) {
            resume_unwind(panic);
        }
    }
}
