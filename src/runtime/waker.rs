//! Wakers that are only a number: a loop's id and a task's slot.
//!
//! They point at nothing, so they cost no allocation, and are sound on any thread at any time. A stale
//! one can wake the slot's next task, and futures must bear a needless poll anyway.
//!
//! A *counted* waker is what a task's future sees. Its clones are counted, which
//! tells `block_on` whether anyone could still wake it, and its wakes spend the task budget. A *quiet*
//! waker is what the crate's own futures keep: those wait on the loop, so they need neither.
//! An *uncounted* one spends the budget, but cannot leave the thread, so `block_on` need not wait for it.
#![allow(unsafe_code)]

use super::mailbox::LoopId;
use std::mem::ManuallyDrop;
use std::task::{RawWaker, RawWakerVTable, Waker};

const _: () = assert!(usize::BITS == 64, "phaseloop needs a 64-bit target");

#[derive(Clone, Copy)]
pub(super) struct TaskAddress {
    pub loop_id: LoopId,
    pub slot: u32,
}

impl TaskAddress {
    #[inline]
    fn pack(self) -> *const () {
        std::ptr::without_provenance((self.loop_id.0 as usize) << 32 | self.slot as usize)
    }

    #[inline]
    fn unpack(data: *const ()) -> Self {
        TaskAddress { loop_id: LoopId((data.addr() >> 32) as u32), slot: data.addr() as u32 }
    }

    /// The task behind a waker, if it is one of ours.
    #[inline]
    pub fn of(waker: &Waker) -> Option<Self> {
        let ours =
            [&COUNTED, &QUIET, &UNCOUNTED].iter().any(|&it| std::ptr::eq(waker.vtable(), it));
        ours.then(|| Self::unpack(waker.data()))
    }

    /// The waker to poll the task with. It is only lent, so it is not in the count.
    #[inline]
    pub fn lent_waker(self) -> ManuallyDrop<Waker> {
        ManuallyDrop::new(self.waker(&COUNTED))
    }

    #[inline]
    fn waker(self, vtable: &'static RawWakerVTable) -> Waker {
        // SAFETY: the vtables all hold safe functions, which never read through the data pointer and
        // may be called on any thread.
        unsafe { Waker::new(self.pack(), vtable) }
    }
}

/// A waker for one of the crate's own futures to keep: quiet if it can be, and else a plain clone.
#[inline]
pub(crate) fn keep(waker: &Waker) -> Waker {
    TaskAddress::of(waker).map_or_else(|| waker.clone(), |task| task.waker(&QUIET))
}

/// Like [`keep`], for a future that any callback or task can wake, so that it must spend the budget.
pub(crate) fn keep_on_budget(waker: &Waker) -> Waker {
    TaskAddress::of(waker).map_or_else(|| waker.clone(), |task| task.waker(&UNCOUNTED))
}

static UNCOUNTED: RawWakerVTable = RawWakerVTable::new(
    |data| RawWaker::new(data, &UNCOUNTED),
    |data| use_counted(data, true, 0),
    |data| use_counted(data, true, 0),
    |_| (),
);

static COUNTED: RawWakerVTable = RawWakerVTable::new(
    |data| {
        use_counted(data, false, 1);
        RawWaker::new(data, &COUNTED)
    },
    |data| use_counted(data, true, -1),
    |data| use_counted(data, true, 0),
    |data| use_counted(data, false, -1),
);

static QUIET: RawWakerVTable =
    RawWakerVTable::new(|data| RawWaker::new(data, &QUIET), wake_quietly, wake_quietly, |_| ());

#[inline]
fn use_counted(data: *const (), wakes: bool, change: i64) {
    let task = TaskAddress::unpack(data);
    task.loop_id.visit(move |core| {
        core.wakers.set(core.wakers.get() + change);
        if wakes {
            core.wake_on_budget(task.slot);
        }
    });
}

fn wake_quietly(data: *const ()) {
    let task = TaskAddress::unpack(data);
    task.loop_id.visit(move |core| core.wake(task.slot));
}
