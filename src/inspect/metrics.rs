//! Counting and timing what a loop does.

use super::meter::Meter;
use super::register::Register;
use super::snapshot::Snapshot;
use crate::observe::{Event, Kind, Now, Observer};
use std::cell::RefCell;
use std::fmt;
use std::rc::Rc;
use std::time::Duration;

/// Counts turns, callbacks and time per phase, and keeps histograms of delays. Its clones share
/// the counts.
///
/// ```
/// use phaseloop::inspect::Metrics;
/// use phaseloop::{Phase, Runtime, set_immediate};
///
/// let metrics = Metrics::new();
/// Runtime::builder().observer(metrics.clone()).build()?.run(|| drop(set_immediate(|| ())))?;
/// assert_eq!(metrics.snapshot().phase(Phase::Check).callbacks, 1);
/// println!("{}", metrics.snapshot());
/// # Ok::<(), phaseloop::Error>(())
/// ```
#[derive(Clone)]
pub struct Metrics(Rc<RefCell<Watch>>);

struct Watch {
    meter: Meter,
    /// Only the timers and the pool jobs, which are all that the meter looks up.
    register: Register,
}

impl Metrics {
    /// Metrics with every count at zero.
    pub fn new() -> Self {
        Metrics(Rc::new(RefCell::new(Watch { meter: Meter::new(), register: Register::default() })))
    }

    /// The counts so far. The time of a phase that is under way is added when it ends.
    pub fn snapshot(&self) -> Snapshot {
        self.0.borrow().meter.snapshot()
    }

    /// Starts the counts again, so that the next snapshot covers only the time from now.
    pub fn reset(&self) {
        self.0.borrow_mut().meter.reset();
    }
}

impl Default for Metrics {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Metrics").field(&self.snapshot()).finish()
    }
}

impl Observer for Metrics {
    fn observe(&self, event: Event, now: Now<'_>) {
        let Watch { meter, register } = &mut *self.0.borrow_mut();
        meter.count(&event, register, now, || now.elapsed());
        if let Event::Created { work, .. }
        | Event::Armed { work, .. }
        | Event::JobBegan { work, .. }
        | Event::Released(work) = event
            && matches!(work.kind(), Kind::Timer | Kind::Job)
        {
            register.apply(event, Duration::default);
        }
    }
}
