//! Timers: the calls that set them, their handle, and the phase that fires them.
//!
//! `queue.rs` decides which timer is next. This file reads the clock, calls the callbacks, and
//! drains between them.

mod lists;
mod queue;

use crate::containers::{Callback, Key, Trimmer, briefly};
use crate::context::{self, Bound};
use crate::error::opaque_debug;
use crate::scheduler::{CallSite, Event, Flow, Kind, Lookup, NEVER, Nanos, Part};
use crate::scheduler::{Profile, Scheduler, Sweep, Work, current, lookup, whole_millis};
use crate::simulation::Simulation;
use queue::{Action, Pass, Revival, TimerFn, TimerQueue};
use std::cell::{Cell, RefCell};
use std::panic::Location;
use std::rc::Rc;
use std::time::{Duration, Instant};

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
#[track_caller]
pub fn set_timeout(delay: Duration, f: impl FnOnce() + 'static) -> Timer {
    let timers = Timers::current();
    let key = timers.set_timeout("set_timeout", Location::caller(), delay, f);
    Timer { timers, key, revivable: false }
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
    let (timers, f) = (Timers::current(), with_handle(false, f));
    let key = timers.set_interval("set_interval", Location::caller(), period, f);
    Timer { timers, key, revivable: false }
}

/// The handle of a timeout or an interval. Dropping it cancels nothing.
pub struct Timer {
    timers: Rc<Timers>,
    key: Key,
    /// Made by `Timer::new`, so the loop counts its handles to know when it is spent.
    revivable: bool,
}

opaque_debug!(Timer);

/// Gives `f` a new handle for each call. One that it kept would never let the timer be spent.
fn with_handle(revivable: bool, mut f: impl FnMut(&Timer) + 'static) -> impl FnMut(Key) {
    move |key| f(&Timer::another_handle(Timers::current(), key, revivable))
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
        let (timers, f) = (Timers::current(), with_handle(true, f));
        let key = timers.set_revivable("Timer::new", Location::caller(), delay, f);
        Timer { timers, key, revivable: true }
    }

    /// Stops the timer for good, and drops its callback.
    pub fn clear(&self) {
        current::within(&self.timers.scheduler, || self.timers.clear(self.key));
    }

    /// Starts the delay again, from now. It does nothing to a cleared timer, nor to a
    /// [`set_timeout`] whose callback has begun. As in Node, it comes too late in the drain just before
    /// the timer's callback.
    pub fn refresh(&self) {
        self.timers.refresh(self.key);
    }

    /// Sets whether it keeps the loop alive. If not, it still fires in a loop that runs anyway.
    pub fn set_ref(&self, referenced: bool) {
        self.timers.set_ref(self.key, referenced);
    }

    /// Whether it is referenced, and neither cleared nor spent.
    pub fn has_ref(&self) -> bool {
        self.timers.queue.borrow().has_ref(self.key)
    }

    fn another_handle(timers: Rc<Timers>, key: Key, revivable: bool) -> Self {
        if revivable {
            timers.queue.borrow_mut().count_handle(key, 1);
        }
        Timer { timers, key, revivable }
    }
}

impl Clone for Timer {
    fn clone(&self) -> Self {
        Self::another_handle(self.timers.clone(), self.key, self.revivable)
    }
}

impl Drop for Timer {
    #[inline]
    fn drop(&mut self) {
        if self.revivable {
            self.timers.drop_handle(self.key);
        }
    }
}

pub(crate) struct Timers {
    scheduler: Rc<Scheduler>,
    simulation: Option<Rc<Simulation>>,
    queue: RefCell<TimerQueue>,
    /// The timers' last reading of the clock. Node's rules count the next deadline from it.
    seen: Cell<Nanos>,
}

lookup!(Timers);

fn work(key: Key) -> Work {
    Work::new(Kind::Timer, key.to_bits())
}

fn repeating(f: impl FnMut(Key) + 'static) -> TimerFn {
    let f = RefCell::new(Bound::new(f));
    Rc::new(move |key| f.borrow_mut().call(|f| f(key)))
}

/// The phase.
impl Timers {
    pub fn new(scheduler: Rc<Scheduler>, simulation: Option<Rc<Simulation>>) -> Rc<Self> {
        let queue = RefCell::new(TimerQueue::new(scheduler.clone()));
        Rc::new(Timers { scheduler, simulation, queue, seen: Cell::new(0) })
    }

    #[inline]
    pub fn run(&self) -> Flow {
        if self.next_deadline().is_some_and(|deadline| deadline <= self.read_clock()) {
            self.run_pass()
        } else {
            Ok(())
        }
    }

    #[inline(never)]
    fn run_pass(&self) -> Flow {
        let pass = self.queue.borrow_mut().begin_pass(self.seen.get());
        let flow = self.run_due_lists(pass);
        self.queue.borrow_mut().end_pass(self.seen.get());
        flow
    }

    /// As Node does, this picks the next timer and then drains. So a microtask can still clear that
    /// timer, but cannot postpone it.
    fn run_due_lists(&self, pass: Pass) -> Flow {
        let drain_if = |drains: bool| if drains { self.scheduler.drain() } else { Ok(()) };
        let mut drains = self.scheduler.drains_now();
        while let Some(list) = briefly(&self.queue, |queue| queue.due_list(pass)) {
            drain_if(drains)?;
            while let Some(key) = briefly(&self.queue, |queue| queue.due_timer(list, pass)) {
                drain_if(drains)?;
                self.fire(key)?;
                drains = self.scheduler.drains_now();
            }
        }
        Ok(())
    }

    #[inline]
    fn fire(&self, key: Key) -> Flow {
        let scheduler = &*self.scheduler;
        let Some(action) = self.queue.borrow_mut().begin_callback(key) else { return Ok(()) };
        let is_interval = matches!(action, Action::Again(_, Revival::Interval));
        let began = is_interval.then(|| self.read_clock());
        let mut flow = scheduler.guard(|| {
            scheduler.run_as(work(key), || match action {
                Action::Once(callback) => callback.call(),
                Action::Again(callback, _) => callback(key),
            })
        });
        self.queue.borrow_mut().end_callback();

        // HTML drains inside the timer's task, and counts an interval from the end of that. Node
        // counts it from the start of the callback.
        let is_html = scheduler.profile() == Profile::Browser;
        if is_html {
            flow = flow.and_then(|()| scheduler.drain());
        }
        match began {
            Some(_) if is_html => _ = self.restart(key, self.read_clock(), true),
            Some(began) => _ = self.restart(key, began, true),
            None => flow = flow.and(scheduler.guard(|| self.release_if_spent(key))),
        }
        flow
    }

    /// When the phase should next run, if ever.
    #[inline]
    pub fn next_deadline(&self) -> Option<Nanos> {
        Some(self.queue.borrow().next_deadline()).filter(|&deadline| deadline != NEVER)
    }

    pub fn has_timers(&self) -> bool {
        self.queue.borrow().has_timers()
    }

    /// How many of the loop's references are timers.
    pub fn references(&self) -> usize {
        self.queue.borrow_mut().referenced_delays().count()
    }

    #[inline]
    fn read_clock(&self) -> Nanos {
        if let Some(simulation) = &self.simulation
            && briefly(&self.queue, |queue| queue.has_lists())
        {
            simulation.before_clock_read();
        }
        self.seen.set(self.scheduler.clock().now());
        self.seen.get()
    }
}

/// What handles call. A callback that can run again is told its timer's key.
impl Timers {
    #[inline]
    pub fn set_timeout(
        &self,
        name: &'static str,
        site: CallSite,
        delay: Duration,
        f: impl FnOnce() + 'static,
    ) -> Key {
        self.set(name, site, delay, Action::Once(context::callback(f)))
    }

    /// Queues a task of a page among the timers, as if it were a timeout of 0 ms.
    pub fn set_task(&self, name: &'static str, site: CallSite, f: impl FnOnce() + 'static) {
        let (action, now) = (Action::Once(context::callback(f)), self.read_clock());
        let (key, due) = self.queue.borrow_mut().set_task(action, now);
        self.scheduler.report_created(work(key), name, site);
        self.report_armed(key, due);
    }

    /// A timeout that wakes a task, and so has no context. `replace_callback` changes the task.
    #[inline]
    pub fn set_sleep(&self, site: CallSite, delay: Duration, wake: Callback) -> Key {
        self.set("sleep", site, delay, Action::Once(wake))
    }

    pub fn set_interval(
        &self,
        name: &'static str,
        site: CallSite,
        period: Duration,
        f: impl FnMut(Key) + 'static,
    ) -> Key {
        self.set(name, site, period, Action::Again(repeating(f), Revival::Interval))
    }

    /// A timeout that a refresh can revive after it has fired. It starts with one handle.
    pub fn set_revivable(
        &self,
        name: &'static str,
        site: CallSite,
        delay: Duration,
        f: impl FnMut(Key) + 'static,
    ) -> Key {
        self.set(name, site, delay, Action::Again(repeating(f), Revival::ByHandle(1)))
    }

    /// Gives a timeout another callback. Returns false if it has fired or been cleared.
    #[inline]
    pub fn replace_callback(&self, key: Key, f: impl FnOnce() + 'static) -> bool {
        let mut action = Action::Once(Callback::new(f));
        let swap = |earlier: &mut Action| std::mem::swap(earlier, &mut action);
        briefly(&self.queue, |queue| queue.waiting_action(key).map(swap)).is_some()
    }

    /// Replaces a sleep by one with another delay and the same callback, if it still has that.
    pub fn reschedule(&self, key: Key, site: CallSite, delay: Duration) -> Key {
        let action = briefly(&self.queue, |queue| queue.clear(key));
        if action.is_some() {
            self.scheduler.report(|| Event::Released(work(key)));
        }
        self.set("sleep", site, delay, action.unwrap_or_else(|| Action::Once(Callback::noop())))
    }

    pub fn scheduler(&self) -> &Scheduler {
        &self.scheduler
    }

    /// The clock's origin, and the time from which the timer that was set last counts.
    #[inline]
    pub fn last_reading(&self) -> (Instant, Nanos) {
        (self.scheduler.clock().origin(), self.seen.get())
    }

    #[inline]
    pub fn refresh(&self, key: Key) {
        // The clock is read before we know that the timer exists, so that the CPU can fetch the
        // timer meanwhile. If there is none, that reading must not count.
        let seen = self.seen.get();
        if !self.restart(key, self.read_clock(), false) {
            self.seen.set(seen);
        }
    }

    pub fn clear(&self, key: Key) {
        self.release(key, briefly(&self.queue, |queue| queue.clear(key)));
    }

    pub fn set_ref(&self, key: Key, referenced: bool) {
        if self.queue.borrow_mut().set_ref(key, referenced) {
            self.scheduler.report(|| Event::Referenced { work: work(key), referenced });
        }
    }

    #[inline(always)]
    fn set(&self, name: &'static str, site: CallSite, delay: Duration, action: Action) -> Key {
        let now = self.read_clock();
        let (key, due) = self.queue.borrow_mut().set(action, whole_millis(delay), now);
        self.scheduler.report_created(work(key), name, site);
        self.report_armed(key, due);
        key
    }

    /// Returns whether there was a timer that could wait again.
    #[inline(always)]
    fn restart(&self, key: Key, start: Nanos, repeats: bool) -> bool {
        let due = self.queue.borrow_mut().restart(key, start, repeats);
        due.inspect(|&due| self.report_armed(key, due)).is_some()
    }

    #[inline(never)]
    fn drop_handle(&self, key: Key) {
        self.queue.borrow_mut().count_handle(key, -1);
        current::within(&self.scheduler, || self.release_if_spent(key));
    }

    #[inline]
    fn release_if_spent(&self, key: Key) {
        self.release(key, briefly(&self.queue, |queue| queue.remove_if_spent(key)));
    }

    /// Drops the action of a timer that has been removed, now that the queue is not borrowed.
    #[inline]
    fn release(&self, key: Key, removed: Option<Action>) {
        if removed.is_some() {
            self.scheduler.report(|| Event::Released(work(key)));
        }
    }

    #[inline]
    fn report_armed(&self, key: Key, due: Nanos) {
        // The queue wakes the loop for an earlier deadline. The virtual clock also needs to know of a
        // later one, since it ignores the deadline that cleared timers have left behind.
        if self.simulation.is_some() {
            self.scheduler.wake();
        }
        let armed = || Event::Armed { work: work(key), due: Duration::from_nanos(due) };
        self.scheduler.report(armed);
    }
}

impl Part for Timers {
    fn describe_references(&self, add: &mut dyn FnMut(String)) {
        self.queue
            .borrow_mut()
            .referenced_delays()
            .for_each(|ms| add(format!("a timer of {ms} ms")));
    }

    fn trim(&self, trimmer: &mut Trimmer) {
        self.queue.borrow_mut().trim(trimmer);
    }

    fn sweep(&self, sweep: &mut Sweep) {
        sweep.each(briefly(&self.queue, TimerQueue::take_all), drop);
    }
}
