//! Recognising a point that another run has reached already.
//!
//! A program that repeats is in the same state after the same callbacks. So two runs have the same
//! future if they agree on those, on their place in the turn, and on how far off each deadline is.
//! Most timings differ in none of that, which is what keeps the search small.

use crate::Phase;
use crate::observe::{Choice, Event, Kind, Work};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

pub(super) const MILLISECOND: Duration = Duration::from_millis(1);

#[derive(Default)]
pub(super) struct Situation {
    /// The program reads the clock, so the time of each callback is part of its state.
    timed: bool,
    /// Every callback so far, and what it scheduled.
    history: DefaultHasher,
    now: Duration,
    place: Place,
    /// In the order set.
    deadlines: Vec<Deadline>,
    /// Jobs that have finished, and wait for their callbacks.
    finished: Vec<Work>,
    /// The time by which this timers phase judges what is due.
    pass: Option<Duration>,
    /// When the timer that is running began: an interval counts from there.
    timer_began: Option<Duration>,
    /// The last clock reading of a phase that ran timers. The next waits a millisecond past it.
    last_reading: Option<Duration>,
}

#[derive(Default, Hash)]
struct Place {
    phase: Option<Phase>,
    /// The turn has polled, so its timers phase is the closing one.
    has_polled: bool,
    callbacks_in_phase: usize,
    /// Since the last event.
    choices: usize,
}

struct Deadline {
    /// `None` once cleared or moved. The loop may still wake for it, and its list keeps its place.
    timer: Option<Work>,
    due: Duration,
    delay: Duration,
}

impl Situation {
    pub fn new(timed: bool) -> Self {
        Situation { timed, ..Situation::default() }
    }

    pub fn hear(&mut self, event: Event, now: Duration) {
        (self.now, self.place.choices) = (now, 0);
        match event {
            Event::TurnBegan => self.place.has_polled = false,
            Event::PhaseBegan(phase) => self.begin_phase(phase),
            Event::Created { work, name, location } => self.note((work, name, location.line())),
            Event::Armed { work, due } => {
                self.abandon_deadline(work);
                let delay = due.saturating_sub(now);
                self.deadlines.push(Deadline { timer: Some(work), due, delay });
            }
            Event::JobBegan { work, .. } => self.finished.push(work),
            Event::CallbackBegan(work) => self.begin_callback(work),
            Event::CallbackEnded(work) if work.kind() == Kind::Timer => self.timer_began = None,
            Event::Released(work) => self.abandon_deadline(work),
            _ => {}
        }
    }

    /// Hears the answer to a choice, which may move the clock before any event tells of it.
    pub fn answered(&mut self, choice: Choice, answer: usize) {
        self.place.choices += 1;
        match choice {
            Choice::Millisecond => {
                self.now += MILLISECOND * answer as u32;
                if self.place.phase == Some(Phase::Timers) {
                    self.pass.get_or_insert(self.now);
                    if self.place.callbacks_in_phase > 0 {
                        self.last_reading = Some(self.now);
                    }
                }
            }
            Choice::Sleep { millis } => self.now += Duration::from_millis((millis - answer) as u64),
            _ => {}
        }
    }

    /// Equal for two situations that have the same future.
    pub fn fingerprint(&self, question: impl Hash) -> u64 {
        let mut hasher = self.history.clone();
        let since = |time: Option<Duration>| time.map(|time| self.now - time);
        (question, &self.place, &self.finished, since(self.timer_began)).hash(&mut hasher);
        (since(self.pass), self.timed.then_some(self.now)).hash(&mut hasher);

        let horizon = self.pass.unwrap_or(self.now);
        let mut overdue = Vec::new();
        for Deadline { timer, due, delay } in &self.deadlines {
            if *due > horizon {
                (timer, *due - horizon).hash(&mut hasher);
            } else {
                overdue.push((*due, timer, *delay));
            }
        }
        // How late a timer is makes no difference, only how it stands to those of other delays.
        for &(due, timer, delay) in &overdue {
            timer.hash(&mut hasher);
            let others = overdue.iter().filter(|other| other.2 != delay);
            others.for_each(|other| due.cmp(&other.0).hash(&mut hasher));
        }
        (!overdue.is_empty() && self.last_reading == Some(self.now)).hash(&mut hasher);
        hasher.finish()
    }

    fn note(&mut self, fact: impl Hash) {
        (fact, self.timed.then_some(self.now)).hash(&mut self.history);
    }

    fn begin_phase(&mut self, phase: Phase) {
        if let Some(pass) = self.pass.take() {
            // Passing an abandoned deadline reorders the loop's lists, and no event says so.
            let before = self.deadlines.len();
            self.deadlines.retain(|deadline| deadline.timer.is_some() || deadline.due > pass);
            if self.deadlines.len() < before {
                self.note(self.deadlines.len());
            }
        }
        let has_polled = self.place.has_polled || phase == Phase::Poll;
        self.place = Place { phase: Some(phase), has_polled, ..Place::default() };
    }

    fn begin_callback(&mut self, work: Work) {
        self.note(work);
        self.place.callbacks_in_phase += 1;
        self.finished.retain(|&job| job != work);
        if work.kind() == Kind::Timer {
            self.deadlines.retain(|deadline| deadline.timer != Some(work));
            (self.timer_began, self.last_reading) = (Some(self.now), Some(self.now));
        }
    }

    fn abandon_deadline(&mut self, work: Work) {
        for deadline in &mut self.deadlines {
            deadline.timer.take_if(|timer| *timer == work);
        }
    }
}
