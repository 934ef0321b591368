//! Timeouts and intervals.

use crate::containers::Key;
use crate::error::opaque_debug;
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
    let core = current::get();
    let key = core.timers.set_timeout("set_timeout", Location::caller(), delay, f);
    Timer { core, key, revivable: false }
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
    let (core, f) = (current::get(), with_handle(false, f));
    let key = core.timers.set_interval("set_interval", Location::caller(), period, f);
    Timer { core, key, revivable: false }
}

/// The handle of a timeout or an interval. Dropping it cancels nothing.
pub struct Timer {
    core: Rc<Core>,
    key: Key,
    /// Made by `Timer::new`, so the loop counts its handles to know when it is spent.
    revivable: bool,
}

opaque_debug!(Timer);

/// Gives `f` a new handle for each call. One that it kept would never let the timer be spent.
fn with_handle(revivable: bool, f: impl FnMut(&Timer) + 'static) -> impl Fn(Key) {
    let f = RefCell::new(f);
    move |key| f.borrow_mut()(&Timer::another_handle(current::get(), key, revivable))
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
        let (core, f) = (current::get(), with_handle(true, f));
        let key = core.timers.set_revivable("Timer::new", Location::caller(), delay, f);
        Timer { core, key, revivable: true }
    }

    /// Stops the timer for good, and drops its callback.
    #[inline]
    pub fn clear(&self) {
        let _own_loop = current::ensure(&self.core);
        self.core.timers.clear(self.key);
    }

    /// Starts the delay again, from now. It does nothing to a cleared timer, nor to a
    /// [`set_timeout`] whose callback has begun.
    #[inline]
    pub fn refresh(&self) {
        self.core.timers.refresh(self.key);
    }

    /// Sets whether it keeps the loop alive. If not, it still fires in a loop that runs anyway.
    pub fn set_ref(&self, referenced: bool) {
        self.core.timers.set_ref(self.key, referenced);
    }

    /// Whether it is referenced, and neither cleared nor spent.
    pub fn has_ref(&self) -> bool {
        self.core.timers.has_ref(self.key)
    }

    fn another_handle(core: Rc<Core>, key: Key, revivable: bool) -> Self {
        if revivable {
            core.timers.add_handle(key);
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
            self.core.timers.remove_handle(self.key);
        }
    }
}
