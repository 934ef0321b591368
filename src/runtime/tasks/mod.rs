//! The task table, and how a wake becomes a poll.
//!
//! A task is a future in a slot of the table. A wake marks it as woken and queues a microtask that
//! polls it, so a second wake before that poll adds nothing.
//!
//! Tasks that wake each other could keep the microtask queue full for ever. So spawns, and wakes by
//! code outside the crate, spend a *budget*. Once it is spent, the polls are queued as immediates,
//! and the loop turns before they run.
//!
//! The table also counts the clones of each task's waker that other code holds. While there is one,
//! the task may yet be woken, and `block_on` must wait. A waker names its task by the slot alone, so
//! a finished task keeps its slot until the last clone is gone: the count is then never another's.

pub(crate) mod cell;
mod slot;

use super::borrow::briefly;
use super::guest::Guest;
use super::immediates::Immediates;
use super::messages::{Inbox, LoopId, Wake, WakerUse};
use super::observer::{CallSite, Event, Kind, Work};
use super::scheduler::Scheduler;
use super::sweep::Sweep;
use crate::containers::{Callback, Key, Table, Visit};
use crate::context;
use cell::Runnable;
use slot::{InContext, Slot};
use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::panic::Location;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Waker};

/// How many polls the budget allows between two check phases.
const BUDGET: u32 = 256;

/// Makes the waker for the task in a slot. Wakers lead back to this table, so it is handed in.
pub(super) type LendWaker = fn(LoopId, u32) -> ManuallyDrop<Waker>;

pub(crate) struct Tasks {
    scheduler: Rc<Scheduler>,
    immediates: Rc<Immediates>,
    inbox: Rc<Inbox>,
    guest: Option<Rc<dyn Guest>>,
    lend_waker: LendWaker,
    table: RefCell<Table<Slot>>,
    budget: Cell<u32>,
    /// How many unfinished tasks have a waker in other hands.
    wakeable: Cell<usize>,
    /// How many keep the loop alive.
    referenced: Cell<usize>,
}

#[inline]
fn work(key: Key) -> Work {
    Work::new(Kind::Task, key.to_bits())
}

impl Tasks {
    pub(super) fn new(
        scheduler: Rc<Scheduler>,
        immediates: Rc<Immediates>,
        inbox: Rc<Inbox>,
        guest: Option<Rc<dyn Guest>>,
        lend_waker: LendWaker,
    ) -> Rc<Self> {
        let ((table, wakeable, referenced), budget) = (Default::default(), Cell::new(BUDGET));
        Rc::new(Tasks {
            scheduler,
            immediates,
            inbox,
            guest,
            lend_waker,
            table,
            budget,
            wakeable,
            referenced,
        })
    }

    /// Adds a task, in the caller's context, and queues its first poll.
    #[inline]
    pub fn spawn(self: &Rc<Self>, site: CallSite, task: Pin<Rc<dyn Runnable>>) -> Key {
        let key = self.insert("spawn", site, task, true);
        self.queue_poll(key, Wake::OnBudget);
        key
    }

    /// Adds a task, in the caller's context, for the caller to `poll`.
    pub fn add(&self, name: &'static str, site: CallSite, task: Pin<Rc<dyn Runnable>>) -> Key {
        self.insert(name, site, task, false)
    }

    /// The future is dropped in place of its next poll, so a task may abort itself.
    pub fn abort(self: &Rc<Self>, key: Key) {
        self.update_and_wake(key, Wake::Free, |slot| slot.aborted = true);
    }

    pub fn set_ref(&self, key: Key, referenced: bool) {
        self.update(key, |slot| slot.set_ref(referenced));
    }

    pub fn has_ref(&self, key: Key) -> bool {
        self.table.borrow_mut().get_mut(key).is_some_and(|slot| slot.keeps_alive())
    }

    /// Polls a task at once. No other poll of it may be under way.
    pub fn poll(&self, key: Key) {
        self.poll_as(key, false);
    }

    pub(super) fn poll_slot(&self, slot: u32) {
        if let Some(key) = self.key_at(slot) {
            self.poll(key);
        }
    }

    /// Takes the effect of calls on the wakers of the task in `slot`.
    #[inline(always)]
    pub(super) fn use_waker(self: &Rc<Self>, slot: u32, used: WakerUse) {
        let mut table = self.table.borrow_mut();
        let Some((key, slot)) = table.at_slot(slot) else { return };
        if slot.has_only_wakers_to_count() {
            // This is `update_and_wake` without the parts that cannot apply, and must stay in step
            // with it. It saves 5% or so of a message between tasks, on a loop with no guest.
            let was_wakeable = slot.is_wakeable();
            slot.wakers += used.clones;
            let is_wakeable = slot.is_wakeable();
            let needs_poll = used.wake != Wake::No && slot.mark_woken();
            drop(table);
            self.count_wakeable(was_wakeable, is_wakeable);
            if needs_poll {
                self.queue_poll(key, used.wake);
            }
        } else {
            drop(table);
            self.update_and_wake(key, used.wake, |slot| slot.wakers += used.clones);
        }
    }

    /// Drops the task. Its slot goes when the last of its wakers has.
    #[inline]
    pub(super) fn finish(&self, key: Key) {
        if let Some(_task) = self.update(key, |slot| slot.task.take()).flatten() {
            self.scheduler.observers.report(|| Event::Released(work(key)));
        }
    }

    #[inline]
    pub(super) fn renew_budget(&self) {
        self.budget.set(BUDGET);
    }

    /// Whether code that the loop knows nothing of could still wake a task.
    #[inline]
    pub(super) fn any_wakeable(&self) -> bool {
        self.wakeable.get() > 0
    }

    #[inline]
    pub(super) fn keeps_alive(&self) -> bool {
        self.referenced.get() > 0
    }

    #[inline]
    pub(super) fn visit_containers(&self, visit: &mut impl Visit) {
        visit(&mut *self.table.borrow_mut());
    }

    pub(super) fn sweep(&self, sweep: &mut Sweep) {
        self.wakeable.set(0);
        self.referenced.set(0);
        let slots = briefly(&self.table, Table::take_all);
        sweep.each(slots.into_iter().filter_map(|slot| slot.task), |task| task.as_ref().cancel());
    }

    #[inline]
    fn insert(
        &self,
        name: &'static str,
        site: CallSite,
        task: Pin<Rc<dyn Runnable>>,
        woken: bool,
    ) -> Key {
        let task = if context::is_empty() { task } else { InContext::wrap(task) };
        let key = self.table.borrow_mut().insert(Slot::new(task, woken, self.guest.is_some()));
        self.scheduler.observers.report_created(work(key), name, site);
        key
    }

    #[inline(never)]
    fn update_and_wake(self: &Rc<Self>, key: Key, wake: Wake, change: impl FnOnce(&mut Slot)) {
        let needs_poll = self.update(key, |slot| {
            change(slot);
            wake != Wake::No && slot.mark_woken()
        });
        if needs_poll == Some(true) {
            self.queue_poll(key, wake);
        }
    }

    #[inline]
    fn queue_poll(self: &Rc<Self>, key: Key, wake: Wake) {
        let tasks = self.clone();
        let poll = move || tasks.poll_as(key, true);
        if wake == Wake::Free || self.spend_budget() {
            self.scheduler.queue_task_poll(Callback::new(poll));
            self.scheduler.observers.report(|| Event::Woken(work(key)));
        } else {
            self.immediates.set_wake("task past its budget", Location::caller(), poll);
        }
    }

    #[inline]
    fn spend_budget(&self) -> bool {
        self.budget.get().checked_sub(1).map(|left| self.budget.set(left)).is_some()
    }

    /// `was_queued` says that this is the poll that a wake asked for.
    fn poll_as(&self, key: Key, was_queued: bool) {
        let found = briefly(&self.table, |table| {
            let slot = table.get_mut(key)?;
            slot.woken &= !was_queued;
            Some((slot.task.clone()?, slot.aborted))
        });
        let Some((task, aborted)) = found else { return };
        let waker = (self.lend_waker)(self.inbox.id(), key.slot);
        let (task, waker) = (task.as_ref(), &*waker);
        let poll = move || {
            if aborted {
                task.cancel();
            }
            task.poll(&mut Context::from_waker(waker))
        };
        let has_ended = self.scheduler.observers.run(work(key), || match &self.guest {
            // The braces make a copy to lend, so that `poll` itself can stay in registers.
            Some(guest) => guest.poll_task(&{ poll }),
            None => poll(),
        });
        if has_ended {
            self.finish(key);
        }
    }

    /// Changes a slot, and sees to all that follows from that.
    #[inline(always)]
    fn update<R>(&self, key: Key, change: impl FnOnce(&mut Slot) -> R) -> Option<R> {
        let mut table = self.table.borrow_mut();
        let slot = table.get_mut(key)?;
        let (was_wakeable, was_referenced) = (slot.is_wakeable(), slot.keeps_alive());
        let result = change(slot);
        let (is_wakeable, referenced) = (slot.is_wakeable(), slot.keeps_alive());
        if slot.task.is_none() {
            slot.wakers += self.inbox.take_waker_clones(key.slot);
            if slot.wakers == 0 {
                table.remove(key);
            }
        }
        drop(table);

        self.count_wakeable(was_wakeable, is_wakeable);
        if referenced != was_referenced {
            recount(&self.referenced, referenced);
            self.scheduler.observers.report(|| Event::Referenced { work: work(key), referenced });
        }
        Some(result)
    }

    #[inline]
    fn count_wakeable(&self, was_wakeable: bool, is_wakeable: bool) {
        if is_wakeable != was_wakeable {
            recount(&self.wakeable, is_wakeable);
            self.scheduler.observers.note_step();
        }
    }

    #[inline]
    fn key_at(&self, slot: u32) -> Option<Key> {
        self.table.borrow_mut().at_slot(slot).map(|(key, _)| key)
    }
}

#[inline]
fn recount(count: &Cell<usize>, gained: bool) {
    count.set(if gained { count.get() + 1 } else { count.get() - 1 });
}
