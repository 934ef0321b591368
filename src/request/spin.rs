//! Waiting a moment for a pool job's result, before the loop goes to sleep.
//!
//! Most file calls are done sooner than a sleeping core wakes, so the loop spins briefly for them. It
//! yields as it does, because the worker may need this very core. But on a busy machine a yield gives
//! the core to another process for milliseconds. A loop that sees this stops spinning for a while.

use std::cell::Cell;
use std::time::{Duration, Instant};

const SPIN: Duration = Duration::from_micros(50);

/// A spin this long means that another process had the core.
const CROWDED: Duration = Duration::from_millis(1);

/// After such a spin, spinning stops for this many times its length. So at most a twentieth of
/// the loop's time is lost to other processes.
const BACK_OFF: u32 = 20;

#[derive(Default)]
pub(super) struct Spinner {
    backs_off_until: Cell<Option<Instant>>,
}

impl Spinner {
    /// Returns whether `is_ready` came true in time.
    pub fn spin(&self, mut is_ready: impl FnMut() -> bool) -> bool {
        let began = Instant::now();
        if self.backs_off_until.get().is_some_and(|until| began < until) {
            return false;
        }
        loop {
            std::thread::yield_now();
            let spent = began.elapsed();
            if spent > CROWDED {
                self.backs_off_until.set(Some(began + spent.min(50 * CROWDED) * BACK_OFF));
            }
            if is_ready() {
                return true;
            }
            if spent > SPIN {
                return false;
            }
        }
    }
}
