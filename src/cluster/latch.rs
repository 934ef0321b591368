//! A flag that one thread sets and the tasks of other threads await.

use event_listener::Event;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

#[derive(Default)]
pub(super) struct Latch {
    is_set: AtomicBool,
    event: Event,
}

impl Latch {
    pub fn set(&self) {
        self.is_set.store(true, SeqCst);
        self.event.notify(usize::MAX);
    }

    pub async fn wait(&self) {
        let listener = self.event.listen();
        if !self.is_set.load(SeqCst) {
            listener.await;
        }
    }
}
