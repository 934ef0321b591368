//! Which path to run next.
//!
//! The search goes in rounds: every path with no long stall, then every path with one, and so on.
//! Within a round it is breadth-first, so each outcome is found by its plainest schedule. A point
//! is first reached with the fewest stalls that can reach it, and so is never worth searching again.

use super::crossings::Findings;
use super::run::{Alternatives, Run, Scout};
use super::schedule::Schedule;
use std::cell::RefCell;
use std::collections::{HashSet, VecDeque};
use std::mem::take;
use std::rc::Rc;

/// A schedule that has yet to be run.
#[derive(Default)]
pub(super) struct Path {
    pub schedule: Schedule,
    /// The fingerprint of the point at which it gives its last answer.
    branched_at: Option<u64>,
}

#[derive(Default)]
pub(super) struct Search {
    findings: Findings,
    stall_millis: usize,
    /// How many long stalls each path of this round has.
    stalls: usize,
    this_round: VecDeque<Path>,
    /// Each of these ends in a long stall, and comes with the fingerprint of where that leads.
    next_round: Vec<(Path, u64)>,
    next_round_leads_to: HashSet<u64>,
    /// The fingerprints of the branch points whose alternatives have been queued.
    searched: Rc<RefCell<HashSet<u64>>>,
    /// The fingerprints of the points just after time has passed, or might have, that a path has
    /// reached or will reach. Many stalls lead to one such point, and only the first needs a run.
    reached: HashSet<u64>,
    /// The first round that lacks a path, because there was no room for it.
    first_cut_round: Option<usize>,
}

impl Search {
    pub fn new(findings: Findings, stall_millis: usize) -> Self {
        Search { findings, stall_millis, this_round: [Path::default()].into(), ..Search::default() }
    }

    pub fn next_path(&mut self) -> Option<Path> {
        if self.this_round.is_empty() {
            self.stalls += 1;
            self.next_round_leads_to.clear();
            let paths = take(&mut self.next_round).into_iter();
            let new = paths.filter(|(_, leads_to)| self.reached.insert(*leads_to));
            self.this_round = new.map(|(path, _)| path).collect();
        }
        self.this_round.pop_front()
    }

    /// How many long stalls the latest path has.
    pub fn stalls(&self) -> usize {
        self.stalls
    }

    pub fn first_cut_round(&self) -> Option<usize> {
        self.first_cut_round
    }

    pub fn begin_run(&self, path: Path, budget: usize) -> Run {
        let (findings, searched) = (self.findings.clone(), self.searched.clone());
        let scout = Scout::new(findings, searched, path.branched_at, self.stall_millis, budget);
        Run::searching(path.schedule, scout)
    }

    /// Queues the ways in which `run` could have gone on, as far as `budget` could reach.
    pub fn extend(&mut self, schedule: &Schedule, run: Run, budget: usize) {
        let Some(Scout { findings, branch_points, is_full, .. }) = run.scout else { return };
        if findings.go_beyond(&self.findings) {
            // The search so far has merged points that this program can tell apart.
            *self = Search::new(findings, self.stall_millis);
            return;
        }
        self.findings = findings;
        if is_full {
            self.cut_round(self.stalls);
        }
        for point in branch_points {
            // One path more than can be run is kept, so that the search ends by its budget.
            let room = budget.saturating_add(1).saturating_sub(self.this_round.len());
            if room == 0 || !self.searched.borrow_mut().insert(point.fingerprint) {
                break;
            }
            let path = |answer| Path {
                schedule: schedule.then(point.index, answer, point.counts_later_jobs),
                branched_at: Some(point.fingerprint),
            };
            match point.alternatives {
                Alternatives::Answers(answers) => {
                    self.this_round.extend(answers.into_iter().take(room).map(path));
                }
                Alternatives::Stalls(leads_to) => self.queue_stalls(&leads_to, path, budget),
            }
        }
    }

    fn cut_round(&mut self, round: usize) {
        self.first_cut_round = Some(self.first_cut_round.map_or(round, |first| first.min(round)));
    }

    fn queue_stalls(&mut self, leads_to: &[u64], path: impl Fn(usize) -> Path, budget: usize) {
        self.reached.insert(leads_to[0]);
        if self.reached.insert(leads_to[1]) {
            self.this_round.push_back(path(1));
        }
        for (millis, &point) in leads_to.iter().enumerate().skip(2) {
            if self.reached.contains(&point) || self.next_round_leads_to.contains(&point) {
                continue;
            }
            if self.next_round.len() > budget {
                self.cut_round(self.stalls + 1);
                return;
            }
            self.next_round_leads_to.insert(point);
            self.next_round.push((path(millis), point));
        }
    }
}
