//! The loop's poll set, as something that tokio can wait for.
//!
//! On Windows one poll set cannot watch another. So while tokio sleeps in its own, a thread sleeps in
//! the loop's, and wakes tokio when there are events. The loop's next poll ends that thread's sleep.

use super::poll::{SharedPollSet, Waiter};
use std::cell::Cell;
use std::io;
use std::sync::mpsc::{Sender, channel};
use std::task::{Context, Poll, Waker};
use std::thread;

pub(crate) struct ReadinessInTokio {
    poll_set: SharedPollSet,
    /// Each message asks the thread for one sleep.
    sleeps: Sender<(Waiter, Waker)>,
    /// Whether the thread has been asked to sleep since the loop last took its events.
    is_lent: Cell<bool>,
}

impl ReadinessInTokio {
    pub fn new(poll_set: SharedPollSet) -> io::Result<Self> {
        let ((sleeps, asked), theirs) = (channel::<(Waiter, Waker)>(), poll_set.clone());
        thread::Builder::new().name("phaseloop-poll".into()).spawn(move || {
            for (mut waiter, waker) in asked {
                // If this fails, so will the loop's own poll, which reports it.
                let _ = waiter.wait(&theirs.registry, None);
                theirs.give_back(waiter);
                waker.wake();
            }
        })?;
        Ok(ReadinessInTokio { poll_set, sleeps, is_lent: Cell::new(false) })
    }

    pub fn poll_readable(&self, cx: &mut Context<'_>) -> Poll<()> {
        if self.is_lent.replace(true) {
            return if self.poll_set.is_home() { Poll::Ready(()) } else { Poll::Pending };
        }
        let sleep = (self.poll_set.take(), cx.waker().clone());
        self.sleeps.send(sleep).expect("the thread runs until this is dropped");
        Poll::Pending
    }

    /// Only a poll can tell whether there are events, so this always calls `take_events`.
    pub fn if_readable(&self, take_events: impl FnOnce() -> io::Result<bool>) -> io::Result<()> {
        self.is_lent.set(false);
        take_events().map(drop)
    }
}

impl Drop for ReadinessInTokio {
    fn drop(&mut self) {
        self.poll_set.give_back(self.poll_set.take());
    }
}
