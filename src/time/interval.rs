//! A steady beat to await.

use super::clock::now;
use super::sleep::{Sleep, Span};
use crate::error::opaque_debug;
use crate::scheduler::{CallSite, current, nanos, whole_millis};
use crate::task::YieldNow;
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
/// one tick at once, and the next at the next point of the grid. A caller that is late every time
/// cannot hold up the loop: a second tick in one turn waits for the check phase.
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
    Interval {
        period,
        due: now().checked_add(period),
        sleep: None,
        turn_of_last_tick: None,
        yielding: None,
        site: Location::caller(),
    }
}

/// The endless stream of [`interval`]. It sets a timer only when it is awaited.
#[must_use = "an interval does nothing until it is awaited"]
pub struct Interval {
    period: Duration,
    /// `None` if it lies beyond what an `Instant` can say.
    due: Option<Instant>,
    sleep: Option<Sleep>,
    turn_of_last_tick: Option<u64>,
    yielding: Option<YieldNow>,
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
                // A tick that has waited for its timer has let the loop turn already.
                let turn = current::try_get().map(|scheduler| scheduler.turns());
                if turn.is_some() && turn == self.turn_of_last_tick && self.sleep.is_none() {
                    let site = self.site;
                    let yielding = self.yielding.get_or_insert_with(|| YieldNow::new(site));
                    ready!(Pin::new(yielding).poll(cx));
                }
                (self.turn_of_last_tick, self.yielding) = (turn, None);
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
