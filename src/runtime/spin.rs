//! Looking for a pool job's result a little longer before going to sleep.
//!
//! Most file calls are done sooner than a sleeping core wakes, so the loop spins briefly for them. It
//! yields as it does, because the worker may need this very core. But on a busy machine a yield gives
//! the core to a stranger for milliseconds, so a loop that finds this out does without for a while.

use std::cell::Cell;
use std::time::{Duration, Instant};

const SPIN: Duration = Duration::from_micros(50);

/// A spin that took this long was not among friends.
const CROWDED: Duration = Duration::from_millis(1);

/// How many times as long as that spin to do without, which caps the loss at a twentieth.
const ABSTAIN: u32 = 20;

#[derive(Default)]
pub(super) struct Spinner {
    abstains_until: Cell<Option<Instant>>,
}

impl Spinner {
    /// Returns whether `is_ready` came true in time.
    pub fn spin(&self, mut is_ready: impl FnMut() -> bool) -> bool {
        let began = Instant::now();
        if self.abstains_until.get().is_some_and(|until| began < until) {
            return false;
        }
        loop {
            std::thread::yield_now();
            let spent = began.elapsed();
            if spent > CROWDED {
                self.abstains_until.set(Some(began + spent.min(50 * CROWDED) * ABSTAIN));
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
