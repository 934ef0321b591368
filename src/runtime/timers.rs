//! The timers phase, and the calls that set and clear timers.
//!
//! `phase/timers` decides which timer is next. This part reads the clock, calls the callbacks, and
//! drains between them.

use super::borrow::briefly;
use super::failures::Flow;
use super::observer::{CallSite, Event, Kind, Work};
use super::scheduler::Scheduler;
use super::simulation::Simulation;
use super::sweep::Sweep;
use crate::containers::{Callback, Key, Visit};
use crate::context::{self, Snapshot};
use crate::phase::time::{NEVER, Nanos, whole_millis};
use crate::phase::timers::{Action, Pass, Revival, Rules, TimerFn, TimerQueue};
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::{Duration, Instant};

pub(crate) struct Timers {
    scheduler: Rc<Scheduler>,
    simulation: Option<Rc<Simulation>>,
    queue: RefCell<TimerQueue>,
    /// The timers' last reading of the clock. Node's rules count the next deadline from it.
    seen: Cell<Nanos>,
}

#[inline]
fn work(key: Key) -> Work {
    Work::new(Kind::Timer, key.to_bits())
}

fn repeating(f: impl Fn(Key) + 'static) -> TimerFn {
    let context = Snapshot::capture();
    Rc::new(move |key| context.run(|| f(key)))
}

/// The phase.
impl Timers {
    pub(super) fn new(scheduler: Rc<Scheduler>, simulation: Option<Rc<Simulation>>) -> Self {
        let queue = RefCell::new(TimerQueue::new(scheduler.profile.timer_rules()));
        Timers { scheduler, simulation, queue, seen: Cell::new(0) }
    }

    #[inline]
    pub(super) fn run(&self) -> Flow {
        if self.next_deadline().is_some_and(|deadline| deadline <= self.read_clock()) {
            self.run_pass()
        } else {
            Ok(())
        }
    }

    fn run_pass(&self) -> Flow {
        let pass = self.queue.borrow_mut().begin_pass(self.seen.get());
        let flow = self.run_due_lists(pass);
        self.queue.borrow_mut().end_pass(self.seen.get());
        flow
    }

    /// Node drains after it has picked the next list or timer, not before, and programs can tell.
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
            scheduler.observers.run(work(key), || match action {
                Action::Once(callback) => callback.call(),
                Action::Again(callback, _) => callback(key),
            })
        });
        self.queue.borrow_mut().end_callback();

        // HTML drains inside the timer's task, and counts an interval from the end of that. Node
        // counts it from the start of the callback.
        let is_html = scheduler.profile.timer_rules() == Rules::Html;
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
    pub(super) fn next_deadline(&self) -> Option<Nanos> {
        Some(self.queue.borrow().next_deadline()).filter(|&deadline| deadline != NEVER)
    }

    pub(super) fn has_timers(&self) -> bool {
        self.queue.borrow().has_timers()
    }

    #[inline]
    pub(super) fn keeps_alive(&self) -> bool {
        self.queue.borrow().keeps_alive()
    }

    #[inline]
    pub(super) fn visit_containers(&self, visit: &mut impl Visit) {
        self.queue.borrow_mut().visit_containers(visit);
    }

    pub(super) fn sweep(&self, sweep: &mut Sweep) {
        sweep.each(briefly(&self.queue, TimerQueue::take_all), drop);
    }

    #[inline]
    fn read_clock(&self) -> Nanos {
        if let Some(simulation) = &self.simulation
            && briefly(&self.queue, |queue| queue.has_lists())
        {
            simulation.before_clock_read();
        }
        self.seen.set(self.scheduler.clock.now());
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
        self.scheduler.observers.report_created(work(key), name, site);
        self.report_armed(key, due);
    }

    /// A timeout that does nothing, until `replace_callback` gives it a task to wake.
    #[inline]
    pub fn set_sleep(&self, site: CallSite, delay: Duration) -> Key {
        self.set("sleep", site, delay, Action::Once(Callback::noop()))
    }

    pub fn set_interval(
        &self,
        name: &'static str,
        site: CallSite,
        period: Duration,
        f: impl Fn(Key) + 'static,
    ) -> Key {
        self.set(name, site, period, Action::Again(repeating(f), Revival::Interval))
    }

    /// A timeout that a refresh can revive after it has fired. It starts with one handle.
    pub fn set_revivable(
        &self,
        name: &'static str,
        site: CallSite,
        delay: Duration,
        f: impl Fn(Key) + 'static,
    ) -> Key {
        self.set(name, site, delay, Action::Again(repeating(f), Revival::ByHandle(1)))
    }

    pub fn add_handle(&self, revivable: Key) {
        self.queue.borrow_mut().count_handle(revivable, 1);
    }

    pub fn remove_handle(&self, revivable: Key) {
        self.queue.borrow_mut().count_handle(revivable, -1);
        self.release_if_spent(revivable);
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
            self.scheduler.observers.report(|| Event::Released(work(key)));
        }
        self.set("sleep", site, delay, action.unwrap_or_else(|| Action::Once(Callback::noop())))
    }

    /// The time from which the timer that was set last counts.
    #[inline]
    pub fn last_reading(&self) -> Instant {
        self.scheduler.clock.instant_at(self.seen.get())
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

    #[inline]
    pub fn clear(&self, key: Key) {
        self.release(key, briefly(&self.queue, |queue| queue.clear(key)));
    }

    pub fn set_ref(&self, key: Key, referenced: bool) {
        if self.queue.borrow_mut().set_ref(key, referenced) {
            self.scheduler.observers.report(|| Event::Referenced { work: work(key), referenced });
        }
    }

    pub fn has_ref(&self, key: Key) -> bool {
        self.queue.borrow().has_ref(key)
    }

    #[inline(always)]
    fn set(&self, name: &'static str, site: CallSite, delay: Duration, action: Action) -> Key {
        let now = self.read_clock();
        let (key, due) = self.queue.borrow_mut().set(action, whole_millis(delay), now);
        self.scheduler.observers.report_created(work(key), name, site);
        self.report_armed(key, due);
        key
    }

    /// Returns whether there was a timer that could wait again.
    #[inline]
    fn restart(&self, key: Key, start: Nanos, repeats: bool) -> bool {
        let due = self.queue.borrow_mut().restart(key, start, repeats);
        due.inspect(|&due| self.report_armed(key, due)).is_some()
    }

    #[inline]
    fn release_if_spent(&self, key: Key) {
        self.release(key, briefly(&self.queue, |queue| queue.remove_if_spent(key)));
    }

    /// Drops the action of a timer that has been removed, now that the queue is not borrowed.
    #[inline]
    fn release(&self, key: Key, removed: Option<Action>) {
        if removed.is_some() {
            self.scheduler.observers.report(|| Event::Released(work(key)));
        }
    }

    #[inline]
    fn report_armed(&self, key: Key, due: Nanos) {
        let armed = || Event::Armed { work: work(key), due: Duration::from_nanos(due) };
        self.scheduler.observers.report(armed);
    }
}
