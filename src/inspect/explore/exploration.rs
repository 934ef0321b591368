//! The result of a search, and what it rests on.

use super::schedule::Schedule;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

/// What [`Explorer::explore`](super::Explorer::explore) found. It prints as a one-line summary,
/// with what it assumed.
#[derive(Clone, Debug)]
pub struct Exploration<T> {
    pub(super) outcomes: BTreeMap<T, Schedule>,
    pub(super) runs: usize,
    pub(super) gaps: BTreeSet<Gap>,
    pub(super) stall_millis: usize,
    /// How many long stalls a run was allowed, if the search stopped short of trying any number.
    pub(super) most_stalls: Option<usize>,
}

impl<T> Exploration<T> {
    /// The distinct outcomes, each with a schedule that replays it.
    pub fn outcomes(&self) -> &BTreeMap<T, Schedule> {
        &self.outcomes
    }

    /// How often the program was run.
    pub fn runs(&self) -> usize {
        self.runs
    }

    /// Whether every timing that the explorer varies was covered: there are no [gaps](Self::gaps).
    pub fn is_complete(&self) -> bool {
        self.gaps.is_empty()
    }

    /// The reasons why there may be more outcomes.
    pub fn gaps(&self) -> impl Iterator<Item = Gap> {
        self.gaps.iter().copied()
    }
}

impl<T> fmt::Display for Exploration<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = |n: usize, noun| format!("{n} {noun}{}", if n == 1 { "" } else { "s" });
        write!(f, "{} in {}, ", count(self.outcomes.len(), "outcome"), count(self.runs, "run"))?;
        let millis = self.stall_millis;
        match self.most_stalls {
            None => write!(f, "assuming no stall over {millis} ms; ")?,
            Some(most) => {
                write!(
                    f,
                    "assuming at most {} of 2 to {millis} ms in a run; ",
                    count(most, "stall")
                )?;
            }
        }
        if self.is_complete() {
            return f.write_str("the search was complete");
        }
        let gaps: Vec<_> = self.gaps().map(|gap| gap.to_string()).collect();
        write!(f, "the search was incomplete: {}", gaps.join("; "))
    }
}

/// Why a search may have missed an outcome.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Gap {
    /// The budget ran out.
    Budget,
    /// A run made 1,000 turns at one instant, after which time was made to pass. Or it made 100,000
    /// in all, and was stopped and given no outcome.
    Endless,
    /// The program did different things under one timing.
    Unrepeatable,
    /// The program used a socket, a child or a remote, whose timing is not varied.
    Outside,
    /// The program asked for an animation frame. Frames fall every 16 ms, where a real screen's may
    /// fall at any moment.
    Frames,
    /// A run had over 2,000 timers and finished jobs at once, and was not varied from then on.
    TooLarge,
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Gap::Budget => "the budget ran out",
            Gap::Endless => "a run spun or did not end",
            Gap::Unrepeatable => "the program did different things under one timing",
            Gap::Outside => "the timing of sockets and other threads is not varied",
            Gap::Frames => "the timing of animation frames is not varied",
            Gap::TooLarge => "a run had too many timers and jobs at once",
        })
    }
}
