//! The moments of a sleep at which it is worth having a job finish.
//!
//! Trying every millisecond would be exact, but hopeless beside a timer of a second. When a job
//! ends matters only to the timers that its callback leads to, and only where the deadline of such a
//! timer crosses another deadline. Say that a timeout is due at 500 ms, and a job's callback sets one
//! of 300 ms. The job's moment changes their order at 200 ms, and nowhere else.
//!
//! So each run measures how far such deadlines lie from their causes, and the search tries only the
//! crossings. When a run finds a new distance, the search has skipped too much, and starts again.

use crate::observe::{Event, Kind, Work};
use foldhash::HashMap;
use std::collections::BTreeSet;

/// Past this many different distances of one sort, every millisecond is tried.
const MOST_DISTANCES: usize = 32;

/// What the runs so far have shown of the program's timing. Distances are in milliseconds.
#[derive(Clone, Default)]
pub(super) struct Findings {
    /// The program reads the clock, so any millisecond may change what it does.
    pub reads_clock: bool,
    /// A callback takes time, so distances are not just sums of delays.
    pub is_busy: bool,
    /// From a job's end to the deadlines that follow from it.
    after_jobs: BTreeSet<usize>,
    /// From a timer's deadline to the deadlines that follow from it.
    after_timers: BTreeSet<usize>,
}

impl Findings {
    /// How long before the end of a sleep to have a job finish, or `None` for every millisecond.
    /// The `deadlines` count from that end.
    pub fn crossings(&self, deadlines: impl Iterator<Item = usize>) -> Option<BTreeSet<usize>> {
        if self.needs_every_millisecond() {
            return None;
        }
        let mut early = BTreeSet::from([1]);
        for deadline in deadlines {
            for later in self.after_timers.iter().chain(&[0]) {
                let other = deadline.saturating_add(*later);
                let crossings = self.after_jobs.iter().filter_map(|it| it.checked_sub(other));
                // From just before a crossing, a passing millisecond reaches its other side.
                early.extend(crossings.map(|crossing| crossing.saturating_add(1)));
            }
        }
        Some(early)
    }

    /// Whether a search that knew only the `earlier` findings has left out something that matters.
    pub fn go_beyond(&self, earlier: &Findings) -> bool {
        let modes = |it: &Findings| (it.reads_clock, it.needs_every_millisecond());
        let counts = |it: &Findings| (it.after_jobs.len(), it.after_timers.len());
        let has_crossings = !self.after_jobs.is_empty() && !self.needs_every_millisecond();
        modes(self) != modes(earlier) || has_crossings && counts(self) != counts(earlier)
    }

    fn needs_every_millisecond(&self) -> bool {
        let most = self.after_jobs.len().max(self.after_timers.len());
        self.reads_clock || self.is_busy || !self.after_jobs.is_empty() && most >= MOST_DISTANCES
    }
}

/// Follows one run's chains of cause and effect, to measure the distances.
#[derive(Default)]
pub(super) struct CauseTracker {
    of_work: HashMap<Work, Causes>,
    running: Vec<Causes>,
    /// Those of the last callback to end, because an interval is armed again just after its callback.
    ended: Causes,
}

/// How long after each of its causes some work is due, back to the nearest job.
#[derive(Clone, Default)]
struct Causes {
    job: Option<usize>,
    timers: Vec<usize>,
}

impl CauseTracker {
    pub fn observe(&mut self, event: &Event) {
        match *event {
            Event::Created { work, .. } if work.kind() == Kind::Job => {
                self.of_work.insert(work, Causes { job: Some(0), timers: Vec::new() });
            }
            Event::Created { work, .. } | Event::Woken(work) => {
                self.of_work.insert(work, self.running.last().cloned().unwrap_or_default());
            }
            Event::CallbackBegan(work) => {
                let causes = self.running.last().or(self.of_work.get(&work));
                self.running.push(causes.cloned().unwrap_or_default());
            }
            Event::CallbackEnded(_) => self.ended = self.running.pop().unwrap_or_default(),
            Event::Released(work) => drop(self.of_work.remove(&work)),
            _ => {}
        }
    }

    /// Notes that `timer` is due `delay` after the callback that has set it.
    pub fn arm(&mut self, timer: Work, delay: usize, findings: &mut Findings) {
        let cause = self.running.last().unwrap_or(&self.ended);
        let later = |distance: &usize| distance.saturating_add(delay);
        let job = cause.job.as_ref().map(later);
        let mut timers = Vec::from_iter(cause.timers.iter().take(MOST_DISTANCES).map(later));
        learn(&mut findings.after_jobs, job);
        learn(&mut findings.after_timers, timers.iter().copied());
        timers.insert(0, 0);
        self.of_work.insert(timer, Causes { job, timers });
    }
}

fn learn(known: &mut BTreeSet<usize>, distances: impl IntoIterator<Item = usize>) {
    if known.len() < MOST_DISTANCES {
        known.extend(distances);
    }
}
