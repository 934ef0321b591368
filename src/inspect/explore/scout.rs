//! The part of a run that looks for the choices that could go another way. A replay has none.

use super::crossings::{CauseTracker, Findings};
use super::state::LoopState;
use crate::inspect::link::Cost;
use crate::observe::{Choice, Event, Now};
use std::cell::RefCell;
use std::collections::{BTreeSet, HashSet};
use std::rc::Rc;

/// Each step of the search costs as much as the state is large, so a larger one is not followed.
const MAX_STATE_SIZE: usize = 2000;

/// One run notes no more alternatives than this, which bounds its memory.
const MAX_ALTERNATIVES: usize = 1_000_000;

/// Nearly every branch point costs a run, so a run notes only this many more than the budget has left.
const SPARE_BRANCH_POINTS: usize = 100;

/// A choice that was answered with 0, and could have been answered otherwise.
pub(super) struct BranchPoint {
    /// The choice's number in the run.
    pub index: usize,
    /// Whether a choice that only version 2 counts has come by then.
    pub is_version_2: bool,
    pub fingerprint: u64,
    pub alternatives: Alternatives,
}

pub(super) enum Alternatives {
    /// Time may pass here. These are the fingerprints of where 0 ms, 1 ms and so on would lead.
    Stalls(Vec<u64>),
    /// The answers that are worth trying, other than 0.
    Answers(Vec<usize>),
    /// The run has a link, so each answer has a cost. The fingerprint is the run's course.
    Bounded(Vec<(usize, Cost)>),
}

#[derive(Default)]
pub(super) struct Scout {
    pub findings: Findings,
    /// The branch points past the end of the schedule.
    pub branch_points: Vec<BranchPoint>,
    /// The points that earlier runs have searched. From one of them on, this run has nothing new.
    searched: Rc<RefCell<HashSet<u64>>>,
    has_met_searched: bool,
    pub is_version_2: bool,
    stall_millis: usize,
    /// Whether the schedule has used fewer switches than a run may.
    may_switch: bool,
    /// The budget would not allow more answers than this to be tried at one point.
    max_answers: usize,
    alternatives_noted: usize,
    /// There were more branch points than it could keep.
    pub is_full: bool,
    pub state: LoopState,
    causes: CauseTracker,
    /// The fingerprint that the schedule's last choice should have, until it has been found so.
    pub expected: Option<u64>,
    pub is_too_large: bool,
}

impl Scout {
    pub fn new(
        findings: Findings,
        searched: Rc<RefCell<HashSet<u64>>>,
        expected: Option<u64>,
        (stall_millis, may_switch): (usize, bool),
        budget: usize,
    ) -> Self {
        let (state, max_answers) = (LoopState::new(findings.reads_clock), budget.saturating_add(1));
        let blank = Scout::default();
        Scout {
            findings,
            searched,
            expected,
            stall_millis,
            may_switch,
            max_answers,
            state,
            ..blank
        }
    }

    pub fn observe(&mut self, event: &Event, now: Now<'_>) {
        // A reading at time zero is the same in every run, so it does not count.
        self.findings.reads_clock |= !now.last_read().is_zero();
        self.findings.is_busy |= self.state.is_busy_time(now.elapsed());
        self.state.observe(event, now.elapsed());
        self.causes.observe(event);
        if let Event::Armed { work, .. } = *event {
            self.causes.arm(work, self.state.latest_delay(), &mut self.findings);
        }
        self.is_too_large = self.state.size() > MAX_STATE_SIZE;
    }

    pub fn note_branch_point(&mut self, index: usize, choice: Choice, may_stall: bool) {
        if self.has_met_searched || self.is_full {
            return;
        }
        let fingerprint = self.state.fingerprint(choice);
        if self.searched.borrow().contains(&fingerprint) {
            self.has_met_searched = true;
            return;
        }
        let every_answer = || Vec::from_iter((1..choice.options()).take(self.max_answers));
        let mut is_cut_short = false;
        let alternatives = match choice {
            Choice::Millisecond => {
                let longest = if may_stall { self.stall_millis.min(self.max_answers) } else { 1 };
                is_cut_short = may_stall && longest < self.stall_millis;
                let leads_to = |millis| self.state.fingerprint_after_stall(millis);
                Alternatives::Stalls((0..=longest).map(leads_to).collect())
            }
            Choice::Sleep { millis } => {
                let crossings = self.findings.crossings(self.state.deadlines_after(millis));
                let within = |all: BTreeSet<usize>| all.range(1..millis).copied().collect();
                Alternatives::Answers(crossings.map_or_else(every_answer, within))
            }
            _ => Alternatives::Answers(every_answer()),
        };
        self.add(index, fingerprint, alternatives);
        self.is_full |= is_cut_short;
    }

    /// Like `note_branch_point`, once the run has a link. No two such points are taken to be alike,
    /// because nothing shows the state of a server.
    pub fn note_bounded(&mut self, index: usize, course: u64, mut answers: Vec<(usize, Cost)>) {
        answers.retain(|&(_, cost)| cost != Cost::Switch || self.may_switch);
        if !self.has_met_searched && !self.is_full && !answers.is_empty() {
            self.add(index, course, Alternatives::Bounded(answers));
        }
    }

    fn add(&mut self, index: usize, fingerprint: u64, alternatives: Alternatives) {
        let most_points = self.max_answers.saturating_add(SPARE_BRANCH_POINTS);
        if self.branch_points.len() > most_points || self.alternatives_noted > MAX_ALTERNATIVES {
            self.is_full = true;
            return;
        }
        self.alternatives_noted += match &alternatives {
            Alternatives::Stalls(leads_to) => leads_to.len(),
            Alternatives::Answers(answers) => answers.len(),
            Alternatives::Bounded(answers) => answers.len(),
        };
        let is_version_2 = self.is_version_2;
        self.branch_points.push(BranchPoint { index, is_version_2, fingerprint, alternatives });
    }
}
