//! loom on the real sleep and wake protocol. Wakers, remotes and the pool's completions all go
//! through `Doorbell::deliver`. loom cannot see into the channel or the eventfd, so each has a
//! stand-in here that promises no more than the real one.

#[path = "../../../src/runtime/doorbell.rs"]
mod doorbell;

use doorbell::Doorbell;
use loom::sync::atomic::{self, AtomicUsize, Ordering};
use loom::sync::{Arc, Condvar, Mutex};

#[derive(Default)]
struct Mailbox {
    doorbell: Doorbell,
    /// The channel. Relaxed, so that only the doorbell's own fences order anything.
    sent: AtomicUsize,
    /// The eventfd: a ring is remembered until a wait consumes it.
    rung: Mutex<bool>,
    bell: Condvar,
}

impl Mailbox {
    fn send(&self) {
        self.doorbell.deliver(
            || self.sent.fetch_add(1, Ordering::Relaxed),
            || {
                *self.rung.lock().unwrap() = true;
                self.bell.notify_one();
            },
        );
    }

    /// One poll phase. A lost wake leaves it asleep, which loom reports as a deadlock.
    fn poll(&self, received: usize, has_timeout: bool) -> usize {
        let inbox_is_empty = || self.sent.load(Ordering::Relaxed) == received;
        self.doorbell.await_message(inbox_is_empty, |may_sleep| {
            let mut rung = self.rung.lock().unwrap();
            while may_sleep && !has_timeout && !*rung {
                rung = self.bell.wait(rung).unwrap();
            }
            *rung = false;
        });
        self.sent.load(Ordering::Relaxed)
    }
}

/// `senders` has each thread's number of messages. The first `timed_polls` polls end by themselves.
fn no_wake_is_lost(senders: &'static [usize], timed_polls: usize) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(3);
    model.check(move || {
        let mailbox = Arc::new(Mailbox::default());
        for &messages in senders {
            let mailbox = mailbox.clone();
            loom::thread::spawn(move || (0..messages).for_each(|_| mailbox.send()));
        }
        let (mut received, mut polls) = (0, 0);
        while received < senders.iter().sum() {
            received = mailbox.poll(received, polls < timed_polls);
            polls += 1;
        }
    });
}

#[test]
fn one_waker() {
    no_wake_is_lost(&[1], 0);
}

#[test]
fn a_remote_that_posts_twice_and_is_dropped() {
    no_wake_is_lost(&[3], 0);
}

#[test]
fn two_workers_that_finish_together() {
    no_wake_is_lost(&[1, 1], 0);
}

#[test]
fn a_sleep_that_a_timer_ends_as_the_bell_rings() {
    no_wake_is_lost(&[2], 1);
}
