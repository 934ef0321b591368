//! Wakers that are only a number: a loop's id and a task's slot.
//!
//! They point at nothing, so they cost no allocation, and are sound on any thread at any time. On
//! the loop's own thread, a call goes straight to the task table. From any other thread it goes
//! through the loop's mailbox, where the calls for one task merge.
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
#![allow(unsafe_code)]

use super::current;
use super::messages::{LoopId, Wake, WakerUse};
use std::mem::ManuallyDrop;
use std::task::{RawWaker, RawWakerVTable, Waker};

const _: () = assert!(usize::BITS == 64, "phaseloop needs a 64-bit target");

/// The waker to poll a task with. It is only lent, so it is not in the count, and is never dropped.
pub(super) fn lend(loop_id: LoopId, slot: u32) -> ManuallyDrop<Waker> {
    ManuallyDrop::new(TaskAddress { loop_id, slot }.waker(&COUNTED))
}

/// A waker to keep while waiting for the loop itself: a free one if `waker` is ours, else a clone.
#[inline]
pub(crate) fn keep(waker: &Waker) -> Waker {
    TaskAddress::of(waker).map_or_else(|| waker.clone(), |task| task.waker(&FREE))
}

/// Like [`keep`], for a future that any callback or task can wake, so that it must spend the budget.
pub(crate) fn keep_on_budget(waker: &Waker) -> Waker {
    TaskAddress::of(waker).map_or_else(|| waker.clone(), |task| task.waker(&LOCAL))
}

/// Polls the task behind `waker` at once, if it belongs to the running loop, and else wakes it.
/// Only a microtask may call this, because no task is being polled then.
pub(crate) fn resume(waker: Waker) {
    let core = current::get();
    match TaskAddress::of(&waker).filter(|task| task.loop_id == core.id) {
        Some(task) => core.tasks.poll_slot(task.slot),
        None => waker.wake(),
    }
}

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

    #[inline]
    fn unpack(data: *const ()) -> Self {
        TaskAddress { loop_id: LoopId((data.addr() >> 32) as u32), slot: data.addr() as u32 }
    }

    #[inline]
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
        tell_loop(data, 1, Wake::No);
        RawWaker::new(data, &COUNTED)
    },
    |data| tell_loop(data, -1, Wake::OnBudget),
    |data| tell_loop(data, 0, Wake::OnBudget),
    |data| tell_loop(data, -1, Wake::No),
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
fn tell_loop(data: *const (), clones: i32, wake: Wake) {
    let (TaskAddress { loop_id, slot }, used) =
        (TaskAddress::unpack(data), WakerUse { clones, wake });
    match current::find(loop_id) {
        Some(core) => core.tasks.use_waker(slot, used),
        None => loop_id.send_waker_use(slot, used),
    }
}
