//! Which path to run next.
//!
//! The search goes in rounds: every path with no long stall, then every path with one, and so on.
//! Within a round it is breadth-first, so each outcome is found by its plainest schedule. A point
//! is first reached with the fewest stalls that can reach it, and so is never worth searching again.
//!
//! Where a round's paths vary a link, those with the fewest switches and faults come first.

use super::crossings::Findings;
use super::run::checksum;
use super::schedule::Schedule;
use super::scout::{Alternatives, Scout};
use crate::inspect::link::Cost;
use std::cell::RefCell;
use std::collections::{BTreeMap, HashSet, VecDeque};
use std::mem::take;
use std::rc::Rc;

/// A schedule that has yet to be run. Many thousands may wait, so those of one run share their start.
#[derive(Clone, Default)]
pub(super) struct Path {
    start: Rc<Schedule>,
    /// Its last choice and answer. The first path has none, and 0 is no answer that is listed.
    step: (u32, u32),
    /// The fingerprint of the point at which it gives that answer.
    branched_at: u64,
    is_version_2: bool,
    is_bounded: bool,
    switches: u16,
    faults: u16,
}

impl Path {
    pub fn schedule(&self) -> Schedule {
        let step = (self.step.0 as usize, self.step.1 as usize);
        let checksum = self.is_bounded.then(|| checksum(self.branched_at));
        if self.is_first() {
            Schedule::default()
        } else {
            self.start.then(step, self.is_version_2, checksum)
        }
    }

    /// How many switches and faults it has.
    pub fn cost(&self) -> usize {
        usize::from(self.switches) + usize::from(self.faults)
    }

    fn is_first(&self) -> bool {
        self.step.1 == 0
    }
}

#[derive(Default)]
pub(super) struct Search {
    findings: Findings,
    stall_millis: usize,
    max_switches: usize,
    /// How many long stalls each path of this round has.
    stalls: usize,
    /// By cost.
    this_round: BTreeMap<usize, VecDeque<Path>>,
    /// How many paths those are.
    queued: usize,
    /// Each of these ends in a long stall, and comes with the fingerprint of where that leads.
    next_round: Vec<(Path, u64)>,
    next_round_leads_to: HashSet<u64>,
    /// The fingerprints of the branch points whose alternatives have been queued.
    searched: Rc<RefCell<HashSet<u64>>>,
    /// The fingerprints of the points just after time has passed, or might have, that a path has
    /// reached or will reach. Many stalls lead to one such point, and only the first needs a run.
    reached: HashSet<u64>,
    /// The first round that lacks a path, because there was no space for it.
    first_cut_round: Option<usize>,
}

impl Search {
    pub fn new(findings: Findings, stall_millis: usize, max_switches: usize) -> Self {
        let mut search = Search { findings, stall_millis, max_switches, ..Search::default() };
        search.queue(Path::default());
        search
    }

    /// Forgets all paths, and starts again from the first.
    pub fn restart(&mut self) {
        *self = Search::new(take(&mut self.findings), self.stall_millis, self.max_switches);
    }

    pub fn next_path(&mut self) -> Option<Path> {
        if self.queued == 0 {
            self.stalls += 1;
            self.next_round_leads_to.clear();
            for (path, leads_to) in take(&mut self.next_round) {
                if self.reached.insert(leads_to) {
                    self.queue(path);
                }
            }
        }
        self.this_round.values_mut().find_map(VecDeque::pop_front).inspect(|_| self.queued -= 1)
    }

    /// How many long stalls the latest path has.
    pub fn stalls(&self) -> usize {
        self.stalls
    }

    pub fn queued(&self) -> usize {
        self.queued + self.next_round.len()
    }

    pub fn first_cut_round(&self) -> Option<usize> {
        self.first_cut_round
    }

    pub fn scout(&self, path: &Path, budget: usize) -> Scout {
        let (findings, searched) = (self.findings.clone(), self.searched.clone());
        let limits = (self.stall_millis, usize::from(path.switches) < self.max_switches);
        let expected = (!path.is_first()).then_some(path.branched_at);
        Scout::new(findings, searched, expected, limits, budget)
    }

    /// Queues the ways in which the run of `path` could have gone on, as far as `budget` could reach.
    pub fn extend(&mut self, path: &Path, scout: Scout, budget: usize) {
        let Scout { findings, branch_points, is_full, .. } = scout;
        let is_bounded = |it: &Alternatives| matches!(it, Alternatives::Bounded(_));
        let has_fingerprints = !self.searched.borrow().is_empty()
            || !branch_points.iter().all(|point| is_bounded(&point.alternatives));
        let has_merged_too_much = has_fingerprints && findings.go_beyond(&self.findings);
        self.findings = findings;
        if has_merged_too_much {
            // The search so far has merged points that this program can tell apart.
            return self.restart();
        }
        if is_full {
            self.cut_round(self.stalls);
        }
        let start = Rc::new(path.schedule());
        for point in branch_points {
            // One path more than can be run is kept, so that the search ends by its budget.
            let capacity = budget.saturating_add(1);
            let is_bounded = is_bounded(&point.alternatives);
            if !is_bounded
                && (self.queued >= capacity
                    || !self.searched.borrow_mut().insert(point.fingerprint))
            {
                break;
            }
            let branch = |answer: usize, cost| Path {
                start: start.clone(),
                step: (point.index as u32, u32::try_from(answer).unwrap_or(u32::MAX)),
                branched_at: point.fingerprint,
                is_version_2: point.is_version_2,
                is_bounded,
                switches: path.switches.saturating_add((cost == Cost::Switch).into()),
                faults: path.faults.saturating_add((cost == Cost::Fault).into()),
            };
            let free = |answer| branch(answer, Cost::Free);
            match point.alternatives {
                Alternatives::Stalls(leads_to) => self.queue_stalls(&leads_to, free, budget),
                Alternatives::Answers(all) => all.into_iter().for_each(|it| self.queue(free(it))),
                Alternatives::Bounded(all) => {
                    all.into_iter().for_each(|(answer, cost)| self.queue(branch(answer, cost)));
                }
            }
            while self.queued > capacity {
                self.this_round.values_mut().rev().find_map(VecDeque::pop_back);
                self.queued -= 1;
            }
        }
    }

    fn queue(&mut self, path: Path) {
        self.this_round.entry(path.cost()).or_default().push_back(path);
        self.queued += 1;
    }

    fn cut_round(&mut self, round: usize) {
        self.first_cut_round = Some(self.first_cut_round.map_or(round, |first| first.min(round)));
    }

    fn queue_stalls(&mut self, leads_to: &[u64], path: impl Fn(usize) -> Path, budget: usize) {
        self.reached.insert(leads_to[0]);
        if self.reached.insert(leads_to[1]) {
            self.queue(path(1));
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
