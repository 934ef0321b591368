//! How a loop goes to sleep without missing a message, and how a sender wakes it.
//!
//! The sender sends, then looks whether the loop sleeps. The loop says that it sleeps, then looks
//! for a message. The fences make sure that at least one of them sees the other. So a busy loop
//! costs its senders no system call, and only the first sender wakes a sleeping one.

// Through the parent, so that `tests/interop` can build this very file on loom's atomics.
use super::atomic::{AtomicBool, Ordering, fence};

/// On a cache line of its own, because every sender reads it.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct SleepFlag {
    asleep: AtomicBool,
}

impl SleepFlag {
    /// Any thread: sends a message, and calls `wake` if the loop needs waking for it.
    pub fn deliver<R>(&self, send: impl FnOnce() -> R, wake: impl FnOnce()) -> R {
        let sent = send();
        fence(Ordering::SeqCst);
        if self.asleep.load(Ordering::Relaxed) && self.asleep.swap(false, Ordering::Relaxed) {
            wake();
        }
        sent
    }

    /// The loop: says that it is about to sleep, and returns whether it may. A sender's `wake` must end
    /// that sleep, even if it comes just before the sleep begins.
    pub fn set(&self, inbox_is_empty: impl FnOnce() -> bool) -> bool {
        // A store would do, but loom cannot order a plain store against a sender's swap.
        self.asleep.swap(true, Ordering::Relaxed);
        fence(Ordering::SeqCst);
        inbox_is_empty()
    }

    /// The loop: says that it is awake again.
    pub fn clear(&self) {
        self.asleep.swap(false, Ordering::Relaxed);
    }
}
