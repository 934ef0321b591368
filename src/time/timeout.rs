//! A time limit on a future.

use super::sleep::{Sleep, Span};
use crate::error::opaque_debug;
use crate::messages::LoopId;
use crate::phase::poll::turns_to_catch_up;
use crate::scheduler::{CallSite, MILLISECOND, Nanos, current};
use crate::task::YieldNow;
use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use std::{fmt, io};

/// Awaits `future` for at most `limit`, which counts from this call. A future that is ready wins, even at the limit.
///
/// If the loop was busy when the limit passed, the events and pool results that came meanwhile are
/// delivered first. So a peer that answered in time is not blamed for the loop's delay.
///
/// ```
/// use phaseloop::time::timeout;
/// use std::time::Duration;
///
/// let never = std::future::pending::<()>();
/// assert!(phaseloop::block_on(timeout(Duration::from_millis(5), never))?.is_err());
/// # Ok::<(), phaseloop::Error>(())
/// ```
#[inline]
#[track_caller]
pub fn timeout<F: IntoFuture>(limit: Duration, future: F) -> Timeout<F::IntoFuture> {
    let start = current::try_get().map(|scheduler| (scheduler.id(), scheduler.clock().now()));
    Timeout {
        future: future.into_future(),
        limit: Limit::Unset(limit, start),
        site: Location::caller(),
    }
}

pin_project_lite::pin_project! {
    /// The future of [`timeout`].
    #[must_use = "a future does nothing until it is awaited"]
    pub struct Timeout<F> {
        #[pin]
        future: F,
        limit: Limit,
        site: CallSite,
    }
}

opaque_debug!(Timeout<F>);

enum Limit {
    /// No timer is set until the future has been pending, since most are ready at once. This has the
    /// limit, and the time of the call on the clock of the loop that was running.
    Unset(Duration, Option<(LoopId, Nanos)>),
    Waiting(Sleep),
    /// The time is up, but the loop is behind with its events, and gets so many turns to catch up.
    Grace(usize, YieldNow),
    Passed,
    /// The future was ready. The sleep has been dropped, so that it keeps the loop alive no longer.
    Met,
}

impl Limit {
    fn poll(&mut self, cx: &mut Context<'_>, site: CallSite) -> Poll<()> {
        loop {
            let turns = match self {
                &mut Limit::Unset(limit, start) => {
                    *self = Limit::set(limit, start, site);
                    continue;
                }
                Limit::Waiting(sleep) => {
                    ready!(Pin::new(sleep).poll(cx));
                    turns_to_catch_up()
                }
                Limit::Grace(turns, yielding) => {
                    ready!(Pin::new(yielding).poll(cx));
                    *turns - 1
                }
                Limit::Passed => return Poll::Ready(()),
                Limit::Met => return Poll::Pending,
            };
            *self =
                if turns == 0 { Limit::Passed } else { Limit::Grace(turns, YieldNow::new(site)) };
        }
    }

    fn set(limit: Duration, start: Option<(LoopId, Nanos)>, site: CallSite) -> Self {
        let since = |(loop_id, start)| Some(current::find(loop_id)?.clock().now() - start);
        // Whole milliseconds, so that equal limits have equal delays, and share one list of timers.
        let left = match start.and_then(since).unwrap_or(0) / MILLISECOND {
            0 => Some(limit),
            spent => limit.checked_sub(Duration::from_millis(spent)).filter(|it| !it.is_zero()),
        };
        if let Some(left) = left {
            return Limit::Waiting(Sleep::unset(Span::For(left), site));
        }
        let turns = turns_to_catch_up();
        Limit::Grace(turns.max(1), YieldNow::new(site))
    }
}

impl<F: Future> Future for Timeout<F> {
    type Output = Result<F::Output, Elapsed>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        if let Poll::Ready(output) = this.future.poll(cx) {
            *this.limit = Limit::Met;
            return Poll::Ready(Ok(output));
        }
        this.limit.poll(cx, this.site).map(|()| Err(Elapsed(())))
    }
}

/// A [`timeout`] ran out. As an `io::Error`, its kind is `TimedOut`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Elapsed(());

impl fmt::Display for Elapsed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the time limit has passed")
    }
}

impl std::error::Error for Elapsed {}

impl From<Elapsed> for io::Error {
    fn from(elapsed: Elapsed) -> Self {
        io::Error::new(io::ErrorKind::TimedOut, elapsed)
    }
}
