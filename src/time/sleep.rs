//! A timer as a future.

use super::clock::now;
use crate::containers::{Callback, Key};
use crate::error::opaque_debug;
use crate::messages::LoopId;
use crate::phase::timers::Timers;
use crate::promise::Promise;
use crate::scheduler::{CallSite, Lookup, Nanos, current};
use crate::task::waker;
use std::panic::Location;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

/// Waits for `duration`, by the rules of [`set_timeout`](crate::set_timeout).
///
/// It counts from this call or, if no loop is running, from its first poll.
///
/// ```
/// phaseloop::block_on(phaseloop::time::sleep(std::time::Duration::from_millis(5)))?;
/// # Ok::<(), phaseloop::Error>(())
/// ```
#[track_caller]
pub fn sleep(duration: Duration) -> Sleep {
    Sleep::new(Span::For(duration), Location::caller())
}

/// Waits until [`now`](super::now) has reached `deadline`. One in the past is a delay of zero.
#[track_caller]
pub fn sleep_until(deadline: Instant) -> Sleep {
    Sleep::new(Span::Until(deadline), Location::caller())
}

#[derive(Clone, Copy)]
pub(super) enum Span {
    For(Duration),
    Until(Instant),
}

#[derive(Clone, Copy)]
enum State {
    Unset,
    Set(LoopId, Key),
    Done,
}

/// The future of [`sleep`]. It keeps the loop alive until it fires or is dropped.
///
/// If another loop of the same thread polls it, it moves there with the time that it has left.
///
/// # Panics
/// When polled with no loop running, or off the thread of the loop that it was set on.
#[must_use = "dropping a sleep clears its timer"]
pub struct Sleep {
    state: State,
    span: Span,
    /// When its timer was set: the loop's origin, and its time since. Most sleeps never need the sum.
    started: Option<(Instant, Nanos)>,
    site: CallSite,
}

opaque_debug!(Sleep);

/// Stands in for a deadline that is beyond what an `Instant` can say.
const FAR_OFF: Duration = Duration::from_secs(100 * 365 * 86_400);

impl Sleep {
    /// When it is due, on the clock of [`now`](super::now).
    pub fn deadline(&self) -> Instant {
        match self.span {
            Span::For(duration) => {
                let at = |(origin, time)| origin + Duration::from_nanos(time);
                self.started.map_or_else(now, at) + duration.min(FAR_OFF)
            }
            Span::Until(deadline) => deadline,
        }
    }

    /// A promise that is fulfilled when it is due: Node's `timers/promises`.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// phaseloop::run(|| {
    ///     phaseloop::time::sleep(Duration::from_millis(5)).promise().then(|()| println!("later"));
    /// })?;
    /// # Ok::<(), phaseloop::Error>(())
    /// ```
    ///
    /// # Panics
    /// If no loop is running on this thread.
    #[track_caller]
    pub fn promise(mut self) -> Promise<()> {
        let (promise, resolver) = Promise::with_resolvers();
        let (timers, resolve) = (Timers::current(), move || resolver.resolve(()));
        match self.state {
            State::Done => resolve(),
            // The timer takes over, so that the promise is settled in its callback, as in Node.
            State::Set(loop_id, key) if loop_id == timers.scheduler().id() => {
                self.state = State::Done;
                if !timers.replace_callback(key, resolve) {
                    return Promise::resolve(());
                }
            }
            _ => {
                let left = self.deadline().saturating_duration_since(now());
                timers.set_timeout("sleep", self.site, left, resolve);
            }
        }
        promise
    }

    /// Gives it a new deadline, whether it has fired or not.
    ///
    /// ```
    /// use phaseloop::time;
    /// use std::time::Duration;
    ///
    /// phaseloop::block_on(async {
    ///     let mut idle = time::sleep(Duration::from_secs(3600));
    ///     idle.reset(time::now() + Duration::from_millis(5));
    ///     idle.await;
    /// })?;
    /// # Ok::<(), phaseloop::Error>(())
    /// ```
    ///
    /// # Panics
    /// If it is waiting on the loop of another thread.
    pub fn reset(&mut self, deadline: Instant) {
        self.span = Span::Until(deadline);
        match self.timer() {
            // The timer's callback moves with it, so that a task which waits is still woken.
            Some((timers, key)) => {
                let key = timers.reschedule(key, self.site, self.delay(&timers));
                self.state = State::Set(timers.scheduler().id(), key);
            }
            None => *self = Sleep::new(self.span, self.site),
        }
    }

    #[inline]
    pub(super) fn new(span: Span, site: CallSite) -> Self {
        let mut sleep = Sleep::unset(span, site);
        if let Some(timers) = Timers::try_current() {
            sleep.start(&timers, Callback::noop());
        }
        sleep
    }

    /// One that starts when it is first polled.
    pub(super) fn unset(span: Span, site: CallSite) -> Self {
        Sleep { state: State::Unset, span, started: None, site }
    }

    #[inline]
    fn start(&mut self, timers: &Timers, on_due: Callback) {
        let key = timers.set_sleep(self.site, self.delay(timers), on_due);
        (self.state, self.started) =
            (State::Set(timers.scheduler().id(), key), Some(timers.last_reading()));
    }

    fn delay(&self, timers: &Timers) -> Duration {
        match self.span {
            Span::For(duration) => duration,
            Span::Until(deadline) => {
                deadline.saturating_duration_since(timers.scheduler().clock().instant())
            }
        }
    }

    /// Its loop and its timer there, unless it has none or that loop is gone.
    #[inline]
    fn timer(&self) -> Option<(Rc<Timers>, Key)> {
        let State::Set(loop_id, key) = self.state else { return None };
        Some((Timers::owner(loop_id, "sleep")?, key))
    }

    /// Its own loop is parked, so its timer there would never fire.
    #[cold]
    fn move_from(&mut self, parked: &Timers, key: Key) {
        parked.clear(key);
        let left = self.deadline().saturating_duration_since(parked.scheduler().clock().instant());
        *self = Sleep::new(Span::For(left), self.site);
    }
}

impl Future for Sleep {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        if let State::Done = self.state {
            return Poll::Ready(());
        }
        let waker = waker::keep(cx.waker());
        let Some((timers, key)) = self.timer() else {
            // It has no timer yet, or its loop is gone, so it starts on this one.
            self.start(&Timers::current(), Callback::new(|| waker.wake()));
            return Poll::Pending;
        };
        if !timers.replace_callback(key, || waker.wake()) {
            self.state = State::Done;
            return Poll::Ready(());
        }
        if current::is_another_running(timers.scheduler().id()) {
            self.move_from(&timers, key);
            return self.poll(cx);
        }
        Poll::Pending
    }
}

impl Drop for Sleep {
    #[inline]
    fn drop(&mut self) {
        if let State::Set(loop_id, key) = self.state {
            Timers::run_on(loop_id, move |timers| timers.clear(key));
        }
    }
}
