//! A flag that one thread sets and the tasks of other threads await.

use event_listener::Event;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

#[derive(Clone, Default)]
pub(super) struct Latch(Arc<(AtomicBool, Event)>);

impl Latch {
    pub fn set(&self) {
        let (is_set, event) = &*self.0;
        is_set.store(true, SeqCst);
        event.notify(usize::MAX);
    }

    pub async fn wait(&self) {
        let (is_set, event) = &*self.0;
        let listener = event.listen();
        if !is_set.load(SeqCst) {
            listener.await;
        }
    }
}

/// Sets its latch however its owner ends.
pub(super) struct SetOnDrop(pub Latch);

impl Drop for SetOnDrop {
    fn drop(&mut self) {
        self.0.set();
    }
}
