//! The clock behind `Instant`, as a plain number.

use std::sync::LazyLock;
use std::time::Instant;

#[inline]
pub(crate) fn monotonic_nanos() -> u64 {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    ORIGIN.elapsed().as_nanos() as u64
}
