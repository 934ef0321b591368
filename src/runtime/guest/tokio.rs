//! A current-thread tokio runtime, to which the poll phase lends its sleep.
//!
//! The loop's poll set is itself a descriptor, which is readable when it has events. tokio watches
//! that beside its own sockets, so one sleep in tokio serves both. Each poll phase calls tokio's
//! `block_on`, which runs tokio's tasks and then parks. The future that it is given ends the call:
//!
//! - when the loop's poll set is readable or its next timer is due, though tokio is still busy;
//! - when tokio has given the loop work, such as by waking one of its tasks;
//! - on a loop with observers, after each of tokio's sleeps, so that a turn never has two.

use super::Guest;
use crate::phase::poll::Reactor;
use crate::scheduler::{Event, Nanos, Scheduler, Sweep};
use crate::sys::nested::ReadinessInTokio;
use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::io;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::time::{Sleep, sleep};

/// How long a drop waits for tokio's blocking jobs, such as the writes of a `tokio::fs::File`.
const BLOCKING_JOBS_GRACE: Duration = Duration::from_secs(1);

/// tokio counts as idle when it has slept through a millisecond this many times in a row. Once is
/// not enough, since a task can be woken at the very end of a sleep.
const QUIET_SLEEPS: usize = 2;

/// After this many sleeps the virtual clock moves on, though tokio is still busy.
const MAX_SLEEPS: usize = 100;

pub(in crate::runtime) struct TokioGuest {
    scheduler: Rc<Scheduler>,
    reactor: Rc<Reactor>,
    handle: Handle,
    /// `None` once the runtime has been dropped.
    open: RefCell<Option<Open>>,
    /// We are inside one of tokio's `block_on`s, which must not nest.
    is_inside: Cell<bool>,
    /// False inside another tokio runtime, where tokio forbids a shutdown to wait.
    may_block: Cell<bool>,
}

struct Open {
    poll_set: ReadinessInTokio,
    /// A timer of tokio's for the loop's next deadline. It is kept while that stays the same.
    timer: Option<(Nanos, Pin<Box<Sleep>>)>,
    runtime: Runtime,
}

/// What tokio's hooks need to know of the sleep under way. They must be `Send`, so cannot hold it.
struct Lent {
    scheduler: Rc<Scheduler>,
    waker: Waker,
    ends_after_park: bool,
    has_parked: bool,
}

thread_local! {
    static LENT: RefCell<Option<Lent>> = const { RefCell::new(None) };
}

fn before_park() {
    if let Some(scheduler) = LENT.with_borrow(|lent| Some(lent.as_ref()?.scheduler.clone())) {
        scheduler.set_sleeper(None);
        scheduler.report(|| Event::Sleeping);
        // A real wake from inside the sleep would cost a system call. This waker only shows, by being
        // gone afterwards, that one is due.
        scheduler.set_sleeper(Some(Waker::noop().clone()));
    }
}

fn after_unpark() {
    let woken = LENT.with_borrow_mut(|lent| {
        let lent = lent.as_mut()?;
        lent.has_parked = true;
        let has_work = lent.scheduler.set_sleeper(Some(lent.waker.clone())).is_none();
        if has_work || lent.ends_after_park {
            lent.waker.wake_by_ref();
        }
        Some(lent.scheduler.clone())
    });
    woken.inspect(|scheduler| scheduler.report(|| Event::Woke));
}

impl TokioGuest {
    pub fn start(scheduler: &Rc<Scheduler>, reactor: &Rc<Reactor>) -> io::Result<Rc<dyn Guest>> {
        let mut builder = Builder::new_current_thread();
        builder.enable_all().on_thread_park(before_park).on_thread_unpark(after_unpark);
        let runtime = builder.build()?;
        let (handle, _entered) = (runtime.handle().clone(), runtime.enter());
        let poll_set = match reactor.share_poll_set().and_then(ReadinessInTokio::new) {
            Ok(poll_set) => poll_set,
            Err(error) => {
                runtime.shutdown_background();
                return Err(error);
            }
        };
        Ok(Rc::new(TokioGuest {
            scheduler: scheduler.clone(),
            reactor: reactor.clone(),
            handle,
            open: RefCell::new(Some(Open { poll_set, timer: None, runtime })),
            is_inside: Cell::new(false),
            may_block: Cell::new(true),
        }))
    }

    /// Calls `block_on` once, as the head of this file describes. Returns whether tokio parked.
    fn lend(
        &self,
        runtime: &Runtime,
        poll_set: &ReadinessInTokio,
        mut timer: Option<Pin<&mut Sleep>>,
        ends_after_park: bool,
    ) -> bool {
        let _inside = Inside::new(&self.is_inside);
        let mut is_first_poll = true;
        runtime.block_on(poll_fn(|cx| {
            if !std::mem::take(&mut is_first_poll) {
                return Poll::Ready(());
            }
            let (scheduler, waker) = (self.scheduler.clone(), cx.waker().clone());
            scheduler.set_sleeper(Some(waker.clone()));
            LENT.set(Some(Lent { scheduler, waker, ends_after_park, has_parked: false }));
            let is_due = timer.as_mut().is_some_and(|timer| timer.as_mut().poll(cx).is_ready());
            if is_due || poll_set.poll_readable(cx).is_ready() {
                // There is no sleep, but tokio's tasks still get their turn.
                cx.waker().wake_by_ref();
            }
            Poll::Pending
        }));
        self.scheduler.set_sleeper(None);
        LENT.take().is_some_and(|lent| lent.has_parked)
    }

    /// Takes the loop's events. If tokio has seen none, that needs no system call.
    fn poll_reactor(&self, poll_set: &ReadinessInTokio) -> io::Result<()> {
        self.reactor.begin_round();
        poll_set.if_readable(|| {
            self.reactor.poll(Some(Duration::ZERO))?;
            Ok(self.reactor.may_have_more())
        })
    }
}

impl Guest for TokioGuest {
    fn check_thread(&self) -> io::Result<()> {
        if Handle::try_current().is_err() {
            return Ok(());
        }
        Err(io::Error::other(
            "a runtime with `.tokio()` cannot run inside another tokio runtime: remove \
             `#[tokio::main]` or `#[tokio::test]`, or start it with `std::thread::spawn`",
        ))
    }

    fn enter(&self, body: &mut dyn FnMut()) {
        // A runtime that is kept in a thread-local can outlive tokio's own.
        let outer = Handle::try_current();
        let can_enter = !outer.as_ref().is_err_and(|error| error.is_thread_local_destroyed());
        self.may_block.set(can_enter && outer.is_err());
        let _entered = can_enter.then(|| self.handle.enter());
        body();
    }

    /// `Handle::block_on` gives the poll a budget of tokio's operations, as a task of tokio's has.
    /// So a task whose channel or socket is always ready still has to yield.
    fn poll_task(&self, poll: &dyn Fn() -> bool) -> bool {
        if self.is_inside.get() {
            return poll();
        }
        let _inside = Inside::new(&self.is_inside);
        self.handle.block_on(async { poll() })
    }

    fn poll_now(&self) -> io::Result<()> {
        let Some(Open { runtime, poll_set, .. }) = &*self.open.borrow() else { return Ok(()) };
        let inside = Inside::new(&self.is_inside);
        // tokio runs a batch of its tasks and polls its own sockets before it resumes a yield.
        runtime.block_on(tokio::task::yield_now());
        drop(inside);
        self.poll_reactor(poll_set)
    }

    fn sleep(&self, deadline: Option<Nanos>) -> io::Result<()> {
        let Some(Open { runtime, poll_set, timer }) = &mut *self.open.borrow_mut() else {
            return Ok(());
        };
        timer.take_if(|(set_for, timer)| Some(*set_for) != deadline || timer.is_elapsed());
        if let (None, Some(deadline)) = (&timer, deadline) {
            *timer = Some((deadline, Box::pin(sleep(self.scheduler.clock().time_until(deadline)))));
        }
        let timer = timer.as_mut().map(|(_, timer)| timer.as_mut());
        self.lend(runtime, poll_set, timer, self.scheduler.is_observed());
        self.poll_reactor(poll_set)
    }

    fn run_until_idle(&self, has_work: &dyn Fn() -> bool) -> io::Result<()> {
        self.poll_now()?;
        let Some(Open { runtime, poll_set, .. }) = &*self.open.borrow() else { return Ok(()) };
        let mut quiet_sleeps = 0;
        for _ in 0..MAX_SLEEPS {
            if quiet_sleeps == QUIET_SLEEPS
                || has_work()
                || runtime.metrics().num_alive_tasks() == 0
            {
                break;
            }
            let mut timer = pin!(sleep(Duration::from_millis(1)));
            let was_quiet =
                self.lend(runtime, poll_set, Some(timer.as_mut()), true) && timer.is_elapsed();
            quiet_sleeps = if was_quiet { quiet_sleeps + 1 } else { 0 };
            self.poll_reactor(poll_set)?;
        }
        Ok(())
    }

    fn sweep(&self, sweep: &mut Sweep) {
        sweep.each(self.open.take(), |Open { poll_set, timer, runtime }| {
            drop((poll_set, timer));
            runtime.shutdown_timeout(if self.may_block.get() {
                BLOCKING_JOBS_GRACE
            } else {
                Duration::ZERO
            });
        });
    }
}

/// Marks the time inside a `block_on` of tokio's.
struct Inside<'a>(&'a Cell<bool>);

impl<'a> Inside<'a> {
    fn new(is_inside: &'a Cell<bool>) -> Self {
        is_inside.set(true);
        Inside(is_inside)
    }
}

impl Drop for Inside<'_> {
    fn drop(&mut self) {
        self.0.set(false);
    }
}

/// Runs a loop that may be inside a task of tokio's, such as `#[tokio::main]`.
///
/// tokio allows a task 128 operations for each poll, and then has its channels and locks say
/// "pending" until the task yields. The loop's whole run is one such poll, so it would hang.
pub(in crate::runtime) fn without_foreign_budget<R>(body: impl FnOnce() -> R) -> R {
    let unconstrained = pin!(tokio::task::coop::unconstrained(async { body() }));
    match unconstrained.poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(result) => result,
        Poll::Pending => unreachable!("the future awaits nothing"),
    }
}
