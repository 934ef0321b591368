//! From a wake to a poll.
//!
//! A wake marks the task as woken and queues a microtask that polls it. A second wake before that
//! poll adds nothing.
//!
//! Tasks that wake each other could keep the microtask queue full for ever. So spawns, and wakes by
//! code outside the crate, spend a *budget*. Once it is spent, polls are queued as immediates, and
//! the loop turns before they run. The check phase renews it.
//!
//! # Wakers
//! A waker is only a number: a loop's id and a task's slot. It points at nothing, so it costs no
//! allocation and is sound on any thread at any time. On the loop's own thread, a call goes straight
//! to the task table. From any other thread it goes through the loop's mailbox.
//!
//! There are three kinds, which differ only in their vtable:
//!
//! | kind | who holds it | its clones are counted | a wake spends the budget |
//! |---|---|---|---|
//! | *counted* | code outside the crate: it is what a task's future sees | yes | yes |
//! | *local* | our futures that any callback can wake, such as an emitter's | no | yes |
//! | *free* | our futures that wait for the loop itself, such as a sleep | no | no |
//!
//! The count says whether something that the loop knows nothing of could still wake the task. Our
//! own futures stay out of it, because the loop does know what they wait for. A waker that is not
//! counted can outlive its task and wake the slot's next one, but a needless poll does no harm.
//!
//! A task that waits again mostly gives up one clone and makes another. So the clone that a wake uses
//! up, and the clones and drops during the poll, go to a *tally*, which then is mostly zero.
#![allow(unsafe_code)]

use super::cell::Runnable;
use super::table::{Tasks, work};
use crate::containers::{Callback, Key, briefly};
use crate::messages::{LoopId, Wake, WakerUse};
use crate::scheduler::{CallSite, Event, Lookup};
use std::cell::Cell;
use std::mem::{ManuallyDrop, replace, take};
use std::panic::Location;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, RawWaker, RawWakerVTable, Waker};

/// How many polls the budget allows between two check phases.
const BUDGET: u32 = 256;

impl Tasks {
    /// Adds a task, in the caller's context, and queues its first poll.
    pub fn spawn(self: &Rc<Self>, site: CallSite, task: Pin<Rc<dyn Runnable>>) -> Key {
        let key = self.insert("spawn", site, task, true);
        self.queue_poll(key, Wake::OnBudget, 0);
        key
    }

    /// The future is dropped in place of its next poll, so a task may abort itself.
    pub fn abort(self: &Rc<Self>, key: Key) {
        if briefly(&self.table, |table| table.get_mut(key).map(|it| it.aborted = true)).is_some() {
            self.use_waker(key.slot, WakerUse { clones: 0, wake: Wake::Free });
        }
    }

    pub fn renew_budget(&self) {
        self.budget.set(BUDGET);
    }

    /// Applies the clones, drops and wakes of the wakers of the task in `slot`.
    #[inline(always)]
    pub fn use_waker(self: &Rc<Self>, slot: u32, WakerUse { mut clones, wake }: WakerUse) {
        let needs_poll = briefly(&self.table, |table| {
            let (key, slot) = table.at_slot(slot)?;
            Some((key, wake != Wake::No && !replace(&mut slot.woken, true)))
        });
        let Some((key, needs_poll)) = needs_poll else { return };
        let dropped = if needs_poll && clones < 0 { take(&mut clones) } else { 0 };
        if clones != 0 {
            self.count_wakers(key, clones);
        }
        if needs_poll {
            self.queue_poll(key, wake, dropped);
        }
    }

    /// `clones` is a change in the count of the task's wakers, which that poll will make.
    #[inline(always)]
    fn queue_poll(self: &Rc<Self>, key: Key, wake: Wake, clones: i32) {
        let tasks = self.clone();
        let poll = Callback::new(move || tasks.poll_as(key, true, clones));
        if wake == Wake::Free || self.spend_budget() {
            self.scheduler.queue_task_poll(poll);
            self.scheduler.report(|| Event::Woken(work(key)));
        } else {
            self.queue_past_budget(poll);
        }
    }

    #[inline(never)]
    fn queue_past_budget(&self, poll: Callback) {
        self.immediates.push("task past its budget", Location::caller(), poll);
    }

    fn spend_budget(&self) -> bool {
        self.budget.get().checked_sub(1).map(|left| self.budget.set(left)).is_some()
    }

    /// Polls a task at once. No other poll of it may be under way.
    pub fn poll(&self, key: Key) {
        self.poll_as(key, false, 0);
    }

    /// `was_queued` says that this is the poll that a wake asked for.
    #[inline(always)]
    fn poll_as(&self, key: Key, was_queued: bool, clones: i32) {
        // This waker is only lent to the future. It is not in the count, so it must not be dropped.
        let address = TaskAddress { loop_id: self.scheduler.id(), slot: key.slot };
        let waker = ManuallyDrop::new(address.waker(&COUNTED));
        let outer = POLLED.replace(Tally { waker: waker.data(), clones });
        let counting = Counting { tasks: self, key, outer };
        let found = briefly(&self.table, |table| {
            let slot = table.get_mut(key)?;
            let task = slot.task.clone()?;
            slot.woken &= !was_queued;
            Some((task, slot.aborted))
        });
        let Some((task, aborted)) = found else { return };
        let running = self.scheduler.running(work(key));
        if aborted {
            task.as_ref().cancel();
        }
        let poll = || task.as_ref().poll(&mut Context::from_waker(&waker));
        let has_ended = self.tokio_budget().refill(poll);
        drop((running, counting));
        if has_ended {
            self.finish(key);
        }
    }
}

/// The clones, less the drops, of the waker of the task that is being polled.
#[derive(Clone, Copy)]
struct Tally {
    waker: *const (),
    clones: i32,
}

thread_local! {
    /// Between polls it holds an address that no task has.
    static POLLED: Cell<Tally> =
        const { Cell::new(Tally { waker: std::ptr::without_provenance(usize::MAX), clones: 0 }) };
}

/// Adds a poll's tally to the task's count when it is dropped, also in a panic.
struct Counting<'a> {
    tasks: &'a Tasks,
    key: Key,
    /// The tally of the poll that this one is nested in.
    outer: Tally,
}

impl Drop for Counting<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        let Tally { clones, .. } = POLLED.replace(self.outer);
        if clones != 0 {
            self.tasks.count_wakers(self.key, clones);
        }
    }
}

/// A waker to keep while waiting for the loop itself: a free one if `waker` is ours, else a clone.
#[inline]
pub(crate) fn keep(waker: &Waker) -> Waker {
    TaskAddress::of(waker).map_or_else(|| keep_clone(waker, &FREE), |task| task.waker(&FREE))
}

/// Like [`keep`], for a future that any callback or task can wake, so that it must spend the budget.
pub(crate) fn keep_on_budget(waker: &Waker) -> Waker {
    TaskAddress::of(waker).map_or_else(|| keep_clone(waker, &LOCAL), |task| task.waker(&LOCAL))
}

/// The clone of another waker may be ours after all, as that of a probe's is.
#[cold]
fn keep_clone(waker: &Waker, kind: &'static RawWakerVTable) -> Waker {
    let clone = waker.clone();
    TaskAddress::of(&clone).map_or(clone, |task| task.waker(kind))
}

/// Polls the task behind `waker` at once, if it belongs to the running loop, and else wakes it.
/// Only a microtask may call this, because no task is being polled then.
pub(crate) fn resume(waker: Waker) {
    let tasks = Tasks::current();
    let ours = TaskAddress::of(&waker).filter(|task| task.loop_id == tasks.scheduler.id());
    let Some(TaskAddress { slot, .. }) = ours else { return waker.wake() };
    if let Some(key) = briefly(&tasks.table, |table| table.at_slot(slot).map(|(key, _)| key)) {
        tasks.poll(key);
    }
}

const _: () = assert!(usize::BITS == 64, "phaseloop needs a 64-bit target");

#[derive(Clone, Copy)]
struct TaskAddress {
    loop_id: LoopId,
    slot: u32,
}

impl TaskAddress {
    /// The task behind a waker, if it is one of ours.
    #[inline]
    fn of(waker: &Waker) -> Option<Self> {
        let is_ours = [&COUNTED, &FREE, &LOCAL].iter().any(|&it| std::ptr::eq(waker.vtable(), it));
        is_ours.then(|| Self::unpack(waker.data()))
    }

    fn unpack(data: *const ()) -> Self {
        TaskAddress { loop_id: LoopId((data.addr() >> 32) as u32), slot: data.addr() as u32 }
    }

    fn waker(self, vtable: &'static RawWakerVTable) -> Waker {
        let packed = (self.loop_id.0 as usize) << 32 | self.slot as usize;
        // SAFETY: the vtables all hold safe functions, which never read through the data pointer and
        // may be called on any thread.
        unsafe { Waker::new(std::ptr::without_provenance(packed), vtable) }
    }
}

// A vtable's functions are clone, wake (which also drops), wake by reference, and drop.

static COUNTED: RawWakerVTable = RawWakerVTable::new(
    |data| {
        count(data, 1);
        RawWaker::new(data, &COUNTED)
    },
    |data| tell_loop(data, -1, Wake::OnBudget),
    |data| tell_loop(data, 0, Wake::OnBudget),
    |data| count(data, -1),
);

static LOCAL: RawWakerVTable = RawWakerVTable::new(
    |data| RawWaker::new(data, &LOCAL),
    |data| tell_loop(data, 0, Wake::OnBudget),
    |data| tell_loop(data, 0, Wake::OnBudget),
    |_| (),
);

static FREE: RawWakerVTable = RawWakerVTable::new(
    |data| RawWaker::new(data, &FREE),
    |data| tell_loop(data, 0, Wake::Free),
    |data| tell_loop(data, 0, Wake::Free),
    |_| (),
);

#[inline(always)]
fn count(data: *const (), clones: i32) {
    match POLLED.get() {
        tally if tally.waker == data => {
            POLLED.set(Tally { clones: tally.clones + clones, ..tally })
        }
        _ => count_elsewhere(data, clones),
    }
}

#[inline(never)]
fn count_elsewhere(data: *const (), clones: i32) {
    tell_loop(data, clones, Wake::No);
}

#[inline(always)]
fn tell_loop(data: *const (), clones: i32, wake: Wake) {
    let (TaskAddress { loop_id, slot }, used) =
        (TaskAddress::unpack(data), WakerUse { clones, wake });
    match Tasks::of(loop_id) {
        Some(tasks) => tasks.use_waker(slot, used),
        None => loop_id.send_waker_use(slot, used),
    }
}
