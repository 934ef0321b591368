//! At which moments of a sleep it is worth having a job finish.
//!
//! Trying every millisecond would be exact, and hopeless beside a timer of a second. The moment
//! matters only through the timers that follow from the job, and only where one of those crosses
//! another deadline. So the search learns how far ahead such timers lie, and tries the crossings.

use crate::inspect::work_map::WorkMap;
use crate::observe::{Event, Kind, Work};
use std::collections::BTreeSet;

/// Past this many different distances of one sort, every millisecond is tried.
const MOST_DISTANCES: usize = 32;

/// What the runs so far have shown of the program. Distances are in milliseconds.
#[derive(Clone, Default)]
pub(super) struct Habits {
    pub reads_clock: bool,
    /// A callback takes time, so distances are not just sums of delays.
    pub is_slow: bool,
    /// From a job's end to the deadlines that follow from it.
    after_jobs: BTreeSet<usize>,
    /// From a timer's deadline to the deadlines that follow from it.
    after_timers: BTreeSet<usize>,
}

impl Habits {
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

    /// Whether a search that knew only the `earlier` habits has left out something that matters.
    pub fn outgrow(&self, earlier: &Habits) -> bool {
        let sorts = |it: &Habits| (it.reads_clock, it.needs_every_millisecond());
        let counts = |it: &Habits| (it.after_jobs.len(), it.after_timers.len());
        let has_crossings = !self.after_jobs.is_empty() && !self.needs_every_millisecond();
        sorts(self) != sorts(earlier) || has_crossings && counts(self) != counts(earlier)
    }

    fn needs_every_millisecond(&self) -> bool {
        let most = self.after_jobs.len().max(self.after_timers.len());
        self.reads_clock || self.is_slow || !self.after_jobs.is_empty() && most >= MOST_DISTANCES
    }
}

/// Follows one run's chains of cause and effect.
#[derive(Default)]
pub(super) struct Lineages {
    of_work: WorkMap<Lineage>,
    running: Vec<Lineage>,
    /// The last callback to end. An interval is armed again just after its own.
    ended: Lineage,
}

/// How long after each of its causes some work is due, back to the nearest job.
#[derive(Clone, Default)]
struct Lineage {
    job: Option<usize>,
    timers: Vec<usize>,
}

impl Lineages {
    pub fn hear(&mut self, event: Event) {
        match event {
            Event::Created { work, .. } if work.kind() == Kind::Job => {
                self.of_work.insert(work, Lineage { job: Some(0), timers: Vec::new() });
            }
            Event::Created { work, .. } | Event::Woken(work) => {
                self.of_work.insert(work, self.running.last().cloned().unwrap_or_default());
            }
            Event::CallbackBegan(work) => {
                let lineage = self.running.last().or(self.of_work.get(&work));
                self.running.push(lineage.cloned().unwrap_or_default());
            }
            Event::CallbackEnded(_) => self.ended = self.running.pop().unwrap_or_default(),
            Event::Released(work) => drop(self.of_work.remove(&work)),
            _ => {}
        }
    }

    pub fn arm(&mut self, timer: Work, delay: usize, habits: &mut Habits) {
        let cause = self.running.last().unwrap_or(&self.ended);
        let later = |distance: &usize| distance.saturating_add(delay);
        let job = cause.job.as_ref().map(later);
        let mut timers = Vec::from_iter(cause.timers.iter().take(MOST_DISTANCES).map(later));
        learn(&mut habits.after_jobs, job);
        learn(&mut habits.after_timers, timers.iter().copied());
        timers.insert(0, 0);
        self.of_work.insert(timer, Lineage { job, timers });
    }
}

fn learn(known: &mut BTreeSet<usize>, distances: impl IntoIterator<Item = usize>) {
    if known.len() < MOST_DISTANCES {
        known.extend(distances);
    }
}
