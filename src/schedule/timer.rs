//! Timeouts and intervals.

use crate::error::opaque_debug;
use crate::phase::callback::Callback;
use crate::phase::table::Key;
use crate::phase::timers::{Action, Revival, TimerFn};
use crate::runtime::{Core, current};
use std::cell::RefCell;
use std::panic::Location;
use std::rc::Rc;
use std::time::Duration;

/// Runs `f` once, in the first timers phase after `delay`.
///
/// A timer is never early. Delays round up to whole milliseconds, to at least one except under
/// [`Profile::Browser`](crate::Profile::Browser). `Duration::MAX` never fires.
///
/// ```
/// use std::time::Duration;
///
/// phaseloop::run(|| {
///     phaseloop::set_timeout(Duration::from_millis(10), || println!("10 ms later"));
/// })?;
/// # Ok::<(), phaseloop::Error>(())
/// ```
///
/// # Panics
/// If no loop is running on this thread.
#[inline]
#[track_caller]
pub fn set_timeout(delay: Duration, f: impl FnOnce() + 'static) -> Timer {
    Timer::set("set_timeout", delay, Action::Once(Callback::new(f)))
}

/// Runs `f` every `period`, until the timer is cleared.
///
/// Each period counts from the start of the last callback, so a late interval does not catch up.
///
/// ```
/// use std::time::Duration;
///
/// phaseloop::run(|| {
///     let mut left = 3;
///     phaseloop::set_interval(Duration::from_millis(1), move |timer| {
///         left -= 1;
///         if left == 0 {
///             timer.clear();
///         }
///     });
/// })?;
/// # Ok::<(), phaseloop::Error>(())
/// ```
///
/// # Panics
/// If no loop is running on this thread.
#[track_caller]
pub fn set_interval(period: Duration, f: impl FnMut(&Timer) + 'static) -> Timer {
    Timer::set("set_interval", period, Action::Again(with_handle(false, f), Revival::Interval))
}

/// The handle of a timeout or an interval. Dropping it cancels nothing.
pub struct Timer {
    core: Rc<Core>,
    key: Key,
    /// Made by `Timer::new`, so the loop counts its handles to know when it is spent.
    revivable: bool,
}

opaque_debug!(Timer);

fn with_handle(revivable: bool, f: impl FnMut(&Timer) + 'static) -> TimerFn {
    let f = RefCell::new(f);
    Rc::new(move |key| f.borrow_mut()(&Timer::another_handle(current::get(), key, revivable)))
}

impl Timer {
    /// A timeout that [`refresh`](Timer::refresh) can revive after it has fired.
    ///
    /// ```
    /// use phaseloop::Timer;
    /// use std::time::Duration;
    ///
    /// phaseloop::run(|| {
    ///     let mut retries = 2;
    ///     Timer::new(Duration::from_millis(1), move |timer| {
    ///         if retries > 0 {
    ///             retries -= 1;
    ///             timer.refresh();
    ///         }
    ///     });
    /// })?;
    /// # Ok::<(), phaseloop::Error>(())
    /// ```
    ///
    /// # Panics
    /// If no loop is running on this thread.
    #[track_caller]
    pub fn new(delay: Duration, f: impl FnMut(&Timer) + 'static) -> Self {
        Self::set("Timer::new", delay, Action::Again(with_handle(true, f), Revival::ByHandle(1)))
    }

    /// Stops the timer for good, and drops its callback.
    #[inline]
    pub fn clear(&self) {
        let _own_loop = current::ensure(&self.core);
        self.core.clear_timer(self.key);
    }

    /// Starts the delay again, from now. It does nothing to a cleared timer, nor to a
    /// [`set_timeout`] whose callback has begun.
    #[inline]
    pub fn refresh(&self) {
        self.core.refresh_timer(self.key);
    }

    /// Sets whether it keeps the loop alive. If not, it still fires in a loop that runs anyway.
    pub fn set_ref(&self, referenced: bool) {
        self.core.set_timer_ref(self.key, referenced);
    }

    /// Whether it is referenced, and neither cleared nor spent.
    pub fn has_ref(&self) -> bool {
        self.core.timers.borrow().has_ref(self.key)
    }

    #[inline(always)]
    #[track_caller]
    fn set(name: &'static str, delay: Duration, action: Action) -> Self {
        let (core, revivable) =
            (current::get(), matches!(action, Action::Again(_, Revival::ByHandle(_))));
        let key = core.set_timer(name, Location::caller(), delay, action);
        Timer { core, key, revivable }
    }

    fn another_handle(core: Rc<Core>, key: Key, revivable: bool) -> Self {
        if revivable {
            core.timers.borrow_mut().count_handle(key, 1);
        }
        Timer { core, key, revivable }
    }
}

impl Clone for Timer {
    fn clone(&self) -> Self {
        Self::another_handle(self.core.clone(), self.key, self.revivable)
    }
}

impl Drop for Timer {
    #[inline]
    fn drop(&mut self) {
        if self.revivable {
            let _own_loop = current::ensure(&self.core);
            self.core.timers.borrow_mut().count_handle(self.key, -1);
            self.core.release_spent_timer(self.key);
        }
    }
}
