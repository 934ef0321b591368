//! A whole search: running one path after another, within the budget and the time.
//!
//! A run with a real server can be disturbed by that server's timing. It is then repeated, and the
//! links wait longer where they erred. If it strays again, the run that it branched off was the wrong
//! one, so the search starts anew. Only if that keeps happening is it a gap.

use super::crossings::Findings;
use super::exploration::{Exploration, Gap};
use super::progress::Progress;
use super::run::Run;
use super::schedule::Schedule;
use super::search::{Path, Search};
use super::{Explorer, new_search_id};
use crate::{Builder, Reason};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::time::{Duration, Instant};

/// A long run is charged to the budget once more for each this many events.
const EVENTS_PER_RUN: usize = 1000;

/// Runs with a second long stall, a third and so on are tried while the search has used less than
/// this fraction of its budget. Their number grows fast, and they seldom have a new outcome.
const BUDGET_DIVISOR_FOR_MORE_STALLS: usize = 20;

const MAX_TRIES: usize = 3;
const MAX_RESTARTS: usize = 2;

/// The run that is under way at the time limit gets this long to finish.
const GRACE: Duration = Duration::from_secs(1);

pub(super) struct Session<T> {
    explorer: Explorer,
    id: u64,
    search: Search,
    /// What is left of it.
    budget: usize,
    deadline: Option<Instant>,
    restarts: usize,
    found: Exploration<T>,
    /// The outcomes of disturbed runs, whose schedules may not replay them.
    doubtful: BTreeMap<T, Schedule>,
}

impl<T: Ord> Session<T> {
    pub fn new(explorer: Explorer) -> Self {
        Session {
            explorer,
            id: new_search_id(),
            search: Search::new(Findings::default(), explorer.stall_millis, explorer.switches),
            budget: explorer.budget,
            deadline: explorer.time_limit.and_then(|limit| Instant::now().checked_add(limit)),
            restarts: 0,
            found: Exploration::new(explorer.stall_millis, explorer.switches),
            doubtful: BTreeMap::new(),
        }
    }

    /// The error tells of the first run in which the program panicked.
    pub fn run(mut self, mut program: impl FnMut(Builder) -> T) -> Result<Exploration<T>, String> {
        let mut progress = Progress::new();
        let mut again = None;
        while let Some((path, tries)) = again.take().or_else(|| Some((self.search.next_path()?, 1)))
        {
            if self.should_end(&path) {
                break;
            }
            let (runs, waiting, outcomes) =
                (self.found.runs, self.search.queued(), self.found.outcomes.len());
            progress.update(format_args!(
                "exploring: {runs} runs made, {waiting} queued, outcomes: {outcomes}"
            ));

            let (run, outcome) = self.run_once(&path, &mut program)?;
            let mut run = run.borrow_mut();
            if run.length.is_out_of_time {
                again = Some((path, tries));
                continue;
            }
            let is_hopeless = self.found.gaps.contains(&Gap::ServerTiming);
            if run.was_disturbed()
                && !is_hopeless
                && (tries < MAX_TRIES || self.restarts < MAX_RESTARTS)
            {
                self.found.repeats += 1;
                self.doubtful.extend(outcome.map(|outcome| (outcome, path.schedule())));
                if tries < MAX_TRIES {
                    again = Some((path, tries + 1));
                } else {
                    self.restarts += 1;
                    self.doubtful.append(&mut self.found.outcomes);
                    self.search.restart();
                }
                continue;
            }
            self.found.gaps.extend(run.gaps());
            if self.found.gaps.contains(&Gap::Endless) {
                self.found.first_endless.get_or_insert_with(|| path.schedule());
            }
            if let (Some(outcome), Some(scout)) = (outcome, run.scout.take()) {
                self.found.outcomes.entry(outcome).or_insert_with(|| path.schedule());
                self.search.extend(&path, scout, self.budget);
            }
        }
        Ok(self.finish())
    }

    fn should_end(&mut self, next: &Path) -> bool {
        let (stalls, spent) = (self.search.stalls(), self.explorer.budget - self.budget);
        if stalls > 1 && spent >= self.explorer.budget / BUDGET_DIVISOR_FOR_MORE_STALLS {
            self.found.most_stalls = Some(stalls - 1);
            return true;
        }
        let gap = match self.deadline {
            _ if self.budget == 0 => Gap::Budget,
            Some(deadline) if deadline <= Instant::now() => Gap::Time,
            _ => return false,
        };
        self.found.gaps.insert(gap);
        self.found.covered_cost = next.cost().checked_sub(1).filter(|_| stalls == 0);
        true
    }

    /// A run that was stopped has no outcome.
    fn run_once(
        &mut self,
        path: &Path,
        program: impl FnOnce(Builder) -> T,
    ) -> Result<(Rc<RefCell<Run>>, Option<T>), String> {
        let scout = self.search.scout(path, self.budget);
        let mut run = Run::new(path.schedule(), Some(scout), self.id);
        run.trusts_tokio = self.explorer.assumes_links_only;
        run.length.deadline = self.deadline.and_then(|deadline| deadline.checked_add(GRACE));
        let (shared, builder) = run.steer(self.explorer.builder());
        let outcome = catch_unwind(AssertUnwindSafe(|| program(builder)));

        let run = shared.borrow();
        self.found.runs += 1;
        self.budget = self.budget.saturating_sub(1 + run.length.events / EVENTS_PER_RUN);
        self.found.note_links(run.network.bounds(), run.network.has_tokio() && run.trusts_tokio);
        let outcome = match outcome {
            _ if run.length.was_stopped() => None,
            Ok(outcome) => Some(outcome),
            Err(panic) => return Err(self.describe_failure(path, &run, Reason::from_panic(panic))),
        };
        drop(run);
        Ok((shared, outcome))
    }

    fn describe_failure(&self, path: &Path, run: &Run, reason: Reason) -> String {
        let mut text =
            format!("the program fails under the schedule \"{}\": {reason}", path.schedule());
        if run.network.has_links() {
            let (runs, story) = (self.found.runs, run.network.story());
            text += &format!(
                "\n\nThat was run {runs}. Its messages, with -> towards the server:\n{story}"
            );
        }
        if run.was_disturbed() {
            text += "A server's timing disturbed this run, so the schedule may not replay it.\n";
        }
        text
    }

    fn finish(mut self) -> Exploration<T> {
        let found = &mut self.found;
        match self.search.first_cut_round() {
            Some(0 | 1) => {
                found.gaps.insert(Gap::Budget);
                found.covered_cost = None;
            }
            Some(round) => {
                found.most_stalls = Some(found.most_stalls.unwrap_or(usize::MAX).min(round - 1));
            }
            None => {}
        }
        for (outcome, schedule) in self.doubtful {
            found.outcomes.entry(outcome).or_insert_with(|| {
                found.gaps.insert(Gap::ServerTiming);
                schedule
            });
        }
        self.found
    }
}
