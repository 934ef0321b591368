//! Reading and moving the loop's clock.

use crate::scheduler::{current, nanos};
use std::time::{Duration, Instant};

/// The time on the loop's clock since its runtime was built.
///
/// # Panics
/// If no loop is running on this thread.
#[track_caller]
pub fn elapsed() -> Duration {
    current::get().clock().elapsed()
}

/// `Instant::now()`, except that it follows the current loop's clock if that is virtual.
pub fn now() -> Instant {
    current::try_get().map_or_else(Instant::now, |scheduler| scheduler.clock().instant())
}

/// Stands for synchronous work: it spins for `duration`, or advances the virtual clock.
///
/// ```
/// use phaseloop::{Clock, Runtime, time};
/// use std::time::Duration;
///
/// Runtime::builder().clock(Clock::Virtual).build()?.run(|| {
///     time::busy(Duration::from_secs(60));
///     assert_eq!(time::elapsed(), Duration::from_secs(60));
/// })?;
/// # Ok::<(), phaseloop::Error>(())
/// ```
///
/// # Panics
/// If no loop is running on this thread.
#[track_caller]
pub fn busy(duration: Duration) {
    current::get().clock().spend(nanos(duration));
}
