//! The timers phase, and the calls that set and clear timers.

use super::choice::Choice;
use super::clock::whole_millis;
use super::observer::{Event, Kind, Place, Work};
use super::turn::step;
use super::{Core, Flow};
use crate::phase::table::Key;
use crate::phase::timers::{Action, MILLISECOND, NEVER, Nanos, Pass, Revival, Rules};
use std::time::Duration;

#[inline(always)]
fn work(key: Key) -> Work {
    Work::new(Kind::Timer, key.to_bits())
}

/// The phase.
impl Core {
    #[inline(always)]
    pub(super) fn run_timers(&self) -> Flow {
        let alarm = self.timers.borrow().alarm();
        if alarm == NEVER || alarm > self.read_clock() { Ok(()) } else { self.run_timer_pass() }
    }

    fn run_timer_pass(&self) -> Flow {
        let pass = self.timers.borrow_mut().begin_pass(self.clock_seen.get());
        let flow = self.run_due_lists(pass);
        self.timers.borrow_mut().end_pass(self.clock_seen.get());
        flow
    }

    /// Node drains after it has picked the next list or timer, not before, and programs can tell.
    fn run_due_lists(&self, pass: Pass) -> Flow {
        while let Some(list) = step(&self.timers, |timers| timers.due_list(pass)) {
            self.drain_between_callbacks()?;
            while let Some(key) = step(&self.timers, |timers| timers.due_timer(list, pass)) {
                self.drain_between_callbacks()?;
                self.fire(key)?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn fire(&self, key: Key) -> Flow {
        let Some(action) = self.timers.borrow_mut().begin_callback(key) else { return Ok(()) };
        let began =
            matches!(action, Action::Again(_, Revival::Interval)).then(|| self.read_clock());
        let mut flow = self.guard(|| {
            self.on_behalf_of(work(key), || match action {
                Action::Once(callback) => callback.call(),
                Action::Again(callback, _) => callback(key),
            })
        });
        self.timers.borrow_mut().end_callback();

        let html = self.profile.timer_rules() == Rules::Html;
        if html {
            flow = flow.and_then(|()| self.drain());
        }
        match began {
            Some(_) if html => _ = self.restart_timer(key, self.read_clock(), true),
            Some(began) => _ = self.restart_timer(key, began, true),
            None => flow = flow.and(self.guard(|| self.release_spent_timer(key))),
        }
        flow
    }

    /// The timers' view of the clock. Each reading is noted, because the next alarm depends on it.
    #[inline(always)]
    fn read_clock(&self) -> Nanos {
        if self.chooser.is_some() {
            self.offer_millisecond();
        }
        self.clock_seen.set(self.clock.now());
        self.clock_seen.get()
    }

    #[cold]
    fn offer_millisecond(&self) {
        let matters = self.clock.is_virtual() && !self.timers.borrow().is_empty();
        if matters && self.choose(Choice::Millisecond) == 1 {
            self.clock.spend(MILLISECOND);
        }
    }
}

/// What handles call.
impl Core {
    #[inline(always)]
    pub fn set_timer(&self, name: &'static str, at: Place, delay: Duration, action: Action) -> Key {
        let now = self.read_clock();
        let (key, due) = self.timers.borrow_mut().set(action, whole_millis(delay), now);
        self.report_created(work(key), name, at);
        self.report_armed(key, due);
        key
    }

    #[inline]
    pub fn refresh_timer(&self, key: Key) {
        // The clock first, so that the CPU can fetch the timer meanwhile.
        let seen = self.clock_seen.get();
        if !self.restart_timer(key, self.read_clock(), false) {
            self.clock_seen.set(seen);
        }
    }

    #[inline]
    pub fn clear_timer(&self, key: Key) {
        let action = self.timers.borrow_mut().clear(key);
        self.release_timer(key, action);
    }

    pub fn set_timer_ref(&self, key: Key, referenced: bool) {
        if self.timers.borrow_mut().set_ref(key, referenced) {
            self.report(|| Event::Referenced { work: work(key), referenced });
        }
    }

    #[inline]
    pub fn release_spent_timer(&self, key: Key) {
        let action = self.timers.borrow_mut().remove_if_spent(key);
        self.release_timer(key, action);
    }

    #[inline(always)]
    fn release_timer(&self, key: Key, action: Option<Action>) {
        if action.is_some() {
            self.report(|| Event::Released(work(key)));
        }
    }

    /// Returns whether there was a timer that could wait again.
    #[inline(always)]
    fn restart_timer(&self, key: Key, start: Nanos, repeats: bool) -> bool {
        let due = self.timers.borrow_mut().restart(key, start, repeats);
        due.inspect(|&due| self.report_armed(key, due)).is_some()
    }

    #[inline(always)]
    fn report_armed(&self, key: Key, due: Nanos) {
        self.report(|| Event::Armed { work: work(key), due: Duration::from_nanos(due) });
    }
}
