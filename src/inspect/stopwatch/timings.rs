//! A stopwatch's results, and their table.

use super::lap::{Figure, Lap, Total};
use crate::inspect::snapshot::PHASES;
use crate::inspect::terms::millis;
use crate::{Clock, Phase};
use std::fmt;
use std::time::Duration;

/// The cost of measuring is found on small programs with warm caches, and a machine's speed drifts.
/// So what is subtracted may be wrong by this share of itself.
const MEASURING_ERROR: f64 = 0.3;

/// What a [`Stopwatch`](super::Stopwatch) has measured. Each figure is for one lap: the median of
/// them all. The cost of measuring has been subtracted from every time. It prints as a table.
#[derive(Clone, Debug, PartialEq)]
pub struct Timings {
    /// Never empty.
    pub(super) laps: Vec<Lap>,
    pub(super) clock: Clock,
    cost_per_callback: Duration,
}

/// One phase's share of [`Timings`], with the drains that belong to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PhaseTimings {
    /// How many callbacks have begun, counting ticks, microtasks and polls of tasks.
    pub callbacks: u64,
    /// The time inside those callbacks. It includes the calls that they make, such as `set_timeout`
    /// or a write, and the read that brings a socket's data to its listener.
    pub code: Duration,
    /// The time that the loop was awake between them. In the poll phase, it includes asking the
    /// system for events without sleeping, and the few nanoseconds of the empty phases before.
    pub overhead: Duration,
    /// The stopwatch's own cost, which is in neither of those. It is an estimate, and they may be
    /// wrong by about a third of it.
    pub measuring: Duration,
}

impl Timings {
    pub(super) fn new(laps: Vec<Lap>, clock: Clock, cost_per_callback: Duration) -> Self {
        Timings { laps, clock, cost_per_callback }
    }

    /// How many laps there are.
    pub fn laps(&self) -> usize {
        self.laps.len()
    }

    /// The figures of one phase.
    pub fn phase(&self, phase: Phase) -> PhaseTimings {
        let [code, overhead] = [Figure::Code(phase), Figure::Overhead(phase)];
        PhaseTimings {
            callbacks: self.median(Figure::Callbacks(phase)),
            code: self.time(code),
            overhead: self.time(overhead),
            measuring: self.measuring(code) + self.measuring(overhead),
        }
    }

    /// The time that tokio was awake under `Builder::tokio`, which is in no phase's figures. tokio
    /// does not say how much of it was its tasks, and how much its scheduler and its system calls.
    pub fn tokio(&self) -> Duration {
        self.time(Figure::Tokio)
    }

    /// The time that the poll phase has spent waiting.
    pub fn asleep(&self) -> Duration {
        self.time(Figure::Asleep)
    }

    /// How many turns have begun.
    pub fn turns(&self) -> u64 {
        self.median(Figure::Turns)
    }

    /// What measuring added to a plain callback. On the virtual clock, that is nothing.
    pub fn cost_per_callback(&self) -> Duration {
        self.cost_per_callback
    }

    fn time(&self, figure: Figure) -> Duration {
        Duration::from_nanos(self.median(figure))
    }

    fn measuring(&self, figure: Figure) -> Duration {
        Duration::from_nanos(self.quartiles(figure, |it| it.measuring.min(it.gross))[1])
    }

    pub(super) fn median(&self, figure: Figure) -> u64 {
        self.quartiles(figure, Total::net)[1]
    }

    pub(super) fn quartiles(&self, figure: Figure, value: fn(Total) -> u64) -> [u64; 3] {
        let mut values: Vec<_> = self.laps.iter().map(|lap| value(lap[figure])).collect();
        values.sort_unstable();
        let quarter = values.len() / 4;
        [quarter, values.len() / 2, values.len() - 1 - quarter].map(|at| values[at])
    }

    /// By how many nanoseconds the subtraction may have missed.
    pub(super) fn error(&self, figure: Figure) -> f64 {
        self.quartiles(figure, |it| it.measuring)[1] as f64 * MEASURING_ERROR
    }

    /// The sum of these times in milliseconds, or only a bound if the error could be all of it.
    pub(super) fn cell(&self, figures: &[Figure]) -> String {
        let time: f64 = figures.iter().map(|&it| millis(self.time(it))).sum();
        let error: f64 = figures.iter().map(|&it| self.error(it) / 1e6).sum();
        if time < error {
            format!("<{:.3}", ((time + error) * 1e3).ceil() / 1e3)
        } else {
            format!("{time:.3}")
        }
    }
}

impl fmt::Display for Timings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.laps() > 1 {
            write!(f, "the median of {} laps: ", self.laps())?;
        }
        write!(f, "turns {}, asleep {:.3} ms", self.turns(), millis(self.asleep()))?;
        if self.quartiles(Figure::Tokio, |it| it.gross)[1] > 0 {
            write!(f, ", in tokio {} ms", self.cell(&[Figure::Tokio]))?;
        }
        writeln!(f, "\n\nphase        callbacks      code ms  overhead ms  measuring ms")?;
        let mut row = |name: &str, phases: &[Phase]| {
            let each = phases.iter().map(|&it| self.phase(it));
            let callbacks = each.clone().fold(0, |sum, it| it.callbacks.saturating_add(sum));
            let measuring: f64 = each.map(|it| millis(it.measuring)).sum();
            let [code, overhead] = [Figure::Code, Figure::Overhead]
                .map(|figure| self.cell(&Vec::from_iter(phases.iter().copied().map(figure))));
            writeln!(f, "{name:10} {callbacks:11} {code:>12} {overhead:>12} {measuring:13.3}")
        };
        PHASES.into_iter().try_for_each(|phase| row(&phase.to_string(), &[phase]))?;
        row("all", &PHASES)?;
        if self.clock == Clock::Virtual {
            return write!(f, "\nOn the virtual clock, only `time::busy` and sleep take any time.");
        }
        let cost = self.cost_per_callback.as_nanos();
        writeln!(
            f,
            "\nMeasuring cost about {cost} ns a callback, and has been subtracted. A time may be"
        )?;
        write!(f, "wrong by a third of what was taken off it; `<` marks one that is lost in that.")
    }
}
