//! The clock behind `Instant`, as a plain number of nanoseconds.

/// Every timer reads the clock, and `Instant`'s own arithmetic would add a quarter to the cost.
#[inline]
#[cfg(target_os = "linux")]
pub(crate) fn monotonic_nanos() -> u64 {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::Monotonic);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn monotonic_nanos() -> u64 {
    use std::{sync::LazyLock, time::Instant};
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    ORIGIN.elapsed().as_nanos() as u64
}
