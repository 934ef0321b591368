//! Running a program under every timing.

mod habits;
mod run;
mod schedule;
mod situation;

use crate::{Builder, Profile, Runtime};
use habits::Habits;
use run::Run;
pub use schedule::{ParseScheduleError, Schedule};
use std::collections::{BTreeMap, BTreeSet, HashSet, VecDeque};
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

const DEFAULT_BUDGET: usize = 100_000;

/// A long run is charged to the budget once more for each this many events.
const EVENTS_PER_RUN: usize = 1000;

/// Finds every outcome that timing can give a program.
///
/// It varies where a millisecond passes (at most one in each callback, and one before each timers
/// phase), and when and in which order pool jobs finish. It does not vary sockets or other threads.
///
/// ```
/// use phaseloop::inspect::Explorer;
/// use phaseloop::{Builder, set_immediate, set_timeout};
/// use std::{cell::RefCell, rc::Rc, time::Duration};
///
/// fn race(builder: Builder) -> Vec<&'static str> {
///     let order = Rc::new(RefCell::new(Vec::new()));
///     let (a, b) = (order.clone(), order.clone());
///     let main = || {
///         set_timeout(Duration::ZERO, move || a.borrow_mut().push("timer"));
///         set_immediate(move || b.borrow_mut().push("check"));
///     };
///     builder.build().unwrap().run(main).unwrap();
///     order.take()
/// }
///
/// let found = Explorer::new().explore(race);
/// assert!(found.is_complete());
/// assert_eq!(found.outcomes().len(), 2);
/// for (order, schedule) in found.outcomes() {
///     assert_eq!(&Explorer::new().replay(schedule, race), order);
/// }
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use = "an explorer does nothing until `explore` or `replay` is called"]
pub struct Explorer {
    profile: Profile,
    budget: usize,
}

impl Default for Explorer {
    fn default() -> Self {
        Explorer { profile: Profile::default(), budget: DEFAULT_BUDGET }
    }
}

impl Explorer {
    /// The default profile, and a budget of 100,000 runs.
    pub fn new() -> Self {
        Self::default()
    }

    /// The ordering rules to run under.
    pub fn profile(self, profile: Profile) -> Self {
        Explorer { profile, ..self }
    }

    /// The most runs to make. A long run counts once more for each 1,000
    /// [events](crate::observe::Event), which is about 100 turns.
    pub fn budget(self, runs: usize) -> Self {
        Explorer { budget: runs, ..self }
    }

    /// Calls `program` once for each timing that could make a difference, the plainest first.
    ///
    /// The program builds its runtime from the builder that it is given, leaving the clock and the
    /// chooser as they are, and returns whatever is to be compared. Given the same timing, it must
    /// do the same.
    ///
    /// # Panics
    /// If the program does. The message has the schedule that made it.
    #[track_caller]
    pub fn explore<T: Ord>(&self, mut program: impl FnMut(Builder) -> T) -> Exploration<T> {
        let mut found = Exploration { outcomes: BTreeMap::new(), runs: 0, gaps: BTreeSet::new() };
        let (mut search, mut budget) = (Search::new(Habits::default()), self.budget);
        while let Some((schedule, branched_at)) = search.queue.pop_front() {
            if budget == 0 {
                found.gaps.insert(Gap::Budget);
                break;
            }
            let (run, builder) = Run::new(schedule.clone(), search.habits.clone(), self.builder());
            let outcome = catch_unwind(AssertUnwindSafe(|| program(builder)));
            let run = run.take();
            found.runs += 1;
            budget = budget.saturating_sub(1 + run.events / EVENTS_PER_RUN);
            found.gaps.extend(gaps_of(&run, branched_at));
            if run.was_stopped() {
                continue;
            }
            match outcome {
                Ok(outcome) => drop(found.outcomes.entry(outcome).or_insert(schedule.clone())),
                Err(panic) => {
                    let literal = panic.downcast_ref::<&str>().copied();
                    let said = literal.or(panic.downcast_ref::<String>().map(String::as_str));
                    let said = said.unwrap_or("a panic without a message");
                    panic!("the program fails under the schedule \"{schedule}\": {said}");
                }
            }
            search.extend(&schedule, &run, budget);
        }
        found
    }

    /// Calls `program` once, under a schedule that [`explore`](Explorer::explore) gave for the same
    /// program and profile.
    pub fn replay<T>(&self, schedule: &Schedule, program: impl FnOnce(Builder) -> T) -> T {
        program(Run::new(schedule.clone(), Habits::default(), self.builder()).1)
    }

    fn builder(&self) -> Builder {
        Runtime::builder().profile(self.profile)
    }
}

/// A breadth-first search, so that each outcome is found by its shortest schedule.
struct Search {
    habits: Habits,
    /// Schedules to try, each with the situation in which its last answer is due.
    queue: VecDeque<(Schedule, Option<u64>)>,
    seen: HashSet<u64>,
}

impl Search {
    fn new(habits: Habits) -> Self {
        Search { habits, queue: [(Schedule::default(), None)].into(), seen: HashSet::new() }
    }

    /// Queues the ways in which `run` could have gone on, as far as `budget` could reach.
    fn extend(&mut self, schedule: &Schedule, run: &Run, budget: usize) {
        if run.habits.outgrow(&self.habits) {
            // The search so far has taken for alike what this program can tell apart.
            *self = Search::new(run.habits.clone());
            return;
        }
        self.habits = run.habits.clone();
        for fork in run.forks.iter().take_while(|fork| self.seen.insert(fork.fingerprint)) {
            // One more than can be run, so that the search ends by its budget and says so.
            let room = budget.saturating_add(1).saturating_sub(self.queue.len());
            let answers = fork.alternatives().take(room);
            let branch = |answer| (schedule.then(fork.place, answer), Some(fork.fingerprint));
            self.queue.extend(answers.map(branch));
        }
    }
}

fn gaps_of(run: &Run, branched_at: Option<u64>) -> impl Iterator<Item = Gap> {
    let gaps = [
        (Gap::Endless, run.spun || run.was_stopped()),
        (Gap::Unrepeatable, run.branched_at != branched_at),
        (Gap::Outside, run.used_outside),
    ];
    gaps.into_iter().filter_map(|(gap, applies)| applies.then_some(gap))
}

/// What [`Explorer::explore`] found. It prints as a one-line summary.
#[derive(Clone, Debug)]
pub struct Exploration<T> {
    outcomes: BTreeMap<T, Schedule>,
    runs: usize,
    gaps: BTreeSet<Gap>,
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
        write!(f, "{} in {}; ", count(self.outcomes.len(), "outcome"), count(self.runs, "run"))?;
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
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Gap::Budget => "the budget ran out",
            Gap::Endless => "a run spun or did not end",
            Gap::Unrepeatable => "the program did different things under one timing",
            Gap::Outside => "the timing of sockets and other threads is not varied",
        })
    }
}
