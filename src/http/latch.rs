//! A flag that is set once, and that tasks on any thread can await.

use slab::Slab;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};

/// Holds the wakers of the waits under way until it is set, and `None` from then on.
pub(super) struct Latch(Mutex<Option<Slab<Waker>>>);

impl Default for Latch {
    fn default() -> Self {
        Latch(Mutex::new(Some(Slab::new())))
    }
}

impl Latch {
    pub fn set(&self) {
        let wakers = self.lock().take();
        wakers.into_iter().flatten().for_each(|(_, waker)| waker.wake());
    }

    pub fn wait(&self) -> Wait<'_> {
        Wait { latch: self, key: None }
    }

    fn lock(&self) -> MutexGuard<'_, Option<Slab<Waker>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One wait for a latch. Dropping it takes its waker back.
pub(super) struct Wait<'a> {
    latch: &'a Latch,
    key: Option<usize>,
}

impl Wait<'_> {
    pub fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let Some(wakers) = &mut *self.latch.lock() else { return Poll::Ready(()) };
        match self.key {
            Some(key) => wakers[key].clone_from(cx.waker()),
            None => self.key = Some(wakers.insert(cx.waker().clone())),
        }
        Poll::Pending
    }
}

impl Drop for Wait<'_> {
    fn drop(&mut self) {
        let mut wakers = self.latch.lock();
        let (Some(key), Some(waiting)) = (self.key, &mut *wakers) else { return };
        let _waker = waiting.remove(key);
        if waiting.is_empty() {
            *waiting = Slab::new();
        }
        // Dropping a waker can run any code, so the lock goes first.
        drop(wakers);
    }
}
