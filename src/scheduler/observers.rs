//! Telling the observers of each step. They only watch, and with none a report costs one branch.

use super::event::{CallSite, Event, Kind, Now, Work};
use super::phase::Phase;
use super::state::Scheduler;
use crate::context::label;

impl Scheduler {
    pub fn is_observed(&self) -> bool {
        !self.observers.is_empty()
    }

    /// `event` is called only if there is an observer.
    #[inline(always)]
    pub fn report(&self, event: impl FnOnce() -> Event) {
        if self.is_observed() {
            self.tell_observers(event());
        }
    }

    /// Announces new work. `name` and `location` say which call made it.
    #[inline]
    pub fn report_created(&self, work: Work, name: &'static str, location: CallSite) {
        if self.is_observed() {
            self.tell_created(work, name, location);
        }
    }

    /// Announces work that has no key of its own, and gives it a number.
    pub fn new_work(&self, kind: Kind, name: &'static str, site: CallSite) -> Work {
        let work = Work::new(kind, self.next_work.replace(self.next_work.get() + 1));
        self.report_created(work, name, site);
        work
    }

    /// Runs `callback`, and reports it as a callback of `work`.
    #[inline(always)]
    pub fn run_as<R>(&self, work: Work, callback: impl FnOnce() -> R) -> R {
        let _running = self.running(work);
        callback()
    }

    /// Like `run_as`, until the result is dropped.
    #[inline(always)]
    pub fn running(&self, work: Work) -> Option<impl Sized> {
        self.is_observed().then(|| self.begin_callback(work, false))
    }

    /// Like `run_as`, for the last callback of `work`, which is then reported as released.
    #[inline(always)]
    pub fn run_last<R>(&self, work: Work, callback: impl FnOnce() -> R) -> R {
        let _running = self.is_observed().then(|| self.begin_callback(work, true));
        callback()
    }

    /// Like `run_last`, for code that was never queued.
    pub fn run_script<R>(
        &self,
        name: &'static str,
        site: CallSite,
        script: impl FnOnce() -> R,
    ) -> R {
        self.run_last(self.new_work(Kind::Script, name, site), script)
    }

    #[inline]
    pub fn begin_turn(&self) {
        self.turns.set(self.turns.get() + 1);
        self.report(|| Event::TurnBegan);
    }

    #[inline]
    pub fn begin_phase(&self, phase: Phase) {
        self.set_phase(phase);
        self.skips_drain.set(false);
        self.report(|| Event::PhaseBegan(phase));
    }

    fn begin_callback(&self, work: Work, is_last: bool) -> Running<'_> {
        self.tell_observers(Event::CallbackBegan(work));
        Running { scheduler: self, work, is_last }
    }

    #[cold]
    #[inline(never)]
    fn tell_created(&self, work: Work, name: &'static str, location: CallSite) {
        self.tell_observers(Event::Created { work, name, location, label: label::current() });
    }

    #[cold]
    #[inline(never)]
    fn tell_observers(&self, event: Event) {
        let Some((last, others)) = self.observers.split_last() else { return };
        let now = Now::live(self.clock(), self.profile());
        others.iter().for_each(|observer| observer.observe(event.clone(), now));
        last.observe(event, now);
    }
}

/// Reports the end of a callback when it is dropped, which also happens in a panic.
struct Running<'a> {
    scheduler: &'a Scheduler,
    work: Work,
    is_last: bool,
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.scheduler.tell_observers(Event::CallbackEnded(self.work));
        if self.is_last {
            self.scheduler.tell_observers(Event::Released(self.work));
        }
    }
}
