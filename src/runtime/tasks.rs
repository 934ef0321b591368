//! The task table, and how a wake becomes a poll.

use super::observer::{Event, Kind, Place, Work};
use super::turn::step;
use super::waker::TaskAddress;
use super::{Core, current};
use crate::phase::callback::Callback;
use crate::phase::pinned::Runnable;
use crate::phase::table::Key;
use std::panic::Location;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Waker};

/// How many spawns and wakes by other code may join the microtask queue between two check phases.
/// The rest wait for the next check phase, so that busy tasks cannot starve timers and I/O.
pub(super) const TASK_BUDGET: u32 = 256;

pub(super) struct TaskSlot {
    pub task: Pin<Rc<dyn Runnable>>,
    /// A poll is queued, so a further wake has nothing to add.
    woken: bool,
    aborted: bool,
}

#[inline(always)]
fn work(key: Key) -> Work {
    Work::new(Kind::Task, key.to_bits())
}

impl Core {
    /// Adds a task, which then needs `start_task` or `poll_task`.
    #[inline]
    pub fn add_task(&self, name: &'static str, place: Place, task: Pin<Rc<dyn Runnable>>) -> Key {
        let key = self.tasks.borrow_mut().insert(TaskSlot { task, woken: false, aborted: false });
        self.report_created(work(key), name, place);
        key
    }

    #[inline]
    pub fn start_task(&self, key: Key) {
        self.wake_on_budget(key.slot);
    }

    /// The future is dropped in place of its next poll, so a task may abort itself.
    pub fn abort_task(&self, key: Key) {
        if step(&self.tasks, |tasks| tasks.get_mut(key).map(|slot| slot.aborted = true)).is_some() {
            self.wake(key.slot);
        }
    }

    /// A wake that the loop itself causes, and that therefore cannot come in an endless chain.
    #[inline]
    pub(super) fn wake(&self, slot: u32) {
        if let Some(key) = self.mark_woken(slot) {
            self.poll_in_drain(key);
        }
    }

    #[inline]
    pub(super) fn wake_on_budget(&self, slot: u32) {
        let Some(key) = self.mark_woken(slot) else { return };
        match self.task_budget.get().checked_sub(1) {
            Some(left) => {
                self.task_budget.set(left);
                self.poll_in_drain(key);
            }
            None => {
                let id = self.immediates.borrow_mut().push(poll_later(key));
                let immediate = Work::new(Kind::Immediate, id);
                self.report_created(immediate, "task past its budget", Location::caller());
            }
        }
    }

    #[inline(always)]
    fn poll_in_drain(&self, key: Key) {
        self.microtasks.push(poll_later(key));
        self.report(|| Event::Woken(work(key)));
    }

    /// Polls the task behind `waker` at once, if it is one of this loop's. Else it is woken.
    /// Only for a microtask to call, where no task is being polled.
    pub fn resume(&self, waker: Waker) {
        match TaskAddress::of(&waker).filter(|task| task.loop_id == self.id) {
            None => waker.wake(),
            Some(task) => {
                if let Some(key) = step(&self.tasks, |tasks| tasks.key_at(task.slot)) {
                    self.poll_task(key, false);
                }
            }
        }
    }

    /// `was_queued` says that this is the poll that a wake asked for.
    #[inline]
    pub fn poll_task(&self, key: Key, was_queued: bool) {
        let found = self.tasks.borrow_mut().get_mut(key).map(|slot| {
            slot.woken &= !was_queued;
            (slot.task.clone(), slot.aborted)
        });
        let Some((task, aborted)) = found else { return };
        let waker = TaskAddress { loop_id: self.id, slot: key.slot }.lent_waker();
        let ended = self.on_behalf_of(work(key), || {
            if aborted {
                task.as_ref().cancel();
            }
            task.as_ref().poll(&mut Context::from_waker(&waker))
        });
        if ended {
            self.remove_task(key);
        }
    }

    #[inline]
    pub(super) fn remove_task(&self, key: Key) {
        if let Some(_slot) = step(&self.tasks, |tasks| tasks.remove(key)) {
            self.report(|| Event::Released(work(key)));
        }
    }

    /// The task's key, unless it is gone or woken already.
    #[inline]
    fn mark_woken(&self, slot: u32) -> Option<Key> {
        step(&self.tasks, |tasks| {
            let key = tasks.key_at(slot)?;
            (!std::mem::replace(&mut tasks.get_mut(key)?.woken, true)).then_some(key)
        })
    }
}

#[inline(always)]
fn poll_later(key: Key) -> Callback {
    Callback::new(move || current::get().poll_task(key, true))
}
