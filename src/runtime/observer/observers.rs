//! The part of a loop that tells its observers of each step.

use super::event::{CallSite, Event, Kind, Now, Observer, Work};
use crate::context::label;
use crate::runtime::clock::LoopClock;
use crate::runtime::profile::Profile;
use std::cell::Cell;
use std::rc::Rc;
use std::task::Waker;

pub(crate) struct Observers {
    observers: Vec<Box<dyn Observer>>,
    clock: Rc<LoopClock>,
    profile: Profile,
    /// Numbers the work that has no key of its own.
    next_number: Cell<u64>,
    /// To be woken at the next report.
    waker: Cell<Option<Waker>>,
    /// Whether there is an observer or a waker, so that a report needs only this one test.
    any: Cell<bool>,
}

impl Observers {
    pub fn new(observers: Vec<Box<dyn Observer>>, clock: Rc<LoopClock>, profile: Profile) -> Self {
        let any = Cell::new(!observers.is_empty());
        Observers {
            observers,
            clock,
            profile,
            next_number: Cell::new(0),
            waker: Cell::new(None),
            any,
        }
    }

    #[inline]
    pub fn any(&self) -> bool {
        self.any.get()
    }

    /// Whether there is no observer. Unlike `any`, it ignores the waker.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.observers.is_empty()
    }

    /// Sets a waker for the next time that anything is reported, or with `None` removes it. A guest
    /// runtime learns in this way that its tasks have given the loop work, at no cost to other loops.
    ///
    /// Returns the earlier waker, unless that has been woken.
    #[cfg(feature = "tokio")]
    pub fn wake_at_next_step(&self, waker: Option<Waker>) -> Option<Waker> {
        self.any.set(waker.is_some() || !self.observers.is_empty());
        self.waker.replace(waker)
    }

    /// Notes a change that has no [`Event`], but after which the loop may no longer sleep.
    #[inline]
    pub fn note_step(&self) {
        if self.any()
            && let Some(waker) = self.waker.take()
        {
            self.any.set(!self.observers.is_empty());
            waker.wake();
        }
    }

    #[inline]
    pub fn report(&self, event: impl FnOnce() -> Event) {
        if self.any() {
            self.tell_all(event());
        }
    }

    #[inline]
    pub fn report_created(&self, work: Work, name: &'static str, location: CallSite) {
        if self.any() {
            self.tell_created(work, name, location);
        }
    }

    /// Announces work that has no key of its own.
    pub fn new_work(&self, kind: Kind, name: &'static str, site: CallSite) -> Work {
        let work = Work::new(kind, self.next_number.replace(self.next_number.get() + 1));
        self.report_created(work, name, site);
        work
    }

    /// Runs `callback` as a callback of `work`.
    #[inline]
    pub fn run<R>(&self, work: Work, callback: impl FnOnce() -> R) -> R {
        let _running = self.any().then(|| self.begin(work, false));
        callback()
    }

    /// Runs `callback` as the last callback of `work`, which is then released.
    #[inline]
    pub fn run_last<R>(&self, work: Work, callback: impl FnOnce() -> R) -> R {
        let _running = self.any().then(|| self.begin(work, true));
        callback()
    }

    #[inline]
    fn begin(&self, work: Work, is_last: bool) -> Running<'_> {
        self.tell_all(Event::CallbackBegan(work));
        Running { observers: self, work, is_last }
    }

    /// Runs code that was never queued, under its own name.
    pub fn run_script<R>(
        &self,
        name: &'static str,
        site: CallSite,
        script: impl FnOnce() -> R,
    ) -> R {
        self.run_last(self.new_work(Kind::Script, name, site), script)
    }

    #[cold]
    fn tell_created(&self, work: Work, name: &'static str, location: CallSite) {
        self.tell_all(Event::Created { work, name, location, label: label::current() });
    }

    #[cold]
    #[inline(never)]
    fn tell_all(&self, event: Event) {
        self.note_step();
        let Some((last, others)) = self.observers.split_last() else { return };
        let now = Now::live(&self.clock, self.profile);
        others.iter().for_each(|observer| observer.observe(event.clone(), now));
        last.observe(event, now);
    }
}

/// Reports the end of a callback when it is dropped, which is also after a panic.
struct Running<'a> {
    observers: &'a Observers,
    work: Work,
    is_last: bool,
}

impl Drop for Running<'_> {
    #[inline]
    fn drop(&mut self) {
        self.observers.tell_all(Event::CallbackEnded(self.work));
        if self.is_last {
            self.observers.tell_all(Event::Released(self.work));
        }
    }
}
