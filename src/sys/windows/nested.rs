//! The loop's poll set, as something that tokio can wait for.
//!
//! On Windows one poll set cannot watch another. So while tokio sleeps in its own, a thread sleeps in
//! the loop's, and wakes tokio when there are events. The loop's next poll ends that thread's sleep.

use super::lock;
use super::poll::{SharedPollSet, Waiter};
use std::cell::Cell;
use std::io;
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::thread;

pub(crate) struct ReadinessInTokio {
    poll_set: SharedPollSet,
    /// Each message asks the thread for one sleep.
    sleeps: Sender<Waiter>,
    /// Whom the thread wakes. `None` when the loop itself ends the thread's sleep: a wake from another
    /// thread keeps tokio's paused clock from moving.
    waker: Arc<Mutex<Option<Waker>>>,
    /// Whether the thread has been asked to sleep since the loop last took its events.
    is_lent: Cell<bool>,
}

impl ReadinessInTokio {
    pub fn new(poll_set: SharedPollSet) -> io::Result<Self> {
        let ((sleeps, asked), waker) = (channel::<Waiter>(), Arc::new(Mutex::new(None)));
        let (theirs, their_waker) = (poll_set.clone(), waker.clone());
        thread::Builder::new().name("phaseloop-poll".into()).spawn(move || {
            for mut waiter in asked {
                // If this fails, so will the loop's own poll, which reports it.
                let _ = waiter.wait(&theirs.registry, None);
                // The waiter goes back under this lock, or the waker of a later sleep could be taken.
                let mut slot = lock(&their_waker);
                let waker: Option<Waker> = slot.take();
                theirs.give_back(waiter);
                drop(slot);
                waker.into_iter().for_each(Waker::wake);
            }
        })?;
        Ok(ReadinessInTokio { poll_set, sleeps, waker, is_lent: Cell::new(false) })
    }

    pub fn poll_readable(&self, cx: &mut Context<'_>) -> Poll<()> {
        if self.is_lent.replace(true) {
            return if self.poll_set.is_home() { Poll::Ready(()) } else { Poll::Pending };
        }
        let waiter = self.poll_set.take();
        *lock(&self.waker) = Some(cx.waker().clone());
        self.sleeps.send(waiter).expect("the thread runs until this is dropped");
        Poll::Pending
    }

    /// Only a poll can tell whether there are events, so this always calls `take_events`.
    pub fn if_readable(&self, take_events: impl FnOnce() -> io::Result<bool>) -> io::Result<()> {
        self.is_lent.set(false);
        lock(&self.waker).take();
        take_events().map(drop)
    }
}

impl Drop for ReadinessInTokio {
    fn drop(&mut self) {
        self.poll_set.give_back(self.poll_set.take());
    }
}
