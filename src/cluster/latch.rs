//! A flag that one thread sets and the tasks of other threads await.

use std::future::poll_fn;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Poll, Waker};

/// Holds the waiting tasks until it is set, and `None` from then on.
#[derive(Clone)]
pub(super) struct Latch(Arc<Mutex<Option<Vec<Waker>>>>);

impl Latch {
    pub fn new() -> Self {
        Latch(Arc::new(Mutex::new(Some(Vec::new()))))
    }

    pub fn set(&self) {
        let waiting = self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
        waiting.into_iter().flatten().for_each(Waker::wake);
    }

    pub async fn wait(&self) {
        poll_fn(|cx| {
            let mut waiting = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            let Some(waiting) = &mut *waiting else { return Poll::Ready(()) };
            if !waiting.iter().any(|waker| waker.will_wake(cx.waker())) {
                waiting.push(cx.waker().clone());
            }
            Poll::Pending
        })
        .await
    }
}

/// Sets its latch however its owner ends.
pub(super) struct SetOnDrop(pub Latch);

impl Drop for SetOnDrop {
    fn drop(&mut self) {
        self.0.set();
    }
}
