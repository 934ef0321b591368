//! A time limit on a future.

use super::{Sleep, sleep};
use crate::error::opaque_debug;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;
use std::{fmt, io};

/// Awaits `future` for at most `limit`. A future that is ready wins, even at the limit.
///
/// ```
/// use phaseloop::time::timeout;
/// use std::time::Duration;
///
/// let never = std::future::pending::<()>();
/// assert!(phaseloop::block_on(timeout(Duration::from_millis(5), never))?.is_err());
/// # Ok::<(), phaseloop::Error>(())
/// ```
#[track_caller]
pub fn timeout<F: IntoFuture>(limit: Duration, future: F) -> Timeout<F::IntoFuture> {
    Timeout { future: future.into_future(), limit: Some(sleep(limit)) }
}

pin_project_lite::pin_project! {
    /// The future of [`timeout`].
    #[must_use = "a future does nothing until it is awaited"]
    pub struct Timeout<F> {
        #[pin]
        future: F,
        // Dropped as soon as the future is ready, so that it stops keeping the loop alive.
        limit: Option<Sleep>,
    }
}

opaque_debug!(Timeout<F>);

impl<F: Future> Future for Timeout<F> {
    type Output = Result<F::Output, Elapsed>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        if let Poll::Ready(output) = this.future.poll(cx) {
            *this.limit = None;
            return Poll::Ready(Ok(output));
        }
        let limit = this.limit.as_mut().map_or(Poll::Pending, |limit| Pin::new(limit).poll(cx));
        limit.map(|()| Err(Elapsed(())))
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
