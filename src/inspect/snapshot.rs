//! The metrics at one moment, and their table.

use super::distribution::Distribution;
use super::terms::millis;
use crate::Phase;
use std::fmt;
use std::time::Duration;

/// Indexed by `phase as usize`.
pub(super) const PHASES: [Phase; 9] = [
    Phase::Script,
    Phase::Timers,
    Phase::Pending,
    Phase::Idle,
    Phase::Prepare,
    Phase::Poll,
    Phase::Check,
    Phase::Close,
    Phase::BeforeExit,
];

/// What [`Metrics`](super::Metrics) has counted. It prints as a table.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Snapshot {
    /// How many turns have begun.
    pub turns: u64,
    /// The time that the poll phase has spent waiting.
    pub asleep: Duration,
    /// How long after its deadline each timer's callback began.
    pub timer_lateness: Distribution,
    /// How long each turn was awake, which is how long an event may wait to be noticed.
    pub loop_delay: Distribution,
    /// How long each pool job waited for a worker.
    pub pool_wait: Distribution,
    /// The jobs that wait for a worker. The loop learns that one has begun in its next poll phase.
    pub pool_queue: usize,
    /// The most that [`pool_queue`](Snapshot::pool_queue) has been.
    pub pool_queue_peak: usize,
    pub(super) phases: [PhaseMetrics; PHASES.len()],
}

/// One phase's share of a [`Snapshot`], with the drains that belong to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PhaseMetrics {
    /// How many callbacks have begun, counting ticks, microtasks and polls of tasks.
    pub callbacks: u64,
    /// The time spent awake.
    pub time: Duration,
}

impl Snapshot {
    pub(super) fn new() -> Self {
        Snapshot {
            turns: 0,
            asleep: Duration::ZERO,
            timer_lateness: Distribution::new(),
            loop_delay: Distribution::new(),
            pool_wait: Distribution::new(),
            pool_queue: 0,
            pool_queue_peak: 0,
            phases: Default::default(),
        }
    }

    /// The figures of one phase.
    pub fn phase(&self, phase: Phase) -> PhaseMetrics {
        self.phases[phase as usize]
    }

    /// The time spent awake, in all phases.
    pub fn busy(&self) -> Duration {
        self.phases.iter().map(|phase| phase.time).sum()
    }

    /// The share of its running time that the loop was awake, from 0 to 1.
    pub fn utilisation(&self) -> f64 {
        let busy = self.busy();
        if busy.is_zero() { 0.0 } else { busy.div_duration_f64(busy + self.asleep) }
    }
}

impl fmt::Display for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (busy, asleep) = (millis(self.busy()), millis(self.asleep));
        write!(f, "turns {}, utilisation {:.1}%", self.turns, self.utilisation() * 100.0)?;
        writeln!(f, " (busy {busy:.3} ms, asleep {asleep:.3} ms)")?;

        writeln!(f, "\n{:14} {:>10} {:>10}", "phase", "callbacks", "ms")?;
        for phase in PHASES {
            let PhaseMetrics { callbacks, time } = self.phase(phase);
            writeln!(f, "{phase:14} {callbacks:10} {:10.3}", millis(time))?;
        }

        writeln!(f, "\n{:14} {:>10} {:>10} {:>10} {:>10}", "ms", "count", "p50", "p99", "max")?;
        let rows = [
            ("timer lateness", &self.timer_lateness),
            ("loop delay", &self.loop_delay),
            ("pool wait", &self.pool_wait),
        ];
        for (name, row) in rows {
            let [p50, p99, max] =
                [row.percentile(50.0), row.percentile(99.0), row.max()].map(millis);
            writeln!(f, "{name:14} {:10} {p50:10.3} {p99:10.3} {max:10.3}", row.count())?;
        }
        write!(f, "\npool queue {} now, {} at most", self.pool_queue, self.pool_queue_peak)
    }
}
