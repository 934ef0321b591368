//! The clock behind `Instant`, as a plain number: every timer reads it, and `Instant`'s own
//! arithmetic costs a quarter as much again.

#[cfg(target_vendor = "apple")]
const CLOCK_OF_INSTANT: libc::clockid_t = libc::CLOCK_UPTIME_RAW;
#[cfg(not(target_vendor = "apple"))]
const CLOCK_OF_INSTANT: libc::clockid_t = libc::CLOCK_MONOTONIC;

#[inline]
pub(crate) fn monotonic_nanos() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to one `timespec`. The clock exists, so the call cannot fail.
    unsafe { libc::clock_gettime(CLOCK_OF_INSTANT, &raw mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
