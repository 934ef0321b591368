//! A timer as a future.

use crate::containers::Key;
use crate::error::opaque_debug;
use crate::runtime::CallSite;
use crate::runtime::LoopId;
use crate::runtime::{Core, current, waker};
use std::panic::Location;
use std::pin::Pin;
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

enum State {
    Unset,
    Set(LoopId, Key),
    Done,
}

/// The future of [`sleep`]. It keeps the loop alive until it fires or is dropped.
///
/// # Panics
/// When polled with no loop running, or off the thread of the loop that it was set on.
#[must_use = "dropping a sleep clears its timer"]
pub struct Sleep {
    state: State,
    span: Span,
    site: CallSite,
}

opaque_debug!(Sleep);

impl Sleep {
    pub(super) fn new(span: Span, site: CallSite) -> Self {
        let mut sleep = Sleep { state: State::Unset, span, site };
        if let Some(core) = current::try_get() {
            sleep.start(&core);
        }
        sleep
    }

    fn start(&mut self, core: &Core) {
        let delay = match self.span {
            Span::For(duration) => duration,
            Span::Until(deadline) => {
                deadline.saturating_duration_since(core.scheduler.clock.instant())
            }
        };
        let key = core.timers.set_timeout("sleep", self.site, delay, || ());
        self.state = State::Set(core.id, key);
    }
}

impl Future for Sleep {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let set = match self.state {
            State::Done => return Poll::Ready(()),
            State::Set(loop_id, key) => current::owner(loop_id, "sleep").map(|core| (core, key)),
            State::Unset => None,
        };
        // Made outside a loop, or its loop is gone: it starts on this one.
        let Some((core, key)) = set else {
            self.start(&current::get());
            return self.poll(cx);
        };
        let waker = waker::keep(cx.waker());
        if core.timers.replace_callback(key, || waker.wake()) {
            return Poll::Pending;
        }
        self.state = State::Done;
        Poll::Ready(())
    }
}

impl Drop for Sleep {
    fn drop(&mut self) {
        if let State::Set(loop_id, key) = self.state {
            current::run_on(loop_id, move |core| core.timers.clear(key));
        }
    }
}
