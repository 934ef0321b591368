//! What the loop knows of one task.

use super::cell::Runnable;
use crate::context::Snapshot;
use std::pin::Pin;
use std::rc::Rc;
use std::task::Context;

pub(super) struct Slot {
    /// `None` once it has finished.
    pub task: Option<Pin<Rc<dyn Runnable>>>,
    /// The clones of its waker that other code holds. Other threads' changes arrive late.
    pub wakers: i32,
    /// A poll is queued, so a further wake has nothing to add.
    pub woken: bool,
    pub aborted: bool,
    liveness: Liveness,
}

/// When an unfinished task keeps the loop alive.
#[derive(Clone, Copy, PartialEq)]
enum Liveness {
    Never,
    /// While it waits on code outside the crate, as a pending query does in Node.
    WhileWakeable,
    Always,
}

impl Slot {
    #[inline]
    pub fn new(task: Pin<Rc<dyn Runnable>>, woken: bool, has_guest: bool) -> Self {
        let liveness = if has_guest { Liveness::WhileWakeable } else { Liveness::Never };
        Slot { task: Some(task), wakers: 0, woken, aborted: false, liveness }
    }

    pub fn set_ref(&mut self, referenced: bool) {
        self.liveness = if referenced { Liveness::Always } else { Liveness::Never };
    }

    /// Returns whether a poll must be queued: not if it has finished, or is woken already.
    #[inline]
    pub fn mark_woken(&mut self) -> bool {
        self.task.is_some() && !std::mem::replace(&mut self.woken, true)
    }

    /// Whether the count of its wakers decides neither the loop's liveness nor the slot's removal.
    #[inline]
    pub fn has_only_wakers_to_count(&self) -> bool {
        self.task.is_some() && self.liveness != Liveness::WhileWakeable
    }

    /// Whether code that the loop knows nothing of could wake it.
    #[inline]
    pub fn is_wakeable(&self) -> bool {
        self.task.is_some() && self.wakers > 0
    }

    #[inline]
    pub fn keeps_alive(&self) -> bool {
        match self.liveness {
            Liveness::Never => false,
            Liveness::WhileWakeable => self.is_wakeable(),
            Liveness::Always => self.task.is_some(),
        }
    }
}

/// A task that was made in a context. Only the slot holds this, so the context goes with the task,
/// though its handle may remain.
pub(super) struct InContext {
    task: Pin<Rc<dyn Runnable>>,
    context: Snapshot,
}

impl InContext {
    #[cold]
    pub fn wrap(task: Pin<Rc<dyn Runnable>>) -> Pin<Rc<dyn Runnable>> {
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
