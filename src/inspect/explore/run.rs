//! One run of the program: answering its choices, and noting those that could go another way.

use super::schedule::Schedule;
use super::situation::{MILLISECOND, Situation};
use crate::observe::{Choice, Event, Kind, Now, Observer};
use crate::{Builder, Clock};
use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

/// A run is stopped after this many turns.
const MAX_TURNS: usize = 100_000;

/// A program that turns this often at one instant is taken to be spinning until a timer fires.
const MAX_STILL_TURNS: usize = 1000;

/// What the runs so far have shown that the search must attend to.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Habits {
    pub reads_clock: bool,
    /// A timer of over a millisecond is set after a job, so it matters just when that finishes.
    pub sets_timers_after_jobs: bool,
    /// The greatest common divisor of the delays over a millisecond.
    pub grain_ms: usize,
}

/// A choice that was answered with 0, and need not have been.
pub(super) struct Fork {
    pub place: usize,
    pub choice: Choice,
    pub fingerprint: u64,
}

#[derive(Default)]
pub(super) struct Run {
    schedule: Schedule,
    situation: Situation,
    choices: usize,
    /// One millisecond has passed since the last callback or phase began.
    has_ticked: bool,
    has_finished_job: bool,
    /// When the latest turn began, and how many in a row began then.
    still: (Duration, usize),

    /// The forks past the end of the schedule.
    pub forks: Vec<Fork>,
    /// The situation in which the schedule gave its last answer.
    pub branched_at: Option<u64>,
    pub habits: Habits,
    pub turns: usize,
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
            let fingerprint = self.situation.fingerprint((choice, self.has_ticked));
            if Some(place) == last {
                self.branched_at = Some(fingerprint);
            } else {
                self.forks.push(Fork { place, choice, fingerprint });
            }
        }
        self.schedule.answer(place).min(choice.options() - 1)
    }

    fn hear(&mut self, event: Event, now: Now<'_>) {
        // Every run is told the same at time zero.
        self.habits.reads_clock |= !now.last_read().is_zero();
        let now = now.elapsed();
        self.situation.hear(event, now);
        match event {
            Event::TurnBegan => self.count_turn(now),
            Event::PhaseBegan(_) | Event::CallbackBegan(_) => self.has_ticked = false,
            Event::JobBegan { .. } => self.has_finished_job = true,
            Event::Armed { due, .. } if due.saturating_sub(now) > MILLISECOND => {
                let delay = usize::try_from((due - now).as_millis()).unwrap_or(usize::MAX);
                self.habits.grain_ms = gcd(self.habits.grain_ms, delay);
                self.habits.sets_timers_after_jobs |= self.has_finished_job;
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

impl Habits {
    /// The answers to try, other than 0.
    pub fn alternatives(self, choice: Choice) -> impl Iterator<Item = usize> {
        let step = match choice {
            Choice::Sleep { .. } => self.sleep_step(),
            _ => 1,
        };
        (1..choice.options()).step_by(step)
    }

    /// Deadlines cross at multiples of the grain, so a job is tried there and halfway between. If
    /// no timer follows a job, the sleep's last millisecond stands for all of it.
    pub fn sleep_step(self) -> usize {
        match self.grain_ms {
            _ if self.reads_clock => 1,
            _ if !self.sets_timers_after_jobs => usize::MAX,
            grain if grain % 2 == 0 => grain / 2,
            _ => 1,
        }
    }
}

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}
