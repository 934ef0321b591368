//! A histogram of durations.

use hdrhistogram::Histogram;
use std::fmt;
use std::time::Duration;

/// An hour, in nanoseconds. Anything longer counts as this.
const LONGEST: u64 = 3_600_000_000_000;

/// A histogram of durations up to an hour, exact to 1%. While it is empty, every answer is zero.
#[derive(Clone)]
pub struct Distribution {
    histogram: Histogram<u64>,
    /// Exact, unlike the histogram.
    sum: Duration,
}

impl Distribution {
    pub(super) fn new() -> Self {
        let histogram = Histogram::new_with_max(LONGEST, 2).expect("the bounds are valid");
        Distribution { histogram, sum: Duration::ZERO }
    }

    pub(super) fn record(&mut self, duration: Duration) {
        self.histogram.saturating_record(u64::try_from(duration.as_nanos()).unwrap_or(LONGEST));
        self.sum = self.sum.saturating_add(duration);
    }

    /// How many durations it holds.
    pub fn count(&self) -> u64 {
        self.histogram.len()
    }

    /// The duration that this share of them, from 0 to 100, does not exceed.
    pub fn percentile(&self, percent: f64) -> Duration {
        Duration::from_nanos(self.histogram.value_at_percentile(percent))
    }

    /// Their mean.
    pub fn mean(&self) -> Duration {
        Duration::from_nanos(self.histogram.mean() as u64)
    }

    /// The longest.
    pub fn max(&self) -> Duration {
        Duration::from_nanos(self.histogram.max())
    }
}

/// What a Prometheus histogram is made of.
#[cfg(feature = "http")]
impl Distribution {
    pub(super) fn sum(&self) -> Duration {
        self.sum
    }

    pub(super) fn count_up_to(&self, bound: Duration) -> u64 {
        self.histogram.count_between(0, u64::try_from(bound.as_nanos()).unwrap_or(LONGEST))
    }
}

impl fmt::Debug for Distribution {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Distribution")
            .field("count", &self.count())
            .field("max", &self.max())
            .finish_non_exhaustive()
    }
}
