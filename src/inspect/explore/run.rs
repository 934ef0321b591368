//! One run of the program: answering its choices, and stopping it if it does not end.
//!
//! Once a run has made a link, its choices are *bounded*. A conversation takes hundreds of turns, and
//! no two runs of it can be merged, so to try each timing would be hopeless. A millisecond is then a
//! choice only if it would make a timer due, and each answer but 0 has a [`Cost`].

use super::exploration::Gap;
use super::schedule::Schedule;
use super::scout::Scout;
use crate::inspect::link::{Cost, Fork, Network, Pilot};
use crate::observe::{Choice, Event, Kind, Now, Observer, Work};
use crate::{Builder, Clock, Phase, time};
use foldhash::HashMap;
use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::{Duration, Instant};

/// A run is stopped after this many turns, sleeps, or messages that could be varied.
const MAX_TURNS: usize = 100_000;
const MAX_MESSAGES: usize = 10_000;

/// A program that turns this often at one instant is taken to be spinning until a timer fires.
const MAX_TURNS_AT_ONE_INSTANT: usize = 1000;

pub(super) struct Run {
    schedule: Schedule,
    pub scout: Option<Scout>,
    pub network: Rc<Network>,
    /// How many choices the schedule has been asked about.
    choices: usize,
    /// A hash of the bounded choices and the messages so far.
    course: u64,
    /// How the run has strayed from its schedule, if it has.
    misfit: Option<String>,
    /// Time has passed since the last callback or phase began, and may not pass again until the next.
    has_stalled: bool,
    /// Whether the loop is running. Between runs, a handle can still make it read the clock.
    is_running: bool,
    now: Duration,
    deadlines: HashMap<Work, Duration>,
    /// When the jobs were last left running, unless one has finished since.
    jobs_waited_at: Option<Duration>,
    /// The test vouches for tokio's sockets and jobs, so its timers have to be covered.
    pub trusts_tokio: bool,
    pub length: Length,
    gaps: BTreeSet<Gap>,
}

/// How long a run has lasted.
#[derive(Default)]
pub(super) struct Length {
    pub events: usize,
    turns: usize,
    sleeps: usize,
    messages: usize,
    last_turn_began: Duration,
    turns_at_that_instant: usize,
    is_spinning: bool,
    /// When to stop it, on the real clock.
    pub deadline: Option<Instant>,
    pub is_out_of_time: bool,
}

impl Length {
    pub fn was_stopped(&self) -> bool {
        self.is_endless() || self.is_out_of_time
    }

    fn is_endless(&self) -> bool {
        self.turns.max(self.sleeps) > MAX_TURNS || self.messages > MAX_MESSAGES
    }

    fn count_turn(&mut self, now: Duration) {
        self.turns += 1;
        if now != std::mem::replace(&mut self.last_turn_began, now) {
            self.turns_at_that_instant = 0;
        }
        self.turns_at_that_instant += 1;
        self.is_spinning |= self.turns_at_that_instant > MAX_TURNS_AT_ONE_INSTANT;
        self.is_out_of_time |= self.deadline.is_some_and(|deadline| Instant::now() > deadline);
        if self.was_stopped() {
            crate::stop();
        }
    }
}

impl Run {
    /// With no scout, it is a replay. `search` is the same for all the runs of one search.
    pub fn new(schedule: Schedule, scout: Option<Scout>, search: u64) -> Self {
        Run {
            schedule,
            scout,
            network: Network::new(search),
            choices: 0,
            course: 0,
            misfit: None,
            has_stalled: false,
            is_running: false,
            now: Duration::ZERO,
            deadlines: HashMap::default(),
            jobs_waited_at: None,
            trusts_tokio: false,
            length: Length::default(),
            gaps: BTreeSet::new(),
        }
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

    /// Why the schedule does not fit the program, now that the run is over.
    pub fn misfit(&self) -> Option<String> {
        let unreached = self.schedule.last_index().filter(|last| *last >= self.choices);
        let unreached = unreached.map(|last| format!("the run ended before its choice {last}"));
        self.misfit.clone().or(unreached)
    }

    /// Whether the run did not come to the point at which its schedule had branched off.
    fn has_strayed(&self) -> bool {
        self.scout.as_ref().is_some_and(|scout| scout.expected.is_some())
    }

    /// Whether a real server's timing may have changed this run, or the one that it branched off.
    pub fn was_disturbed(&self) -> bool {
        self.network.was_late() || self.has_strayed() && self.network.has_outside_server()
    }

    pub fn gaps(&self) -> impl Iterator<Item = Gap> {
        let at_end = [
            (Gap::Endless, self.length.is_spinning || self.length.is_endless()),
            (Gap::Unrepeatable, self.has_strayed()),
            (Gap::ServerTiming, self.was_disturbed()),
            (Gap::Outside, self.network.is_bypassed()),
            (Gap::Tokio, self.network.has_tokio() && !self.trusts_tokio),
            (Gap::TooLarge, self.scout.as_ref().is_some_and(|it| it.is_too_large)),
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
        } else if self.length.is_spinning {
            usize::from(is_about_time)
        } else if self.network.has_links() {
            self.answer_beside_links(choice)
        } else {
            self.follow_schedule(choice)
        };
        self.has_stalled |= is_about_time && answer > 0;
        if !self.network.has_links()
            && let Some(scout) = self.active_scout()
        {
            scout.state.answered(choice, answer);
        }
        answer
    }

    fn follow_schedule(&mut self, choice: Choice) -> usize {
        let needs_version_2 = matches!(choice, Choice::LaterJob { .. } | Choice::SlowJobs);
        let Some(index) = self.count_choice(needs_version_2) else { return 0 };
        let last = self.schedule.last_index();
        let may_stall = choice == Choice::Millisecond && self.is_running;
        if let Some(scout) = self.active_scout() {
            if Some(index) == last {
                let fingerprint = scout.state.fingerprint(choice);
                scout.expected.take_if(|expected| *expected == fingerprint);
            } else if Some(index) > last {
                scout.note_branch_point(index, choice, may_stall);
            }
        }
        self.scheduled_answer(index, if may_stall { usize::MAX } else { choice.options() })
    }

    fn answer_beside_links(&mut self, choice: Choice) -> usize {
        let options = choice.options();
        // To leave the jobs running costs one switch, however many messages then overtake them.
        let waiting = if self.jobs_waited_at == Some(self.now) { Cost::Free } else { Cost::Switch };
        let wait = match choice {
            Choice::Millisecond => {
                let soon = self.now + Duration::from_millis(1);
                if !self.deadlines.values().any(|&due| self.now < due && due <= soon) {
                    return 0;
                }
                None
            }
            // The job finishes just before the timer, or else after it.
            Choice::Sleep { .. } => return self.follow_bounded(2, |_| Cost::Free),
            Choice::Job { may_wait: true, .. } | Choice::SlowJobs => Some(options - 1),
            _ => None,
        };
        let cost = |answer| if Some(answer) == wait { waiting } else { Cost::Switch };
        let answer = self.follow_bounded(options, cost);
        if Some(answer) == wait {
            self.jobs_waited_at = Some(self.now);
        }
        answer
    }

    fn follow_bounded(&mut self, options: usize, cost: impl Fn(usize) -> Cost) -> usize {
        let Some(index) = self.count_choice(true) else { return 0 };
        self.add_to_course(options as u64);
        let (course, last) = (self.course, self.schedule.last_index());
        if Some(index) == last && self.schedule.checksum.is_some_and(|it| it != checksum(course)) {
            self.misfit.get_or_insert(format!("other messages came before its choice {index}"));
        }
        if let Some(scout) = self.active_scout() {
            if Some(index) == last {
                scout.expected.take_if(|expected| *expected == course);
            } else if Some(index) > last {
                scout.note_bounded(index, course, (1..options).map(|it| (it, cost(it))).collect());
            }
        }
        let answer = self.scheduled_answer(index, options);
        self.add_to_course(answer as u64);
        answer
    }

    /// The choice's number, unless the schedule's version gives it none.
    fn count_choice(&mut self, needs_version_2: bool) -> Option<usize> {
        match &mut self.scout {
            Some(scout) => scout.is_version_2 |= needs_version_2,
            None if needs_version_2 && !self.schedule.is_version_2 => return None,
            None => {}
        }
        self.choices += 1;
        Some(self.choices - 1)
    }

    fn scheduled_answer(&mut self, index: usize, options: usize) -> usize {
        let answer = self.schedule.answer(index);
        if answer >= options {
            self.misfit.get_or_insert(format!("its choice {index} has no answer {answer}"));
        }
        answer.min(options - 1)
    }

    /// FNV-1a, on words. Stored schedules hold a checksum of this, so it can never change.
    fn add_to_course(&mut self, fact: u64) {
        self.course = (self.course ^ (fact + 1)).wrapping_mul(0x100_0000_01b3);
    }

    fn observe(&mut self, event: &Event, now: Now<'_>) {
        self.length.events += 1;
        self.now = now.elapsed();
        self.network.observe(event, self.now);
        let has_links = self.network.has_links();
        let hides_timers = has_links || self.trusts_tokio && self.network.has_tokio();
        if let Some(scout) = self.active_scout() {
            // The fingerprints know nothing of tokio's timers or a link's delays, so they need the time.
            scout.findings.reads_clock |= hides_timers;
            if !has_links {
                scout.observe(event, now);
            }
            if hides_timers && !has_links && matches!(event, Event::PhaseBegan(Phase::Poll)) {
                scout.state.note_tokio_runs();
            }
        }
        match *event {
            Event::TurnBegan => self.length.count_turn(self.now),
            Event::Woke => self.length.sleeps += 1,
            Event::PhaseBegan(_) => (self.has_stalled, self.is_running) = (false, true),
            Event::CallbackBegan(_) => self.has_stalled = false,
            Event::Returned => self.is_running = false,
            Event::Armed { work, due } => drop(self.deadlines.insert(work, due)),
            Event::Released(work) => drop(self.deadlines.remove(&work)),
            Event::JobBegan { .. } => self.jobs_waited_at = None,
            Event::Created { work, .. } => self.gaps.extend(match work.kind() {
                Kind::Remote => Some(Gap::Outside),
                Kind::Frame => Some(Gap::Frames),
                _ => None,
            }),
            _ => {}
        }
    }
}

/// What a schedule stores of a course.
pub(super) fn checksum(course: u64) -> u16 {
    (course ^ course >> 16 ^ course >> 32 ^ course >> 48) as u16
}

impl Pilot for RefCell<Run> {
    fn choose(&self, fork: Fork) -> usize {
        self.borrow_mut().follow_bounded(fork.options, |_| fork.cost)
    }

    fn note_message(&self, step: Option<u64>) {
        let mut run = self.borrow_mut();
        // A conversation takes no time, but that is no spin.
        run.length.turns_at_that_instant = 0;
        if let Some(step) = step {
            run.length.messages += 1;
            run.add_to_course(step);
        }
    }
}

struct RunObserver(Rc<RefCell<Run>>);

impl Observer for RunObserver {
    fn observe(&self, event: Event, now: Now<'_>) {
        let mut run = self.0.borrow_mut();
        match event {
            Event::PhaseBegan(_) if !run.is_running => run.network.enter(self.0.clone()),
            Event::Returned => run.network.leave(),
            _ => {}
        }
        run.observe(&event, now);
    }
}
