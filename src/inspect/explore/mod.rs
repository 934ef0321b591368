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
//! A link adds choices of its own, whose branches never meet. Those are bounded in number instead.
//!
//! `run.rs` steers one run, `scout.rs` notes its other answers, `search.rs` decides which run comes
//! next, and `session.rs` drives the whole. The invariants:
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
mod progress;
mod run;
mod schedule;
mod scout;
mod search;
mod session;
mod state;

use crate::{Builder, Profile, Runtime};
pub use exploration::{Exploration, Gap};
use run::Run;
pub use schedule::{ParseScheduleError, Schedule};
use session::Session;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

const DEFAULT_BUDGET: usize = 100_000;
const DEFAULT_SWITCHES: usize = 2;

/// Finds every outcome that timing can give a program.
///
/// It varies where a millisecond passes (at most one in each callback, and one before each timers
/// phase) or a longer [stall](Explorer::stall), and when and in which order pool jobs finish. Through a
/// [`Link`](super::Link), it also varies the order of messages, and their faults. It does not vary other
/// sockets, other threads or animation frames.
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
    time_limit: Option<Duration>,
    stall_millis: usize,
    switches: usize,
    assumes_links_only: bool,
}

impl Default for Explorer {
    fn default() -> Self {
        Explorer {
            profile: Profile::default(),
            budget: DEFAULT_BUDGET,
            time_limit: None,
            stall_millis: 1,
            switches: DEFAULT_SWITCHES,
            assumes_links_only: false,
        }
    }
}

impl Explorer {
    /// The default profile, a budget of 100,000 runs, no time limit, stalls of 1 ms, and 2 switches.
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

    /// The most real time to spend. A run that is still under way a second later is stopped.
    pub fn time_limit(self, limit: Duration) -> Self {
        Explorer { time_limit: Some(limit), ..self }
    }

    /// How often a run with a [link](super::Link::reorder) may pass over the connection that went
    /// last, though it has a message. Most races need one or two.
    ///
    /// Beside a link, these count as a switch too: a pool job that is overtaken, a millisecond that
    /// makes a timer due, and a message that overtakes one in the other direction.
    pub fn switches(self, switches: usize) -> Self {
        Explorer { switches, ..self }
    }

    /// Vouches that all of tokio's sockets go through links, and that it has no blocking jobs. tokio
    /// cannot be asked, so without this a search with `.tokio()` is never complete.
    ///
    /// `tokio::select!` picks at random among branches that are ready at once, unless it is `biased`.
    /// That choice is not varied, and no schedule can replay it.
    pub fn assume_links_only(self) -> Self {
        Explorer { assumes_links_only: true, ..self }
    }

    /// The longest that a callback may take, or the loop be held up before a timers phase. It counts
    /// in whole milliseconds, and is at least one.
    ///
    /// A complete search has tried a stall of every length at every point. It goes on to two in a
    /// run, three and so on while it has used under a twentieth of its budget, and its summary says
    /// how far it got. Once a run has made a link, use [`may_delay`](super::Link::may_delay) instead.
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
    /// If the program does. The message has the schedule that made it, and what went through its links.
    #[track_caller]
    pub fn explore<T: Outcome>(&self, program: impl FnMut(Builder) -> T) -> Exploration<T> {
        match Session::new(*self).run(program) {
            Ok(found) => found,
            Err(failure) => panic!("{failure}"),
        }
    }

    /// Calls `program` once, under a schedule that [`explore`](Explorer::explore) gave for the same
    /// program and profile.
    ///
    /// # Panics
    /// If the schedule no longer fits the program, or if the program panics.
    #[track_caller]
    pub fn replay<T>(&self, schedule: &Schedule, program: impl FnOnce(Builder) -> T) -> T {
        let Replay { outcome, story, misfit } = self.examine(schedule, program);
        match misfit {
            None => outcome,
            Some(misfit) => panic!("{}", format!("{misfit}\n{story}").trim_end()),
        }
    }

    /// Like [`replay`](Explorer::replay), and also tells what went through the links. A schedule that
    /// does not fit is followed as far as it can be.
    ///
    /// # Panics
    /// If the program does. The story is first printed to standard error.
    pub fn examine<T>(&self, schedule: &Schedule, program: impl FnOnce(Builder) -> T) -> Replay<T> {
        let (run, builder) =
            Run::new(schedule.clone(), None, new_search_id()).steer(self.builder());
        let outcome = catch_unwind(AssertUnwindSafe(|| program(builder)));
        let (story, misfit) = (run.borrow().network.story(), run.borrow().misfit());
        let misfit =
            misfit.map(|it| format!("the schedule \"{schedule}\" does not fit the program: {it}"));
        match outcome {
            Ok(outcome) => Replay { outcome, story, misfit },
            Err(panic) => {
                eprint!("{story}{}", misfit.map_or(String::new(), |it| it + "\n"));
                resume_unwind(panic)
            }
        }
    }

    fn builder(&self) -> Builder {
        Runtime::builder().profile(self.profile)
    }
}

/// What an explored program returns: anything that is [`Ord`].
// A program that only asserts returns `()`, and clippy rejects such a closure under a plain `Ord` bound.
pub trait Outcome: Ord {}

impl<T: Ord> Outcome for T {}

/// What [`Explorer::examine`] saw.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Replay<T> {
    /// What the program returned.
    pub outcome: T,
    /// A line for each message and fault, in order. It is empty if there was no link.
    pub story: String,
    /// Why the schedule does not fit the program, if it does not.
    pub misfit: Option<String>,
}

fn new_search_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Relaxed)
}
