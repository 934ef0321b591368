//! One run of the program: answering its choices, and noting those that could go another way.

use super::habits::{Habits, Lineages};
use super::schedule::Schedule;
use super::situation::Situation;
use crate::observe::{Choice, Event, Kind, Now, Observer};
use crate::{Builder, Clock};
use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

/// A run is stopped after this many turns.
const MAX_TURNS: usize = 100_000;

/// A program that turns this often at one instant is taken to be spinning until a timer fires.
const MAX_STILL_TURNS: usize = 1000;

/// A choice that was answered with 0, and need not have been.
pub(super) struct Fork {
    pub place: usize,
    pub fingerprint: u64,
    options: usize,
    /// The only answers that could make a difference, if that is known.
    telling: Option<BTreeSet<usize>>,
}

impl Fork {
    /// The answers to try, other than 0.
    pub fn alternatives(&self) -> Box<dyn Iterator<Item = usize> + '_> {
        match &self.telling {
            Some(answers) => Box::new(answers.range(1..self.options).copied()),
            None => Box::new(1..self.options),
        }
    }
}

#[derive(Default)]
pub(super) struct Run {
    schedule: Schedule,
    situation: Situation,
    lineages: Lineages,
    choices: usize,
    turns: usize,
    /// One millisecond has passed since the last callback or phase began.
    has_ticked: bool,
    /// When the latest turn began, and how many in a row began then.
    still: (Duration, usize),

    /// The forks past the end of the schedule.
    pub forks: Vec<Fork>,
    /// The situation in which the schedule gave its last answer.
    pub branched_at: Option<u64>,
    pub habits: Habits,
    pub events: usize,
    pub spun: bool,
    pub used_outside: bool,
}

impl Run {
    /// Returns the run, and settings for a runtime that follows it.
    pub fn new(
        schedule: Schedule,
        habits: Habits,
        builder: Builder,
    ) -> (Rc<RefCell<Run>>, Builder) {
        let situation = Situation::new(habits.reads_clock);
        let run = Rc::new(RefCell::new(Run { schedule, situation, habits, ..Run::default() }));
        let (listener, chooser) = (Listener(run.clone()), run.clone());
        let builder = builder.clock(Clock::Virtual).observer(listener);
        (run, builder.chooser(move |choice| chooser.borrow_mut().answer(choice)))
    }

    pub fn was_stopped(&self) -> bool {
        self.turns > MAX_TURNS
    }

    fn answer(&mut self, choice: Choice) -> usize {
        let is_tick = choice == Choice::Millisecond;
        let answer = if is_tick && self.has_ticked {
            0
        } else if self.spun {
            usize::from(is_tick)
        } else {
            self.follow_schedule(choice)
        };
        self.has_ticked |= is_tick && answer == 1;
        self.situation.answered(choice, answer);
        answer
    }

    fn follow_schedule(&mut self, choice: Choice) -> usize {
        let (place, last) = (self.choices, self.schedule.last_place());
        self.choices += 1;
        if Some(place) >= last {
            let fingerprint = self.situation.fingerprint(choice);
            if Some(place) == last {
                self.branched_at = Some(fingerprint);
            } else {
                let telling = match choice {
                    Choice::Sleep { millis } => {
                        self.habits.crossings(self.situation.deadlines_after(millis))
                    }
                    _ => None,
                };
                self.forks.push(Fork { place, fingerprint, options: choice.options(), telling });
            }
        }
        self.schedule.answer(place).min(choice.options() - 1)
    }

    fn hear(&mut self, event: Event, now: Now<'_>) {
        self.events += 1;
        // Every run is told the same at time zero.
        self.habits.reads_clock |= !now.last_read().is_zero();
        let now = now.elapsed();
        self.habits.is_slow |= self.situation.is_busy_time(now);
        self.situation.hear(event, now);
        self.lineages.hear(event);
        match event {
            Event::TurnBegan => self.count_turn(now),
            Event::PhaseBegan(_) | Event::CallbackBegan(_) => self.has_ticked = false,
            Event::Armed { work, .. } => {
                self.lineages.arm(work, self.situation.latest_delay(), &mut self.habits);
            }
            Event::Created { work, .. } => {
                self.used_outside |= matches!(work.kind(), Kind::Descriptor | Kind::Remote);
            }
            _ => {}
        }
    }

    fn count_turn(&mut self, now: Duration) {
        self.turns += 1;
        self.still = (now, if now == self.still.0 { self.still.1 + 1 } else { 1 });
        self.spun |= self.still.1 > MAX_STILL_TURNS;
        if self.was_stopped() {
            crate::stop();
        }
    }
}

struct Listener(Rc<RefCell<Run>>);

impl Observer for Listener {
    fn observe(&self, event: Event, now: Now<'_>) {
        self.0.borrow_mut().hear(event, now);
    }
}
