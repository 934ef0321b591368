//! One run of the program: answering its choices, and noting those that could go another way.

use super::crossings::{CauseTracker, Findings};
use super::exploration::Gap;
use super::schedule::Schedule;
use super::state::LoopState;
use crate::observe::{Choice, Event, Kind, Now, Observer};
use crate::{Builder, Clock, time};
use std::cell::RefCell;
use std::collections::{BTreeSet, HashSet};
use std::rc::Rc;
use std::time::Duration;

/// A run is stopped after this many turns.
const MAX_TURNS: usize = 100_000;

/// A program that turns this often at one instant is taken to be spinning until a timer fires.
const MAX_TURNS_AT_ONE_INSTANT: usize = 1000;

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
    /// Whether a `Choice::LaterJob` has been counted by then.
    pub counts_later_jobs: bool,
    pub fingerprint: u64,
    pub alternatives: Alternatives,
}

pub(super) enum Alternatives {
    /// Time may pass here. These are the fingerprints of where 0 ms, 1 ms and so on would lead.
    Stalls(Vec<u64>),
    /// The answers that are worth trying, other than 0.
    Answers(Vec<usize>),
}

/// The part of a run that looks for branch points. A replay has none.
#[derive(Default)]
pub(super) struct Scout {
    pub findings: Findings,
    /// The branch points past the end of the schedule.
    pub branch_points: Vec<BranchPoint>,
    /// The points that earlier runs have searched. From one of them on, this run has nothing new.
    searched: Rc<RefCell<HashSet<u64>>>,
    stall_millis: usize,
    has_met_searched: bool,
    has_met_later_job: bool,
    /// The budget would not allow more answers than this to be tried at one point.
    max_answers: usize,
    alternatives_noted: usize,
    /// There were more branch points than it could keep.
    pub is_full: bool,
    state: LoopState,
    causes: CauseTracker,
    /// The fingerprint that the schedule's last choice should have, until it has been found so.
    expected: Option<u64>,
    is_too_large: bool,
}

impl Scout {
    pub fn new(
        findings: Findings,
        searched: Rc<RefCell<HashSet<u64>>>,
        expected: Option<u64>,
        stall_millis: usize,
        budget: usize,
    ) -> Self {
        let state = LoopState::new(findings.reads_clock);
        let max_answers = budget.saturating_add(1);
        Scout { findings, searched, expected, stall_millis, max_answers, state, ..Scout::default() }
    }

    fn observe(&mut self, event: &Event, now: Now<'_>) {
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

    fn note_branch_point(&mut self, index: usize, choice: Choice, may_stall: bool) {
        if self.has_met_searched || self.is_full {
            return;
        }
        let fingerprint = self.state.fingerprint(choice);
        if self.searched.borrow().contains(&fingerprint) {
            self.has_met_searched = true;
            return;
        }
        let most_points = self.max_answers.saturating_add(SPARE_BRANCH_POINTS);
        if self.branch_points.len() > most_points || self.alternatives_noted > MAX_ALTERNATIVES {
            self.is_full = true;
            return;
        }
        let every_answer = || Vec::from_iter((1..choice.options()).take(self.max_answers));
        let alternatives = match choice {
            Choice::Millisecond => {
                let longest = if may_stall { self.stall_millis.min(self.max_answers) } else { 1 };
                self.is_full = may_stall && longest < self.stall_millis;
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
        self.alternatives_noted += match &alternatives {
            Alternatives::Stalls(leads_to) => leads_to.len(),
            Alternatives::Answers(answers) => answers.len(),
        };
        let counts_later_jobs = self.has_met_later_job;
        self.branch_points.push(BranchPoint {
            index,
            counts_later_jobs,
            fingerprint,
            alternatives,
        });
    }
}

#[derive(Default)]
pub(super) struct Run {
    schedule: Schedule,
    pub scout: Option<Scout>,
    /// How many choices the schedule has been asked about.
    choices: usize,
    turns: usize,
    /// Time has passed since the last callback or phase began, and may not pass again until the next.
    has_stalled: bool,
    /// Whether the loop is running. Between runs, a handle can still make it read the clock.
    is_running: bool,
    last_turn_began: Duration,
    turns_at_that_instant: usize,
    is_spinning: bool,
    pub events: usize,
    gaps: BTreeSet<Gap>,
}

impl Run {
    pub fn replay(schedule: Schedule) -> Self {
        Run { schedule, ..Run::default() }
    }

    pub fn searching(schedule: Schedule, scout: Scout) -> Self {
        Run { schedule, scout: Some(scout), ..Run::default() }
    }

    /// Sets up `builder` so that its runtime reports to this run, and follows its answers.
    pub fn steer(self, builder: Builder) -> (Rc<RefCell<Run>>, Builder) {
        let run = Rc::new(RefCell::new(self));
        let (observer, chooser) = (RunObserver(run.clone()), run.clone());
        let choose = move |choice| {
            let answer = chooser.borrow_mut().answer(choice);
            if choice == Choice::Millisecond && answer > 1 {
                // The loop lets one millisecond pass, so the rest of a stall is ours to spend.
                time::busy(Duration::from_millis(answer as u64 - 1));
                return 1;
            }
            answer
        };
        (run, builder.clock(Clock::Virtual).observer(observer).chooser(choose))
    }

    pub fn was_stopped(&self) -> bool {
        self.turns > MAX_TURNS
    }

    pub fn gaps(&self) -> impl Iterator<Item = Gap> {
        let scout = self.scout.as_ref();
        let at_end = [
            (Gap::Endless, self.is_spinning || self.was_stopped()),
            (Gap::Unrepeatable, scout.is_some_and(|it| it.expected.is_some())),
            (Gap::TooLarge, scout.is_some_and(|it| it.is_too_large)),
        ];
        let at_end = at_end.into_iter().filter_map(|(gap, applies)| applies.then_some(gap));
        self.gaps.iter().copied().chain(at_end)
    }

    fn active_scout(&mut self) -> Option<&mut Scout> {
        self.scout.as_mut().filter(|scout| !scout.is_too_large)
    }

    fn answer(&mut self, choice: Choice) -> usize {
        let is_about_time = choice == Choice::Millisecond;
        let answer = if is_about_time && self.has_stalled {
            0
        } else if self.is_spinning {
            usize::from(is_about_time)
        } else {
            self.follow_schedule(choice)
        };
        self.has_stalled |= is_about_time && answer > 0;
        if let Some(scout) = self.active_scout() {
            scout.state.answered(choice, answer);
        }
        answer
    }

    fn follow_schedule(&mut self, choice: Choice) -> usize {
        if let Choice::LaterJob { .. } = choice {
            match &mut self.scout {
                Some(scout) => scout.has_met_later_job = true,
                None if !self.schedule.counts_later_jobs => return 0,
                None => {}
            }
        }
        let (index, last) = (self.choices, self.schedule.last_index());
        let may_stall = choice == Choice::Millisecond && self.is_running;
        self.choices += 1;
        if let Some(scout) = self.active_scout() {
            if Some(index) == last {
                let fingerprint = scout.state.fingerprint(choice);
                scout.expected.take_if(|expected| *expected == fingerprint);
            } else if Some(index) > last {
                scout.note_branch_point(index, choice, may_stall);
            }
        }
        let answer = self.schedule.answer(index);
        if may_stall { answer } else { answer.min(choice.options() - 1) }
    }

    fn observe(&mut self, event: &Event, now: Now<'_>) {
        self.events += 1;
        if let Some(scout) = self.active_scout() {
            scout.observe(event, now);
        }
        match event {
            Event::TurnBegan => self.count_turn(now.elapsed()),
            Event::PhaseBegan(_) => (self.has_stalled, self.is_running) = (false, true),
            Event::CallbackBegan(_) => self.has_stalled = false,
            Event::Returned => self.is_running = false,
            Event::Created { work, .. } => self.gaps.extend(match work.kind() {
                Kind::Descriptor | Kind::Remote => Some(Gap::Outside),
                Kind::Frame => Some(Gap::Frames),
                _ => None,
            }),
            _ => {}
        }
    }

    fn count_turn(&mut self, now: Duration) {
        self.turns += 1;
        if now != std::mem::replace(&mut self.last_turn_began, now) {
            self.turns_at_that_instant = 0;
        }
        self.turns_at_that_instant += 1;
        self.is_spinning |= self.turns_at_that_instant > MAX_TURNS_AT_ONE_INSTANT;
        if self.was_stopped() {
            crate::stop();
        }
    }
}

struct RunObserver(Rc<RefCell<Run>>);

impl Observer for RunObserver {
    fn observe(&self, event: Event, now: Now<'_>) {
        self.0.borrow_mut().observe(&event, now);
    }
}
