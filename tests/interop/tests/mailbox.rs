//! loom on the real sleep and wake protocol. Wakers, remotes and the pool's completions all go
//! through `SleepFlag::deliver`, and wakers through the `WakeSet` too.
//!
//! loom cannot see into the channel or the eventfd, so each has a
//! stand-in here that promises no more than the real one.

#[path = "../../../src/messages/sleep_flag.rs"]
mod sleep_flag;
#[path = "../../../src/messages/wake_set.rs"]
#[expect(dead_code, reason = "the kinds of wake all take the same path")]
mod wake_set;

use loom::sync::atomic::{self, AtomicBool, AtomicUsize, Ordering};
use loom::sync::{Arc, Condvar, Mutex};
use sleep_flag::SleepFlag;
use wake_set::{Wake, WakeSet, WakerUse};

#[derive(Default)]
struct Mailbox {
    sleep_flag: SleepFlag,
    wakes: WakeSet,
    /// The channel. Relaxed, so that only the sleep flag's own fences order anything.
    sent: AtomicUsize,
    /// The eventfd: a wake is remembered until a wait consumes it.
    is_woken: Mutex<bool>,
    woken: Condvar,
}

impl Mailbox {
    fn send(&self) {
        self.sleep_flag.deliver(|| self.push(), || self.wake_loop());
    }

    fn use_waker(&self, clones: i32, wake: Wake) {
        let merge = || self.wakes.merge(SLOT, WakerUse { clones, wake }, || self.push());
        self.sleep_flag.deliver(merge, || self.wake_loop());
    }

    fn push(&self) {
        self.sent.fetch_add(1, Ordering::Relaxed);
    }

    fn wake_loop(&self) {
        *self.is_woken.lock().unwrap() = true;
        self.woken.notify_one();
    }

    /// One poll phase. A lost wake leaves it asleep, which loom reports as a deadlock.
    fn poll(&self, received: usize, has_timeout: bool) -> usize {
        let may_sleep = self.sleep_flag.set(|| self.sent.load(Ordering::Relaxed) == received);
        let mut is_woken = self.is_woken.lock().unwrap();
        while may_sleep && !has_timeout && !*is_woken {
            is_woken = self.woken.wait(is_woken).unwrap();
        }
        *is_woken = false;
        drop(is_woken);
        self.sleep_flag.clear();
        self.sent.load(Ordering::Relaxed)
    }
}

const SLOT: u32 = 7;

fn explore(test: impl Fn() + Send + Sync + 'static) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(3);
    model.check(test);
}

/// `senders` has each thread's number of messages. The first `timed_polls` polls end by themselves.
fn no_wake_is_lost(senders: &'static [usize], timed_polls: usize) {
    explore(move || {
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
#[ignore = "slow: loom has many orders to try"]
fn two_workers_that_finish_together() {
    no_wake_is_lost(&[1, 1], 0);
}

#[test]
fn a_sleep_that_a_timer_ends_as_the_bell_rings() {
    no_wake_is_lost(&[2], 1);
}

#[test]
#[ignore = "slow: loom has many orders to try"]
fn merged_wakes_take_one_message_at_a_time_and_a_poll_follows_each() {
    explore(|| {
        let mailbox = Arc::new(Mailbox::default());
        let results = [(); 2].map(|()| Arc::new(AtomicBool::new(false)));
        for result in results.clone() {
            let mailbox = mailbox.clone();
            loom::thread::spawn(move || {
                result.store(true, Ordering::Relaxed);
                mailbox.use_waker(0, Wake::OnBudget);
            });
        }
        let (mut received, mut is_done) = (0, false);
        while !is_done {
            let sent = mailbox.poll(received, false);
            assert!(sent - received <= 1, "one task has two messages on their way");
            if std::mem::replace(&mut received, sent) < sent {
                assert_eq!(mailbox.wakes.take(SLOT).wake, Wake::OnBudget);
                is_done = results.iter().all(|result| result.load(Ordering::Relaxed));
            }
        }
    });
}

/// The loop frees a finished task's slot when its count of wakers is zero, so that must be exact.
#[test]
fn the_count_of_wakers_is_zero_only_when_the_last_has_gone() {
    explore(|| {
        let (mailbox, is_last_going) =
            (Arc::new(Mailbox::default()), Arc::new(AtomicBool::new(false)));
        let (hand_over, handed_over) = loom::sync::mpsc::channel();
        let (theirs, going) = (mailbox.clone(), is_last_going.clone());
        // The thread has the only waker. It clones that, and gives the clone to the loop to drop.
        loom::thread::spawn(move || {
            theirs.use_waker(1, Wake::No);
            hand_over.send(()).unwrap();
            going.store(true, Ordering::Relaxed);
            theirs.use_waker(-1, Wake::OnBudget);
        });
        handed_over.recv().unwrap();
        let (mut wakers, mut received) = (mailbox.wakes.take_clones(SLOT), 0);
        while wakers != 0 {
            let sent = mailbox.poll(received, false);
            if std::mem::replace(&mut received, sent) < sent {
                wakers += mailbox.wakes.take(SLOT).clones;
            }
        }
        assert!(is_last_going.load(Ordering::Relaxed));
    });
}
