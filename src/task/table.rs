//! The task table: what the loop knows of each task, and which tasks keep it alive.
//!
//! The table counts the clones of each task's waker that code outside this crate holds. While there
//! is one, the task is *wakeable*: a channel, another thread or tokio may yet resume it.
//!
//! What always holds:
//! - A task holds a reference to the loop exactly while [`Slot::keeps_alive`] says so.
//! - A waker names its task by the slot alone. So a finished task keeps its slot until the last
//!   clone is gone, and one task's clones are never counted for another.
//! - A finished task stays `woken`, so no wake queues a poll for it.

use super::cell::Runnable;
use super::tokio_budget::TokioBudget;
use crate::containers::{Key, Table, Trimmer, briefly};
use crate::context::{self, Snapshot};
use crate::messages::WakeSet;
use crate::phase::immediates::Immediates;
use crate::scheduler::{CallSite, Event, Kind, Part, Scheduler, Sweep, Work, lookup};
use std::cell::{Cell, RefCell};
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::Context;

pub(crate) struct Tasks {
    pub(super) scheduler: Rc<Scheduler>,
    pub(super) immediates: Rc<Immediates>,
    tokio_budget: TokioBudget,
    pub(super) table: RefCell<Table<Slot>>,
    /// How many more polls may be queued as microtasks before the next check phase.
    pub(super) budget: Cell<u32>,
    /// What other threads have done with wakers, and the loop has yet to hear of.
    wakes: Arc<WakeSet>,
    /// How many unreferenced tasks are wakeable.
    wakeable_unreferenced: Cell<usize>,
}

lookup!(Tasks);

pub(super) struct Slot {
    /// `None` once it has finished.
    pub task: Option<Pin<Rc<dyn Runnable>>>,
    /// How many clones of its waker other code holds. Changes during a poll, and those of other
    /// threads, arrive late, so this can be negative for a moment.
    pub wakers: i32,
    /// A poll is queued, so a further wake has nothing to add.
    pub woken: bool,
    pub aborted: bool,
    liveness: Liveness,
    site: CallSite,
}

/// When a task keeps the loop alive.
#[derive(Clone, Copy, PartialEq)]
enum Liveness {
    /// While it waits on code outside this crate, as a pending query does in Node.
    WhileWakeable,
    /// After `set_ref(true)`.
    Always,
    /// After `set_ref(false)`.
    Never,
    Finished,
}

impl Slot {
    fn keeps_alive(&self) -> bool {
        self.liveness == Liveness::Always
            || self.liveness == Liveness::WhileWakeable && self.wakers > 0
    }

    fn is_wakeable_unreferenced(&self) -> bool {
        self.liveness == Liveness::Never && self.wakers > 0
    }
}

pub(super) fn work(key: Key) -> Work {
    Work::new(Kind::Task, key.to_bits())
}

impl Tasks {
    pub fn new(
        scheduler: Rc<Scheduler>,
        immediates: Rc<Immediates>,
        wakes: Arc<WakeSet>,
    ) -> Rc<Self> {
        let (tokio_budget, table, budget, wakeable_unreferenced) = Default::default();
        Rc::new(Tasks {
            scheduler,
            immediates,
            tokio_budget,
            table,
            budget,
            wakes,
            wakeable_unreferenced,
        })
    }

    pub fn tokio_budget(&self) -> &TokioBudget {
        &self.tokio_budget
    }

    /// Adds a task, in the caller's context. Unless it is `woken`, the caller must `poll` it.
    #[inline]
    pub fn insert(
        &self,
        name: &'static str,
        site: CallSite,
        task: Pin<Rc<dyn Runnable>>,
        woken: bool,
    ) -> Key {
        let task = Some(if context::is_empty() { task } else { InContext::wrap(task) });
        let liveness = Liveness::WhileWakeable;
        let slot = Slot { task, wakers: 0, woken, aborted: false, liveness, site };
        let key = self.table.borrow_mut().insert(slot);
        self.scheduler.report_created(work(key), name, site);
        key
    }

    /// Drops the task. Its slot goes when the last of its wakers has.
    #[inline]
    pub fn finish(&self, key: Key) {
        let mut table = self.table.borrow_mut();
        let Some(slot) = table.get_mut(key) else { return };
        let Some(_task) = slot.task.take() else { return };
        slot.woken = true;
        let was_referenced = self.set_liveness(slot, Liveness::Finished);
        if self.is_unused(slot, key) {
            table.remove_slot(key.slot);
        }
        drop(table);
        if was_referenced {
            self.count_reference(key, false);
        }
        self.scheduler.report(|| Event::Released(work(key)));
    }

    pub fn set_ref(&self, key: Key, referenced: bool) {
        let liveness = if referenced { Liveness::Always } else { Liveness::Never };
        let was_referenced = briefly(&self.table, |table| {
            let slot = table.get_mut(key).filter(|slot| slot.task.is_some())?;
            Some(self.set_liveness(slot, liveness))
        });
        if was_referenced == Some(!referenced) {
            self.count_reference(key, referenced);
        }
    }

    pub fn has_ref(&self, key: Key) -> bool {
        self.table.borrow_mut().get_mut(key).is_some_and(|slot| slot.keeps_alive())
    }

    /// Whether an unreferenced task may yet be woken. `block_on` waits even for those.
    pub fn any_wakeable_unreferenced(&self) -> bool {
        self.wakeable_unreferenced.get() > 0
    }

    /// Changes the count of a task's wakers.
    #[inline(never)]
    pub(super) fn count_wakers(&self, key: Key, clones: i32) {
        let mut table = self.table.borrow_mut();
        let Some(slot) = table.get_mut(key) else { return };
        let was_wakeable = slot.wakers > 0;
        slot.wakers += clones;
        let is_wakeable = slot.wakers > 0;
        match slot.liveness {
            _ if is_wakeable == was_wakeable => {}
            Liveness::WhileWakeable => {
                drop(table);
                self.count_reference(key, is_wakeable);
            }
            Liveness::Always => {}
            Liveness::Never => self.count_wakeable_unreferenced(is_wakeable),
            Liveness::Finished => {
                if self.is_unused(slot, key) {
                    table.remove_slot(key.slot);
                }
            }
        }
    }

    /// The table must not be borrowed, because this calls the observers.
    fn count_reference(&self, key: Key, referenced: bool) {
        self.scheduler.count_reference(referenced);
        self.scheduler.report(|| Event::Referenced { work: work(key), referenced });
    }

    /// Returns whether the task kept the loop alive before.
    fn set_liveness(&self, slot: &mut Slot, liveness: Liveness) -> bool {
        let (was_referenced, was_counted) = (slot.keeps_alive(), slot.is_wakeable_unreferenced());
        slot.liveness = liveness;
        if slot.is_wakeable_unreferenced() != was_counted {
            self.count_wakeable_unreferenced(!was_counted);
        }
        was_referenced
    }

    #[cold]
    fn count_wakeable_unreferenced(&self, gained: bool) {
        let count = &self.wakeable_unreferenced;
        count.set(if gained { count.get() + 1 } else { count.get() - 1 });
        self.scheduler.wake();
    }

    /// Whether no waker, on any thread, names this slot.
    fn is_unused(&self, slot: &mut Slot, key: Key) -> bool {
        slot.wakers += self.wakes.take_clones(key.slot);
        slot.wakers == 0
    }
}

impl Part for Tasks {
    fn describe_references(&self, add: &mut dyn FnMut(String)) {
        for slot in self.table.borrow_mut().values_mut().filter(|slot| slot.keeps_alive()) {
            add(format!("the task spawned at {}", slot.site));
        }
    }

    fn trim(&self, trimmer: &mut Trimmer) {
        trimmer.visit(&mut *self.table.borrow_mut());
    }

    fn sweep(&self, sweep: &mut Sweep) {
        let slots = briefly(&self.table, Table::take_all);
        sweep.each(slots.into_iter().filter_map(|slot| slot.task), |task| task.as_ref().cancel());
    }
}

/// A task that was made in a context. Only the slot holds this, so the context goes with the task,
/// though its handle may remain.
struct InContext {
    task: Pin<Rc<dyn Runnable>>,
    context: Snapshot,
}

impl InContext {
    #[cold]
    fn wrap(task: Pin<Rc<dyn Runnable>>) -> Pin<Rc<dyn Runnable>> {
        Rc::pin(InContext { task, context: Snapshot::capture() })
    }
}

impl Runnable for InContext {
    fn poll(self: Pin<&Self>, cx: &mut Context<'_>) -> bool {
        self.context.run(|| self.task.as_ref().poll(cx))
    }

    fn cancel(self: Pin<&Self>) {
        self.context.run(|| self.task.as_ref().cancel());
    }
}
