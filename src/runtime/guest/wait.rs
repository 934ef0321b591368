//! The poll phase under tokio: the loop's task waits, and tokio runs its own tasks or sleeps.
//!
//! The loop's poll set is itself a descriptor, which is readable when it has events. tokio watches
//! it beside its own sockets, so one sleep serves both. Three things wake the loop's task:
//!
//! - The poll set, for our descriptors and for messages from other threads.
//! - An alarm, which is a timer of the system's, for our timers. It is no timer of tokio's, because a program may pause those.
//! - `Scheduler::wake`, when tokio's tasks or its driver have given the loop work.

use super::until::Until;
use crate::phase::poll::Reactor;
use crate::scheduler::{Event, Nanos, Scheduler};
use crate::sys::alarm::Alarm;
use crate::sys::nested::ReadinessInTokio;
use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::io;
use std::mem::{ManuallyDrop, take};
use std::pin::pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;
use tokio::runtime::{Handle, RuntimeMetrics};
use tokio::task::yield_now;

/// How many other tasks tokio polls each time that the loop's task yields.
pub(super) const BATCH: usize = 60;

/// When one of our timeouts expires, a result that is ready may first cross a chain of this many tasks.
const CATCH_UP_ROUNDS: usize = 8;

/// How often one poll phase lets tokio's tasks go first. The limit prevents a livelock.
const MAX_REQUEUES: usize = 3;

pub(super) struct Waiter {
    reactor: Rc<Reactor>,
    metrics: RuntimeMetrics,
    poll_set: ReadinessInTokio,
    alarm: Alarm,
    /// When the alarm expires, or earlier. It is moved only to an earlier time, which saves system calls.
    alarm_due: Cell<Option<Nanos>>,
    /// Whether the run has become a task. Its script is polled by `block_on` itself.
    is_task: Cell<bool>,
    /// The wait that is under way.
    until: Cell<Until>,
    is_parked: Cell<bool>,
}

thread_local! {
    /// tokio's hooks must be `Send`, so they find the waiter here.
    static WAITER: RefCell<ManuallyDrop<Option<Rc<Waiter>>>> =
        const { RefCell::new(ManuallyDrop::new(None)) };
}

/// Ends a run when it is dropped.
pub(super) struct Running(());

impl Drop for Running {
    fn drop(&mut self) {
        WAITER.with_borrow_mut(|waiter| **waiter = None);
    }
}

impl Waiter {
    pub fn new(reactor: &Rc<Reactor>, tokio: &Handle) -> io::Result<Rc<Self>> {
        let _entered = tokio.enter();
        Ok(Rc::new(Waiter {
            reactor: reactor.clone(),
            metrics: tokio.metrics(),
            poll_set: ReadinessInTokio::new(reactor.share_poll_set()?)?,
            alarm: Alarm::new()?,
            alarm_due: Cell::new(None),
            is_task: Cell::new(false),
            until: Cell::new(Until::Polled),
            is_parked: Cell::new(false),
        }))
    }

    pub fn begin_run(self: &Rc<Self>) -> Running {
        self.is_task.set(false);
        WAITER.with_borrow_mut(|waiter| **waiter = Some(self.clone()));
        Running(())
    }

    pub fn note_is_task(&self) {
        self.is_task.set(true);
    }

    /// Gives tokio the thread, and then takes the loop's events.
    pub async fn wait(&self, until: Until) -> io::Result<()> {
        self.scheduler().report(|| Event::TokioBegan);
        let has_new_work = !self.is_task.get() && self.become_task().await;
        if has_new_work || until == Until::Polled || !self.sleep(until).await? {
            yield_now().await;
        }
        self.run_overdue_tasks().await;
        self.scheduler().report(|| Event::TokioEnded);

        self.reactor.begin_round();
        self.poll_set.if_readable(|| {
            self.reactor.poll(Some(Duration::ZERO))?;
            Ok(self.reactor.may_have_more())
        })
    }

    /// Waits until the run is a task. Returns whether the tasks before it have given the loop work.
    async fn become_task(&self) -> bool {
        self.scheduler().set_sleeper(Some(Waker::noop().clone()));
        poll_fn(|_| if self.is_task.get() { Poll::Ready(()) } else { Poll::Pending }).await;
        self.scheduler().set_sleeper(None).is_none()
    }

    /// Returns false if it has not waited at all, because there was a reason to wake already.
    async fn sleep(&self, until: Until) -> io::Result<bool> {
        let clock = self.scheduler().clock();
        if let Until::Deadline(Some(due)) = until
            && self.alarm_due.get().is_none_or(|set_for| due < set_for)
        {
            self.alarm.set(clock.time_until(due))?;
            self.alarm_due.set(Some(due));
        }
        if let Until::MovedWithin(limit) = until {
            self.alarm.set(limit)?;
            self.alarm_due.set(Some(clock.now()));
        }
        // tokio moves its paused clock to its next timer, so our deadline has to be one of those.
        let mut stop = pin!(match until {
            Until::Moved(Some(due)) =>
                Some(tokio::time::sleep_until((clock.origin() + Duration::from_nanos(due)).into())),
            _ => None,
        });
        let mut has_waited = false;
        self.until.set(until);
        poll_fn(|cx| {
            let was_woken = has_waited && self.scheduler().set_sleeper(None).is_none();
            if was_woken
                || self.poll_set.poll_readable(cx).is_ready()
                || until != Until::Idle && self.has_alarm_expired(cx)
                || stop.as_mut().as_pin_mut().is_some_and(|stop| stop.poll(cx).is_ready())
            {
                return Poll::Ready(());
            }
            has_waited = true;
            self.scheduler().set_sleeper(Some(cx.waker().clone()));
            Poll::Pending
        })
        .await;
        self.until.set(Until::Polled);
        Ok(has_waited)
    }

    fn has_alarm_expired(&self, cx: &mut Context<'_>) -> bool {
        let has_expired = self.alarm_due.get().is_some() && self.alarm.poll_expired(cx).is_ready();
        if has_expired {
            self.alarm_due.set(None);
        }
        has_expired
    }

    /// Runs those of tokio's tasks that are behind the loop's in its queue, but should not be.
    async fn run_overdue_tasks(&self) {
        let catches_up = self.reactor.take_catch_up_request();
        // The loop's own task is one of them.
        if self.metrics.num_alive_tasks() <= 1 {
            return;
        }
        if catches_up {
            // The wait itself was the first round.
            for _ in 1..CATCH_UP_ROUNDS {
                yield_now().await;
            }
        }
        // The tasks that other threads have woken wait in a second queue.
        for _ in 0..self.metrics.global_queue_depth().div_ceil(BATCH) {
            yield_now().await;
        }
        // After a busy spell, tokio wakes the tasks whose sockets are ready, and then those whose
        // timeouts have expired. If it has woken one of ours, let the others deliver their results first.
        let mut was_woken = self.scheduler().needs_drain();
        for _ in 0..MAX_REQUEUES {
            if !was_woken {
                break;
            }
            self.scheduler().set_sleeper(Some(Waker::noop().clone()));
            go_to_back_of_queue().await;
            was_woken = self.scheduler().set_sleeper(None).is_none();
        }
    }

    fn scheduler(&self) -> &Scheduler {
        self.reactor.scheduler()
    }
}

/// Unlike `yield_now`, this does not make tokio poll its sockets.
async fn go_to_back_of_queue() {
    let mut is_first_poll = true;
    poll_fn(|cx| {
        if !take(&mut is_first_poll) {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

/// tokio calls this when it has no task to run. A wake from here keeps it from sleeping.
pub(super) fn before_park() {
    let Some(waiter) = WAITER.with_borrow(|waiter| Option::clone(waiter)) else { return };
    let scheduler = waiter.scheduler();
    match waiter.until.get() {
        Until::Polled => return,
        Until::Idle => return scheduler.wake(),
        Until::Deadline(_) => {}
        // What our sockets have sent may still be in flight, so poll again before the clock jumps.
        _ if waiter.reactor.was_used() => return scheduler.wake(),
        Until::Moved(_) | Until::MovedWithin(_) => {}
    }
    waiter.is_parked.set(true);
    scheduler.report(|| Event::Sleeping);
}

pub(super) fn after_unpark() {
    let Some(waiter) = WAITER.with_borrow(|waiter| Option::clone(waiter)) else { return };
    if !waiter.is_parked.take() {
        return;
    }
    let scheduler = waiter.scheduler();
    scheduler.report(|| Event::Woke);
    // The virtual clock must not jump again until the loop has seen what the woken tasks do. And
    // observers expect a turn to have one sleep at most.
    if scheduler.clock().is_virtual() || scheduler.is_observed() {
        scheduler.wake();
    }
}
