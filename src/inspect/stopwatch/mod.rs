//! Splitting each phase's time into the program's code and the loop's overhead.

// A file imports only from those above it.
mod lap;

mod ledger;
mod timings;

mod calibration;
mod comparison;
mod file;

pub use comparison::{Change, Comparison};
pub use lap::Figure;
pub use timings::{PhaseTimings, Timings};

use crate::Error;
use crate::observe::{Event, Now, Observer};
use ledger::SharedLedger;
use std::fmt;

/// Times every callback, to tell the program's code from the loop's own overhead in each phase. Its
/// clones share the figures. It serves one loop at a time.
///
/// ```
/// use phaseloop::inspect::Stopwatch;
/// use phaseloop::{Phase, Runtime, set_immediate};
///
/// let stopwatch = Stopwatch::new()?;
/// let mut runtime = Runtime::builder().observer(stopwatch.clone()).build()?;
/// for _ in 0..10 {
///     runtime.run(|| drop(set_immediate(|| ())))?;
///     stopwatch.lap();
/// }
/// assert_eq!(stopwatch.timings().phase(Phase::Check).callbacks, 1);
/// println!("{}", stopwatch.timings());
/// # Ok::<(), phaseloop::Error>(())
/// ```
///
/// It reads the clock twice for each callback, where [`Metrics`](super::Metrics) does so once for
/// each busy phase. Only its own cost is subtracted, so give the loop no other observer.
#[derive(Clone)]
pub struct Stopwatch(SharedLedger);

impl Stopwatch {
    /// Measures what a stopwatch costs on this machine, which takes a few milliseconds.
    ///
    /// # Errors
    /// If the thread and the loops for that measurement cannot be made.
    pub fn new() -> Result<Self, Error> {
        Ok(Stopwatch(SharedLedger::new(calibration::measure_costs()?)))
    }

    /// Ends a lap and begins the next. Give each lap the same work, such as one run or a thousand
    /// requests: how much the laps differ is how a [`Comparison`] knows the noise.
    pub fn lap(&self) {
        self.0.ledger().end_lap();
    }

    /// The laps that have ended. If none has, all that has run so far counts as one.
    pub fn timings(&self) -> Timings {
        let ledger = self.0.ledger();
        Timings::new(ledger.laps(), ledger.clock(), ledger.cost_per_callback())
    }
}

impl fmt::Debug for Stopwatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Stopwatch").field(&self.timings()).finish()
    }
}

impl Observer for Stopwatch {
    fn observe(&self, event: Event, now: Now<'_>) {
        self.0.observe(event, now);
    }
}
