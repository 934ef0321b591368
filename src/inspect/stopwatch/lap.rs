//! The figures of one lap.

use crate::Phase;
use crate::inspect::snapshot::PHASES;
use std::fmt;

/// One of the things that a [`Stopwatch`](super::Stopwatch) measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Figure {
    /// See [`PhaseTimings::callbacks`](super::PhaseTimings::callbacks).
    Callbacks(Phase),
    /// See [`PhaseTimings::code`](super::PhaseTimings::code).
    Code(Phase),
    /// See [`PhaseTimings::overhead`](super::PhaseTimings::overhead).
    Overhead(Phase),
    /// See [`Timings::tokio`](super::Timings::tokio).
    Tokio,
    /// See [`Timings::asleep`](super::Timings::asleep).
    Asleep,
    /// See [`Timings::turns`](super::Timings::turns).
    Turns,
}

const FIGURES: usize = 3 * PHASES.len() + 3;

impl Figure {
    pub(super) fn all() -> impl Iterator<Item = Figure> {
        let of_phase = |it| [Figure::Callbacks(it), Figure::Code(it), Figure::Overhead(it)];
        PHASES.into_iter().flat_map(of_phase).chain([Figure::Tokio, Figure::Asleep, Figure::Turns])
    }

    pub(super) fn is_count(self) -> bool {
        matches!(self, Figure::Callbacks(_) | Figure::Turns)
    }

    fn index(self) -> usize {
        match self {
            Figure::Tokio => 0,
            Figure::Asleep => 1,
            Figure::Turns => 2,
            Figure::Callbacks(phase) => 3 + 3 * phase as usize,
            Figure::Code(phase) => 4 + 3 * phase as usize,
            Figure::Overhead(phase) => 5 + 3 * phase as usize,
        }
    }
}

/// These names are also the keys in a saved file.
impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Figure::Callbacks(phase) => f.pad(&format!("{phase} callbacks")),
            Figure::Code(phase) => f.pad(&format!("{phase} code")),
            Figure::Overhead(phase) => f.pad(&format!("{phase} overhead")),
            Figure::Tokio => f.pad("tokio"),
            Figure::Asleep => f.pad("asleep"),
            Figure::Turns => f.pad("turns"),
        }
    }
}

/// A count, or a time in nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Total {
    pub gross: u64,
    /// How much of a time was the stopwatch's own cost. It is an estimate, and may exceed `gross`.
    pub measuring: u64,
}

impl Total {
    pub fn net(self) -> u64 {
        self.gross.saturating_sub(self.measuring)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Lap([Total; FIGURES]);

impl std::ops::Index<Figure> for Lap {
    type Output = Total;

    fn index(&self, figure: Figure) -> &Total {
        &self.0[figure.index()]
    }
}

impl std::ops::IndexMut<Figure> for Lap {
    fn index_mut(&mut self, figure: Figure) -> &mut Total {
        &mut self.0[figure.index()]
    }
}
