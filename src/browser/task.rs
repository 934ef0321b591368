//! HTML's tasks, and the microtask checkpoint after each callback that a task makes.

use crate::phase::queues::Queues;
use crate::phase::timers::Timers;
use crate::scheduler::{CallSite, Lookup, Profile, Scheduler, current};
use std::panic::Location;

/// Queues a task that calls each of `callbacks` in turn, with a microtask checkpoint after each.
///
/// This is how a page calls the listeners of an event that no script has dispatched. The iterator is
/// asked for a callback only after the checkpoint of the one before, so it may depend on what that did.
///
/// Under [`Profile::Browser`] the task takes its turn among the timers, as a timeout of 0 ms would,
/// but nesting never slows it down. Under the other profiles it runs in the poll phase. It keeps the
/// loop alive until then.
///
/// ```
/// use phaseloop::{browser, queue_microtask};
///
/// phaseloop::run(|| {
///     browser::queue_task([1, 3].map(|n| {
///         move || {
///             queue_microtask(move || println!("{}: microtask", n + 1));
///             println!("{n}: callback");
///         }
///     }));
/// })?;
/// # Ok::<(), phaseloop::Error>(())
/// ```
///
/// # Panics
/// If no loop is running on this thread.
#[track_caller]
pub fn queue_task(callbacks: impl IntoIterator<Item: FnOnce()> + 'static) {
    let (scheduler, site) = (current::get(), Location::caller());
    let task = move || {
        let scheduler = current::get();
        callbacks.into_iter().all(|callback| call_listener(&scheduler, site, callback));
    };
    if scheduler.profile() == Profile::Browser {
        Timers::current().set_task("queue_task", site, task);
    } else {
        Queues::current().queue_message("queue_task", site, task);
    }
}

/// Calls `callback`, and then runs the microtasks. Returns false if a failure has ended the run.
pub(super) fn call_with_checkpoint(scheduler: &Scheduler, callback: impl FnOnce()) -> bool {
    scheduler.guard(callback).and_then(|()| scheduler.drain()).is_ok()
}

/// The same, for a callback that was never queued, and so is new to the observers.
pub(super) fn call_listener(
    scheduler: &Scheduler,
    site: CallSite,
    listener: impl FnOnce(),
) -> bool {
    call_with_checkpoint(scheduler, || scheduler.run_script("listener", site, listener))
}
