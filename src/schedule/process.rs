//! Ticks, microtasks, and the hooks and controls of a whole run.

use crate::error::Reason;
use crate::runtime::{Phase, current};
use std::panic::Location;

/// Runs `f` in the next drain, before any microtask: Node's `process.nextTick`.
///
/// An endless chain of ticks starves the loop, as it does in Node.
///
/// ```
/// phaseloop::run(|| {
///     phaseloop::queue_microtask(|| println!("second"));
///     phaseloop::next_tick(|| println!("first"));
/// })?;
/// # Ok::<(), phaseloop::Error>(())
/// ```
///
/// # Panics
/// If no loop is running on this thread.
#[inline]
#[track_caller]
pub fn next_tick(f: impl FnOnce() + 'static) {
    current::get().scheduler.queue_tick("next_tick", Location::caller(), f);
}

/// Runs `f` in the next drain, after the ticks, in the queue that promise jobs and tasks share.
///
/// # Panics
/// If no loop is running on this thread.
#[inline]
#[track_caller]
pub fn queue_microtask(f: impl FnOnce() + 'static) {
    current::get().scheduler.queue_microtask("queue_microtask", Location::caller(), f);
}

/// Runs `f` in the close phase, as the close callback of a handle that you have built yourself.
///
/// ```
/// use phaseloop::{Phase, current_phase, queue_close};
///
/// phaseloop::run(|| queue_close(|| assert_eq!(current_phase(), Phase::Close)))?;
/// # Ok::<(), phaseloop::Error>(())
/// ```
///
/// # Panics
/// If no loop is running on this thread.
#[track_caller]
pub fn queue_close(f: impl FnOnce() + 'static) {
    current::get().scheduler.queue_close("queue_close", Location::caller(), f);
}

/// Leaves out the drain between the running callback and the next one of its phase, as Node does
/// after a callback has thrown. The drain at the end of the phase still takes place.
///
/// It is for programs that host another language under [`Profile::Node`](crate::Profile::Node).
///
/// # Panics
/// If no loop is running on this thread.
#[track_caller]
pub fn skip_drain() {
    current::get().scheduler.skip_drain();
}

/// Ends the run after the current turn, which will not sleep. The runtime can run again.
///
/// # Panics
/// If no loop is running on this thread.
#[track_caller]
pub fn stop() {
    let core = current::get();
    core.run.is_stopping.set(true);
    core.scheduler.observers.note_step();
}

/// The phase that is running the caller.
///
/// ```
/// use phaseloop::{Phase, current_phase};
///
/// phaseloop::run(|| {
///     phaseloop::set_immediate(|| assert_eq!(current_phase(), Phase::Check));
/// })?;
/// # Ok::<(), phaseloop::Error>(())
/// ```
///
/// # Panics
/// If no loop is running on this thread.
#[track_caller]
pub fn current_phase() -> Phase {
    current::get().run.phase.get()
}

/// Adds a hook that runs each time that nothing is left alive. If it schedules work, the run goes on.
///
/// # Panics
/// If no loop is running on this thread.
#[track_caller]
pub fn on_before_exit(mut f: impl FnMut() + 'static) {
    current::get().before_exit.add("on_before_exit", Location::caller(), move |()| f());
}

/// Adds a hook for promises that are rejected and have no handler when the drain ends.
/// Without one, such a rejection ends the run with an error.
///
/// # Panics
/// If no loop is running on this thread.
#[track_caller]
pub fn on_unhandled_rejection(f: impl FnMut(Reason) + 'static) {
    current::get().scheduler.failures.on_rejection.add(
        "on_unhandled_rejection",
        Location::caller(),
        f,
    );
}

/// Adds a hook for the panics of callbacks, after which the loop goes on with nothing else lost.
/// Without one, the panic leaves `run`, as does a panic of the hook itself.
///
/// It also hears the panic of a task or pool job whose handle or request is gone.
///
/// ```
/// phaseloop::run(|| {
///     phaseloop::on_panic(|reason| eprintln!("carrying on after: {reason}"));
///     phaseloop::set_immediate(|| panic!("boom"));
/// })?;
/// # Ok::<(), phaseloop::Error>(())
/// ```
///
/// # Panics
/// If no loop is running on this thread.
#[track_caller]
pub fn on_panic(f: impl FnMut(Reason) + 'static) {
    current::get().scheduler.failures.on_panic.add("on_panic", Location::caller(), f);
}
