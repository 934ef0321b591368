//! Showing a tool where a task waits.
//!
//! A future that has to wait clones its waker. So the task is polled once more, with a *spy* in place
//! of its waker. A clone of the spy calls the tool, which can take a backtrace there, and returns a
//! clone of the real waker. So the spy never outlives that poll, and no wake can be lost.
//!
//! For that poll the task's slot holds a wrapper, so ordinary polls pay nothing for any of this.
#![allow(unsafe_code)]

use super::cell::Runnable;
use super::table::Tasks;
use crate::containers::{Key, briefly};
use crate::error::{Error, opaque_debug};
use crate::messages::{LoopId, Message};
use crate::scheduler::{Kind, Lookup, Work, current};
use std::mem::ManuallyDrop;
use std::pin::Pin;
use std::ptr;
use std::rc::Rc;
use std::task::{Context, RawWaker, RawWakerVTable, Waker};

/// Lets a tool on any thread find out where a loop's tasks are waiting. It keeps no loop alive.
#[derive(Clone)]
pub struct Prober(LoopId);

/// What a [`Prober`] can do during a visit to its loop.
pub struct Probe(Rc<Tasks>);

opaque_debug!(Prober);
opaque_debug!(Probe);

impl Prober {
    /// One for the loop that is running on this thread. An observer may call this.
    pub fn current() -> Option<Self> {
        current::id().map(Prober)
    }

    /// Calls `f` on the loop's thread, in the poll phase and outside any callback. Observers are not
    /// told of the visit, but only of its polls.
    ///
    /// # Errors
    /// [`Error::LoopGone`], if the runtime has been dropped.
    pub fn visit(&self, f: impl FnOnce(&mut Probe) + Send + 'static) -> Result<(), Error> {
        self.0.send(Message::Call(Box::new(|| f(&mut Probe(Tasks::current())))))
    }
}

impl Probe {
    /// Polls a task that is waiting, and calls `on_wait` each time that its future clones the waker.
    /// A backtrace that is taken there has each `await` that leads to that wait.
    ///
    /// It returns false, and does nothing, if `task` has been woken already or is no task of this loop's
    /// any more. To the future this is a poll without a wake, which every future must allow.
    pub fn poll(&mut self, task: Work, on_wait: impl Fn() + Sync + 'static) -> bool {
        let (tasks, key) = (&self.0, Key::from_bits(task.number()));
        let waiting = briefly(&tasks.table, |table| {
            let slot =
                table.get_mut(key).filter(|slot| task.kind() == Kind::Task && !slot.woken)?;
            slot.task.clone()
        });
        let Some(task) = waiting else { return false };
        let put_in_slot = |task: Pin<Rc<dyn Runnable>>| {
            briefly(&tasks.table, |table| {
                Some(std::mem::replace(table.get_mut(key)?.task.as_mut()?, task))
            })
        };
        put_in_slot(Rc::pin(Spied { task: task.clone(), on_wait }));
        tasks.poll(key);
        put_in_slot(task);
        true
    }
}

struct Spied<F> {
    task: Pin<Rc<dyn Runnable>>,
    on_wait: F,
}

impl<F: Fn() + Sync> Runnable for Spied<F> {
    fn poll(self: Pin<&Self>, cx: &mut Context<'_>) -> bool {
        let spy = Spy { waker: cx.waker(), on_wait: &self.on_wait };
        // SAFETY: the waker is only lent to the poll, which `spy` outlives, and its clones are other
        // wakers. `Spy` is `Sync`, so the future may share the waker with a scoped thread.
        let waker = ManuallyDrop::new(unsafe { Waker::new(ptr::from_ref(&spy).cast(), &SPY) });
        self.task.as_ref().poll(&mut Context::from_waker(&waker))
    }

    fn cancel(self: Pin<&Self>) {
        self.task.as_ref().cancel();
    }
}

struct Spy<'a> {
    waker: &'a Waker,
    on_wait: &'a (dyn Fn() + Sync),
}

/// Nobody owns a spy, so none is ever woken by value or dropped.
static SPY: RawWakerVTable = RawWakerVTable::new(
    |data| {
        // SAFETY: only `Spied::poll` makes this waker, and `data` is its `Spy`.
        let spy = unsafe { &*data.cast::<Spy<'_>>() };
        (spy.on_wait)();
        let clone = ManuallyDrop::new(spy.waker.clone());
        RawWaker::new(clone.data(), clone.vtable())
    },
    |_| unreachable!(),
    // SAFETY: as above.
    |data| unsafe { &*data.cast::<Spy<'_>>() }.waker.wake_by_ref(),
    |_| unreachable!(),
);
