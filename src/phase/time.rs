//! Time on the loop's clock, as a plain number.

use std::time::Duration;

/// Nanoseconds since the loop was made. All arithmetic on it saturates.
pub(crate) type Nanos = u64;
pub(crate) const NEVER: Nanos = Nanos::MAX;
pub(crate) const MILLISECOND: Nanos = 1_000_000;

#[inline]
pub(crate) fn nanos(duration: Duration) -> Nanos {
    duration.as_secs().saturating_mul(1_000_000_000).saturating_add(duration.subsec_nanos().into())
}

/// Rounds up, so that a timer is never early.
#[inline]
pub(crate) fn whole_millis(duration: Duration) -> u64 {
    let fraction = duration.subsec_nanos().div_ceil(1_000_000);
    duration.as_secs().saturating_mul(1000).saturating_add(fraction.into())
}
