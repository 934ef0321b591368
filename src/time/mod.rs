//! The loop's clock, and timers to await.

mod clock;
mod frozen;
mod interval;
mod sleep;
mod timeout;

pub use clock::{busy, elapsed, now};
pub use frozen::frozen;
pub use interval::{Interval, interval};
pub use sleep::{Sleep, sleep, sleep_until};
pub use timeout::{Elapsed, Timeout, timeout};
