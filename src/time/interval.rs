//! A steady beat to await.

use super::sleep::Span;
use super::{Sleep, now};
use crate::error::opaque_debug;
use crate::runtime::CallSite;
use crate::runtime::{nanos, whole_millis};
use futures_core::Stream;
use std::future::poll_fn;
use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

/// Ticks every `period`, the first time one period from now. The period rounds up to whole
/// milliseconds, and to at least one.
///
/// Ticks lie on a fixed grid, so they do not drift. **Missed ticks are skipped**: a late caller gets
/// one tick at once, and the next at the next point of the grid.
///
/// ```
/// phaseloop::block_on(async {
///     let mut beat = phaseloop::time::interval(std::time::Duration::from_millis(2));
///     for _ in 0..3 {
///         beat.tick().await;
///     }
/// })?;
/// # Ok::<(), phaseloop::Error>(())
/// ```
#[track_caller]
pub fn interval(period: Duration) -> Interval {
    let period = Duration::from_millis(whole_millis(period).max(1));
    Interval { period, due: now().checked_add(period), sleep: None, site: Location::caller() }
}

/// The endless stream of [`interval`]. It sets a timer only when it is awaited.
#[must_use = "an interval does nothing until it is awaited"]
pub struct Interval {
    period: Duration,
    /// `None` if it lies beyond what an `Instant` can say.
    due: Option<Instant>,
    sleep: Option<Sleep>,
    site: CallSite,
}

opaque_debug!(Interval);

impl Interval {
    /// Waits for the next tick, and returns when it was due. Cancelling this loses no tick.
    pub async fn tick(&mut self) -> Instant {
        poll_fn(|cx| self.poll_tick(cx)).await
    }

    fn poll_tick(&mut self, cx: &mut Context<'_>) -> Poll<Instant> {
        loop {
            let now = now();
            if let Some(due) = self.due.filter(|&due| due <= now) {
                let past_grid = Duration::from_nanos(nanos(now - due) % nanos(self.period));
                (self.due, self.sleep) = (now.checked_add(self.period - past_grid), None);
                return Poll::Ready(due);
            }
            let span = self.due.map_or(Span::For(Duration::MAX), Span::Until);
            ready!(
                Pin::new(self.sleep.get_or_insert_with(|| Sleep::new(span, self.site))).poll(cx)
            );
            self.sleep = None;
        }
    }
}

impl Stream for Interval {
    type Item = Instant;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Instant>> {
        self.poll_tick(cx).map(Some)
    }
}
