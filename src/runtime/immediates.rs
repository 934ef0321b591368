//! The immediates, which run in the check phase.

use super::borrow::briefly;
use super::failures::Flow;
use super::observer::{CallSite, Event, Kind, Work};
use super::scheduler::Scheduler;
use super::sweep::Sweep;
use crate::containers::{Callback, Visit};
use crate::context;
use crate::phase::immediates::ImmediateQueue;
use std::cell::RefCell;
use std::rc::Rc;

pub(crate) struct Immediates {
    scheduler: Rc<Scheduler>,
    queue: RefCell<ImmediateQueue>,
}

#[inline]
fn work(id: u64) -> Work {
    Work::new(Kind::Immediate, id)
}

impl Immediates {
    pub(super) fn new(scheduler: Rc<Scheduler>) -> Rc<Self> {
        Rc::new(Immediates { scheduler, queue: RefCell::default() })
    }

    /// Returns the new immediate's id.
    #[inline]
    pub fn set(&self, name: &'static str, site: CallSite, f: impl FnOnce() + 'static) -> u64 {
        self.push(name, site, context::callback(f))
    }

    /// Like `set`, for a callback that only wakes or polls a task, and must not lend it a context.
    #[inline]
    pub fn set_wake(&self, name: &'static str, site: CallSite, f: impl FnOnce() + 'static) -> u64 {
        self.push(name, site, Callback::new(f))
    }

    #[inline(always)]
    fn push(&self, name: &'static str, site: CallSite, callback: Callback) -> u64 {
        let id = self.queue.borrow_mut().push(callback);
        self.scheduler.observers.report_created(work(id), name, site);
        id
    }

    /// Gives an immediate another callback. Returns false if it has run or been cleared.
    #[inline]
    pub fn replace_callback(&self, id: u64, f: impl FnOnce() + 'static) -> bool {
        let mut callback = Callback::new(f);
        let swap = |earlier: &mut Callback| std::mem::swap(earlier, &mut callback);
        briefly(&self.queue, |queue| queue.get_mut(id).map(swap)).is_some()
    }

    pub fn clear(&self, id: u64) {
        if let Some(_callback) = briefly(&self.queue, |queue| queue.remove(id)) {
            self.scheduler.observers.report(|| Event::Released(work(id)));
        }
    }

    pub fn set_ref(&self, id: u64, referenced: bool) {
        if self.queue.borrow_mut().set_ref(id, referenced) {
            self.scheduler.observers.report(|| Event::Referenced { work: work(id), referenced });
        }
    }

    pub fn has_ref(&self, id: u64) -> bool {
        self.queue.borrow_mut().has_ref(id)
    }

    #[inline]
    pub(super) fn keeps_alive(&self) -> bool {
        self.queue.borrow().keeps_alive()
    }

    /// Runs those that are queued now. What they queue waits for the next turn.
    #[inline]
    pub(super) fn run(&self) -> Flow {
        let (scheduler, end) = (&*self.scheduler, self.queue.borrow().next_id());
        while let Some((id, callback)) = briefly(&self.queue, |queue| queue.pop_before(end)) {
            scheduler.call(|| scheduler.observers.run_last(work(id), || callback.call()))?;
        }
        Ok(())
    }

    #[inline]
    pub(super) fn visit_containers(&self, visit: &mut impl Visit) {
        self.queue.borrow_mut().visit_containers(visit);
    }

    pub(super) fn sweep(&self, sweep: &mut Sweep) {
        sweep.each(briefly(&self.queue, ImmediateQueue::take_all), drop);
    }
}
