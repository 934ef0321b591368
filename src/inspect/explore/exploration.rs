//! The result of a search, and what it rests on.

use super::schedule::Schedule;
use crate::inspect::link::Allowance;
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
    switches: usize,
    /// The most that a run's links could vary, if any run had one.
    links: Option<Allowance>,
    trusts_tokio: bool,
    /// If it ended early: it has tried every run with up to so many switches and faults.
    pub(super) covered_cost: Option<usize>,
    /// How many runs were made again because a server's timing disturbed them.
    pub(super) repeats: usize,
    pub(super) first_endless: Option<Schedule>,
}

impl<T> Exploration<T> {
    pub(super) fn new(stall_millis: usize, switches: usize) -> Self {
        Exploration {
            outcomes: BTreeMap::new(),
            runs: 0,
            gaps: BTreeSet::new(),
            stall_millis,
            most_stalls: None,
            switches,
            links: None,
            trusts_tokio: false,
            covered_cost: None,
            repeats: 0,
            first_endless: None,
        }
    }

    pub(super) fn note_links(&mut self, bounds: Option<Allowance>, trusts_tokio: bool) {
        self.links = self.links.into_iter().chain(bounds).reduce(|a, b| a.combine(b, usize::max));
        self.trusts_tokio |= trusts_tokio;
    }

    /// The distinct outcomes, each with a schedule that replays it.
    pub fn outcomes(&self) -> &BTreeMap<T, Schedule> {
        &self.outcomes
    }

    /// How often the program was run.
    pub fn runs(&self) -> usize {
        self.runs
    }

    /// Whether every timing within the bounds that the summary states was covered: there are no
    /// [gaps](Self::gaps).
    pub fn is_complete(&self) -> bool {
        self.gaps.is_empty()
    }

    /// The reasons why there may be more outcomes.
    pub fn gaps(&self) -> impl Iterator<Item = Gap> {
        self.gaps.iter().copied()
    }
}

fn count(number: usize, noun: &str) -> String {
    let ending = if noun.ends_with("ch") { "es" } else { "s" };
    format!("{number} {noun}{}", if number == 1 { "" } else { ending })
}

/// As in "a, b and c".
fn list(items: &[String]) -> String {
    match items {
        [others @ .., last] if !others.is_empty() => format!("{} and {last}", others.join(", ")),
        _ => items.concat(),
    }
}

impl<T> Exploration<T> {
    fn describe_bounds(&self, links: Allowance) -> String {
        let bounds = [
            (links.reorders || self.switches > 0, count(self.switches, "switch")),
            (links.cuts > 0, count(links.cuts, "cut")),
            (links.delays > 0, format!("{} of {:?}", count(links.delays, "delay"), links.delay)),
            (links.splits > 0, count(links.splits, "split")),
        ];
        let bounds = Vec::from_iter(bounds.into_iter().filter(|it| it.0).map(|it| it.1));
        match (links.reorders, list(&bounds)) {
            (true, bounds) => format!("with at most {bounds}"),
            (false, bounds) if bounds.is_empty() => "with no reordering".into(),
            (false, bounds) => format!("with no reordering and at most {bounds}"),
        }
    }

    fn assumptions(&self) -> Vec<String> {
        let millis = self.stall_millis;
        let mut all = vec![match self.most_stalls {
            _ if self.links.is_some() => "no stall but 1 ms before a timer".to_owned(),
            None => format!("no stall over {millis} ms"),
            Some(most) => format!("at most {} of 2 to {millis} ms in a run", count(most, "stall")),
        }];
        if self.trusts_tokio {
            all.push("that tokio's only way out is a link".into());
            all.push("that no `select!` picks at random".into());
        }
        all
    }

    fn describe_gap(&self, gap: Gap) -> String {
        match (gap, self.covered_cost, &self.first_endless) {
            (Gap::Budget | Gap::Time, Some(cost), _) => {
                format!("{gap} after all runs whose switches and faults add up to {cost} or less")
            }
            (Gap::Endless, _, Some(schedule)) if self.links.is_some() => {
                format!("{gap}, under the schedule \"{schedule}\"")
            }
            _ => gap.to_string(),
        }
    }
}

impl<T> fmt::Display for Exploration<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in {}", count(self.outcomes.len(), "outcome"), count(self.runs, "run"))?;
        if self.repeats > 0 {
            write!(f, " ({} repeated, as a server's timing made them differ)", self.repeats)?;
        }
        if let Some(links) = self.links {
            write!(f, ", {}", self.describe_bounds(links))?;
        }
        write!(f, ", assuming {}; ", list(&self.assumptions()))?;
        if self.is_complete() {
            return f.write_str("the search was complete");
        }
        let gaps = Vec::from_iter(self.gaps().map(|gap| self.describe_gap(gap)));
        write!(f, "the search was incomplete: {}", gaps.join("; "))
    }
}

/// Why a search may have missed an outcome.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Gap {
    /// The budget ran out.
    Budget,
    /// The [time limit](super::Explorer::time_limit) passed.
    Time,
    /// A run made 1,000 turns at one instant, after which time was made to pass. Or it made 100,000
    /// turns or sleeps in all, or varied 10,000 messages, and was stopped and given no outcome.
    Endless,
    /// The program did different things under one timing.
    Unrepeatable,
    /// Runs with a server outside the loop differed under one schedule, even when they were repeated.
    ServerTiming,
    /// The program used a child, a remote, or a socket that did not go through a
    /// [link](crate::inspect::Link). Their timing is not varied.
    Outside,
    /// The program ran tokio, which does not say which sockets and jobs it has. See
    /// [`assume_links_only`](super::Explorer::assume_links_only).
    Tokio,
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
            Gap::Time => "the time ran out",
            Gap::Endless => "a run spun or did not end",
            Gap::Unrepeatable => "the program did different things under one timing",
            Gap::ServerTiming => {
                "a real server's timing or state made runs differ (reset its data in each run, or \
                 raise the link's `set_silence` and `set_answer_timeout`)"
            }
            Gap::Outside => {
                "the timing of sockets and other threads is not varied (a `Link` varies a socket)"
            }
            Gap::Tokio => {
                "tokio's sockets and jobs are not varied (send its connections through a `Link`, \
                 and call `assume_links_only`)"
            }
            Gap::Frames => "the timing of animation frames is not varied",
            Gap::TooLarge => "a run had too many timers and jobs at once",
        })
    }
}
