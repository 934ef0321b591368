//! Running a loop that has the default settings.

use super::builder::Builder;
use crate::error::{Error, Reason};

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
    Builder::default().build()?.run(main)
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
    Builder::default().build()?.try_run(main)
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
    Builder::default().build()?.block_on(future)
}
