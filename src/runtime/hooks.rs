//! The idle, prepare and check hooks: one such part for each of the three.

use super::borrow::briefly;
use super::failures::Flow;
use super::observer::{CallSite, Event, Kind, Work};
use super::scheduler::Scheduler;
use super::sweep::Sweep;
use crate::context::Snapshot;
use crate::phase::hooks::HookSet;
use std::cell::RefCell;
use std::rc::Rc;

pub(crate) struct Hooks {
    scheduler: Rc<Scheduler>,
    kind: Kind,
    hooks: RefCell<HookSet>,
}

impl Hooks {
    pub(super) fn new(scheduler: Rc<Scheduler>, kind: Kind) -> Self {
        Hooks { scheduler, kind, hooks: RefCell::default() }
    }

    /// Returns the hook's id, which `hook` is also called with.
    pub fn add(&self, name: &'static str, site: CallSite, hook: impl Fn(u64) + 'static) -> u64 {
        let context = Snapshot::capture();
        let id = self.hooks.borrow_mut().add(Rc::new(move |id| context.run(|| hook(id))));
        self.scheduler.observers.report_created(self.work(id), name, site);
        id
    }

    pub fn clear(&self, id: u64) {
        if let Some(_hook) = briefly(&self.hooks, |hooks| hooks.remove(id)) {
            self.scheduler.observers.report(|| Event::Released(self.work(id)));
        }
    }

    pub fn set_ref(&self, id: u64, referenced: bool) {
        if self.hooks.borrow_mut().set_ref(id, referenced) {
            self.scheduler
                .observers
                .report(|| Event::Referenced { work: self.work(id), referenced });
        }
    }

    pub fn has_ref(&self, id: u64) -> bool {
        self.hooks.borrow().has_ref(id)
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.hooks.borrow().is_empty()
    }

    #[inline]
    pub(super) fn keeps_alive(&self) -> bool {
        self.hooks.borrow().keeps_alive()
    }

    /// Calls each hook that exists now.
    #[inline(always)]
    pub(super) fn run(&self) -> Flow {
        if self.is_empty() { Ok(()) } else { self.run_each() }
    }

    pub(super) fn sweep(&self, sweep: &mut Sweep) {
        sweep.each(briefly(&self.hooks, HookSet::take_all), drop);
    }

    fn run_each(&self) -> Flow {
        let mut ids = self.hooks.borrow().ids();
        while let Some((id, hook)) = briefly(&self.hooks, |hooks| hooks.next(&mut ids)) {
            self.scheduler
                .call(|| self.scheduler.observers.run(self.work(id), move || hook(id)))?;
        }
        Ok(())
    }

    fn work(&self, id: u64) -> Work {
        Work::new(self.kind, id)
    }
}
