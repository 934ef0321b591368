//! Recognising a point that another run has reached already.
//!
//! A program that repeats is in the same state after the same callbacks. So two runs have the same
//! future if they agree on those, on their position in the turn, and on how far off each deadline is.
//! Most timings differ in none of that, which is what keeps the search small.
//!
//! The explorer sees the loop only through its events and choices, so `LoopState` is a model of the
//! loop's timers, kept in step with those. `docs/ordering.md` has the rules that it mirrors.

use crate::Phase;
use crate::observe::{Choice, Event, Kind, Work};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

#[derive(Clone, Default)]
pub(super) struct LoopState {
    /// The program reads the clock, so the time of each callback is part of its state.
    reads_clock: bool,
    /// A hash of every callback so far, and of what it scheduled.
    history: DefaultHasher,
    now: Duration,
    position: Position,
    /// In the order set.
    deadlines: Vec<Deadline>,
    /// Jobs that have finished, and wait for their callbacks.
    finished: Vec<Work>,
    /// The clock's reading at the start of this timers phase. Only what was due by then runs in it.
    pass: Option<Duration>,
    /// When the timer that is running began: an interval counts from there.
    timer_began: Option<Duration>,
    /// The last timer to run, and its delay.
    last_fired: Option<(Work, Duration)>,
    /// The last clock reading in a phase that ran timers. No timer runs until 1 ms after it.
    last_reading: Option<Duration>,
    /// The same, leaving out readings in a drain. The drain after the phase's last timer comes too
    /// late to count, and events do not tell which timer is the last.
    last_sure_reading: Option<Duration>,
}

#[derive(Clone, Default, Hash)]
struct Position {
    phase: Option<Phase>,
    /// The turn has polled, so its timers phase is the closing one.
    has_polled: bool,
    callbacks_in_phase: usize,
    /// How many choices have been made since the last event.
    choices: usize,
}

#[derive(Clone)]
struct Deadline {
    /// `None` once the timer is cleared or refreshed. Such an abandoned deadline still matters: the
    /// loop may wake for it, and the list of its delay keeps it as its expiry.
    timer: Option<Work>,
    due: Duration,
    delay: Duration,
}

impl LoopState {
    pub fn new(reads_clock: bool) -> Self {
        LoopState { reads_clock, ..LoopState::default() }
    }

    pub fn observe(&mut self, event: &Event, now: Duration) {
        (self.now, self.position.choices) = (now, 0);
        match *event {
            Event::TurnBegan => self.position.has_polled = false,
            Event::PhaseBegan(phase) => self.begin_phase(phase),
            Event::Created { work, name, location, .. } => self.note((work, name, location.line())),
            Event::Armed { work, due } => {
                self.abandon_deadline(work);
                // An interval has used up some of its delay by now.
                let period = self.last_fired.filter(|fired| fired.0 == work).map(|fired| fired.1);
                let delay = due.saturating_sub(now).max(period.unwrap_or_default());
                self.deadlines.push(Deadline { timer: Some(work), due, delay });
            }
            Event::JobBegan { work, .. } => self.finished.push(work),
            Event::CallbackBegan(work) => self.begin_callback(work),
            Event::CallbackEnded(work) if work.kind() == Kind::Timer => self.timer_began = None,
            Event::Released(work) => self.abandon_deadline(work),
            _ => {}
        }
    }

    /// tokio's tasks are about to run, and may set timers of which no event tells.
    pub fn note_tokio_runs(&mut self) {
        self.note(self.now);
    }

    /// Takes in the answer to a choice, which may move the clock before any event tells of it.
    pub fn answered(&mut self, choice: Choice, answer: usize) {
        self.position.choices += 1;
        match choice {
            Choice::Millisecond => {
                self.now = self.now.saturating_add(Duration::from_millis(answer as u64));
                if self.position.phase == Some(Phase::Timers) && self.pass.is_none() {
                    self.pass = Some(self.now);
                    self.pass_abandoned_deadlines(self.is_held_back());
                } else if self.pass.is_some() {
                    self.last_reading = Some(self.now);
                    if self.timer_began.is_some() {
                        self.last_sure_reading = self.last_reading;
                    }
                }
            }
            Choice::Sleep { millis } => self.now += Duration::from_millis((millis - answer) as u64),
            _ => {}
        }
    }

    /// How many entries each event and each fingerprint has to go through.
    pub fn size(&self) -> usize {
        self.deadlines.len() + self.finished.len()
    }

    /// Whether an event at `now` shows that a callback after the script has taken time.
    pub fn is_busy_time(&self, now: Duration) -> bool {
        let position = &self.position;
        now > self.now && position.callbacks_in_phase > 0 && position.phase != Some(Phase::Script)
    }

    /// The delay of the timer that has just been armed, in milliseconds.
    pub fn latest_delay(&self) -> usize {
        self.deadlines.last().map_or(0, |deadline| whole_millis(deadline.delay))
    }

    /// The deadlines, in milliseconds from the end of a sleep that begins now.
    pub fn deadlines_after(&self, sleep: usize) -> impl Iterator<Item = usize> {
        let ahead = self.deadlines.iter().map(|deadline| deadline.due.saturating_sub(self.now));
        ahead.map(move |ahead| whole_millis(ahead).saturating_sub(sleep))
    }

    /// The fingerprint that this state would have just after a stall of `millis`.
    pub fn fingerprint_after_stall(&self, millis: usize) -> u64 {
        let mut after = self.clone();
        after.answered(Choice::Millisecond, millis);
        after.fingerprint(Choice::Millisecond)
    }

    /// A hash of all that the future depends on, as `choice` is about to be made.
    pub fn fingerprint(&self, choice: Choice) -> u64 {
        let mut hasher = self.history.clone();
        let since = |time: Option<Duration>| time.map(|time| self.now - time);
        (choice, &self.position, &self.finished, since(self.timer_began)).hash(&mut hasher);
        (since(self.pass), self.reads_clock.then_some(self.now)).hash(&mut hasher);

        let horizon = self.pass.unwrap_or(self.now);
        for deadline in self.deadlines.iter().filter(|deadline| deadline.due > horizon) {
            (deadline.timer, deadline.due - horizon).hash(&mut hasher);
        }
        let overdue = self.overdue(horizon);
        ((!overdue.is_empty()).then(|| self.is_held_back()), overdue).hash(&mut hasher);
        hasher.finish()
    }

    /// Whether timers that are due must wait for the clock to move, by `last_reading` and by
    /// `last_sure_reading`. States are alike only if they agree on both.
    fn is_held_back(&self) -> (bool, bool) {
        (self.last_reading == Some(self.now), self.last_sure_reading == Some(self.now))
    }

    /// The overdue timers, ranked. How late one is makes no difference, only whether it is due
    /// before a timer of another delay. So neighbours of one delay share a rank.
    fn overdue(&self, horizon: Duration) -> Vec<(Option<Work>, usize)> {
        let mut overdue = Vec::from_iter(self.deadlines.iter().filter(|it| it.due <= horizon));
        overdue.sort_by_key(|deadline| deadline.due);
        let (mut ranked, mut rank, mut stretch) = (Vec::new(), 0, None);
        for tied in overdue.chunk_by(|a, b| a.due == b.due) {
            let delay = Some(tied[0].delay).filter(|&one| tied.iter().all(|it| it.delay == one));
            rank += usize::from(delay.is_none() || delay != stretch);
            stretch = delay;
            ranked.extend(tied.iter().map(|deadline| (deadline.timer, rank)));
        }
        ranked
    }

    fn note(&mut self, fact: impl Hash) {
        (fact, self.reads_clock.then_some(self.now)).hash(&mut self.history);
    }

    /// When the timers phase passes an abandoned deadline, it moves that list back in the expiry
    /// queue. No event says so, so this adds it to the history.
    fn pass_abandoned_deadlines(&mut self, held_back: (bool, bool)) {
        let Some(pass) = self.pass else { return };
        let is_passed = |deadline: &Deadline| deadline.timer.is_none() && deadline.due <= pass;
        if self.deadlines.iter().any(is_passed) {
            self.note((self.overdue(pass), held_back));
            self.deadlines.retain(|deadline| held_back.0 || !is_passed(deadline));
        }
    }

    fn begin_phase(&mut self, phase: Phase) {
        self.pass = None;
        let has_polled = self.position.has_polled || phase == Phase::Poll;
        self.position = Position { phase: Some(phase), has_polled, ..Position::default() };
    }

    fn begin_callback(&mut self, work: Work) {
        self.note(work);
        self.position.callbacks_in_phase += 1;
        self.finished.retain(|&job| job != work);
        if let Some(index) = self.deadlines.iter().position(|it| it.timer == Some(work)) {
            self.last_fired = Some((work, self.deadlines.remove(index).delay));
            self.timer_began = Some(self.now);
            self.last_reading = self.last_reading.max(self.pass);
            self.last_sure_reading = self.last_reading;
        }
    }

    fn abandon_deadline(&mut self, work: Work) {
        for deadline in &mut self.deadlines {
            deadline.timer.take_if(|timer| *timer == work);
        }
        // A timer that is running shows that the pass is under way.
        if self.timer_began.is_some() {
            self.pass_abandoned_deadlines((false, false));
        }
    }
}

pub(super) fn whole_millis(span: Duration) -> usize {
    usize::try_from(span.as_millis()).unwrap_or(usize::MAX)
}
