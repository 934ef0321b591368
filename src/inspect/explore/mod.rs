//! Running a program under every timing.
//!
//! On the virtual clock, all that real timing leaves to chance is a numbered
//! [`Choice`](crate::observe::Choice): whether time passes here, and which job finishes next. So the
//! runs of a program form a tree, and a [`Schedule`] is one path through it. A program cannot be
//! copied at a fork, so the explorer runs it from the start for each path: it follows the schedule,
//! answers every later choice with 0, and notes the other answers as paths still to try.
//!
//! The tree is huge, but most of its branches meet again. Two things keep the search small:
//!
//! - `state.rs` gives each point a fingerprint, and a point that has been seen is not searched twice.
//! - `crossings.rs` picks the few moments of a long sleep at which a job's end can change the order.
//!
//! `run.rs` steers one run, and `search.rs` decides which comes next. The invariants:
//!
//! - **A program repeats.** After the same callbacks it is in the same state. Each run checks that it
//!   has reached the point at which its schedule branched off, and reports a [`Gap`] if not.
//! - **Skipping loses no outcome.** Points with one fingerprint have one future. Whatever else the
//!   search leaves out is a `Gap`, or an assumption that the summary states.
//! - **A schedule stands alone.** Users store them, so how choices are counted and what an answer
//!   means never change, and a replay needs none of the search's settings but the profile.
//! - **The budget bounds memory.** No more paths are kept than could still be run.

mod crossings;
mod exploration;
mod run;
mod schedule;
mod search;
mod state;

use crate::{Builder, Profile, Runtime};
use crossings::Findings;
pub use exploration::{Exploration, Gap};
use run::Run;
pub use schedule::{ParseScheduleError, Schedule};
use search::Search;
use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

const DEFAULT_BUDGET: usize = 100_000;

/// A long run is charged to the budget once more for each this many events.
const EVENTS_PER_RUN: usize = 1000;

/// Runs with a second long stall, a third and so on are tried while the search has used less than
/// this fraction of its budget. Their number grows fast, and they seldom have a new outcome.
const BUDGET_DIVISOR_FOR_MORE_STALLS: usize = 20;

/// Finds every outcome that timing can give a program.
///
/// It varies where a millisecond passes (at most one in each callback, and one before each timers
/// phase) or a longer [stall](Explorer::stall), and when and in which order pool jobs finish. It
/// does not vary sockets, other threads or animation frames.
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
    stall_millis: usize,
}

impl Default for Explorer {
    fn default() -> Self {
        Explorer { profile: Profile::default(), budget: DEFAULT_BUDGET, stall_millis: 1 }
    }
}

impl Explorer {
    /// The default profile, a budget of 100,000 runs, and stalls of 1 ms.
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

    /// The longest that a callback may take, or the loop be held up before a timers phase. It counts
    /// in whole milliseconds, and is at least one.
    ///
    /// A complete search has tried a stall of every length at every point. It goes on to two in a
    /// run, three and so on while it has used under a twentieth of its budget, and its summary says
    /// how far it got.
    ///
    /// ```
    /// use phaseloop::inspect::Explorer;
    /// use phaseloop::{Builder, set_immediate, set_timeout};
    /// use std::{cell::Cell, rc::Rc, time::Duration};
    ///
    /// fn timeout_is_last(builder: Builder) -> bool {
    ///     let is_last = Rc::new(Cell::new(false));
    ///     let (a, b) = (is_last.clone(), is_last.clone());
    ///     let main = || {
    ///         set_timeout(Duration::from_millis(5), move || a.set(true));
    ///         set_immediate(move || b.set(false));
    ///     };
    ///     builder.build().unwrap().run(main).unwrap();
    ///     is_last.get()
    /// }
    ///
    /// assert_eq!(Explorer::new().explore(timeout_is_last).outcomes().len(), 1);
    /// let patient = Explorer::new().stall(Duration::from_millis(10));
    /// assert_eq!(patient.explore(timeout_is_last).outcomes().len(), 2);
    /// ```
    pub fn stall(self, longest: Duration) -> Self {
        Explorer { stall_millis: state::whole_millis(longest).max(1), ..self }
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
        let mut found = Exploration {
            outcomes: BTreeMap::new(),
            runs: 0,
            gaps: BTreeSet::new(),
            stall_millis: self.stall_millis,
            most_stalls: None,
        };
        let mut search = Search::new(Findings::default(), self.stall_millis);
        let mut budget = self.budget;
        while let Some(path) = search.next_path() {
            let spent = self.budget - budget;
            if search.stalls() > 1 && spent >= self.budget / BUDGET_DIVISOR_FOR_MORE_STALLS {
                found.most_stalls = Some(search.stalls() - 1);
                break;
            }
            if budget == 0 {
                found.gaps.insert(Gap::Budget);
                break;
            }
            let schedule = path.schedule.clone();
            let (run, builder) = search.begin_run(path, budget).steer(self.builder());
            let outcome = catch_unwind(AssertUnwindSafe(|| program(builder)));
            let run = run.take();
            found.runs += 1;
            budget = budget.saturating_sub(1 + run.events / EVENTS_PER_RUN);
            found.gaps.extend(run.gaps());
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
            search.extend(&schedule, run, budget);
        }
        match search.first_cut_round() {
            Some(0 | 1) => drop(found.gaps.insert(Gap::Budget)),
            Some(round) => {
                found.most_stalls = Some(found.most_stalls.unwrap_or(usize::MAX).min(round - 1));
            }
            None => {}
        }
        found
    }

    /// Calls `program` once, under a schedule that [`explore`](Explorer::explore) gave for the same
    /// program and profile.
    pub fn replay<T>(&self, schedule: &Schedule, program: impl FnOnce(Builder) -> T) -> T {
        program(Run::replay(schedule.clone()).steer(self.builder()).1)
    }

    fn builder(&self) -> Builder {
        Runtime::builder().profile(self.profile)
    }
}
