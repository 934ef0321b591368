//! Charging each stretch of a loop's time to one figure.
//!
//! A running loop is in one of four states: asleep, in a callback, in tokio, or else in its own code.
//! The ledger reads the clock when the state changes, and charges the time since the last reading to
//! the state that ends. So the figures of a lap add up to the time for which the loop ran.
//!
//! Being observed slows the loop, by far more than a plain callback costs. So the ledger also adds up
//! the cost of each [`Step`] that only an observed loop takes, and charges that along with the time.

use super::lap::{Figure, Lap};
use crate::observe::{Event, Kind, Now, Observer};
use crate::{Clock, Phase};
use std::cell::{RefCell, RefMut};
use std::mem::{replace, take};
use std::rc::Rc;
use std::time::Duration;

/// What a loop does only because it is observed.
#[derive(Clone, Copy)]
pub(super) enum Step {
    /// It reports an event for which the clock is read.
    Reading,
    /// It reports a turn or a phase, with no reading.
    PhaseEvent,
    /// It reports anything else, with no reading.
    WorkEvent,
    /// It boxes a queued callback together with its identity, or frees that box.
    Boxing,
}

/// Indexed by `step as usize`.
pub(super) type ByStep<T> = [T; 4];

#[derive(Default)]
pub(super) struct Ledger {
    /// In nanoseconds.
    costs: ByStep<u64>,
    steps: ByStep<u64>,
    laps: Vec<Lap>,
    lap: Lap,
    has_seen_real_clock: bool,

    /// `None` while the loop is not running.
    phase: Option<Phase>,
    /// How many callbacks are under way, one inside the other.
    depth: u32,
    is_in_tokio: bool,
    is_asleep: bool,
    /// Whether a callback has run in this phase.
    has_worked: bool,
    last_reading: Duration,
    /// The cost of the steps since `last_reading`.
    measuring: u64,
}

impl Ledger {
    pub fn end_lap(&mut self) {
        self.laps.push(take(&mut self.lap));
    }

    pub fn laps(&self) -> Vec<Lap> {
        if self.laps.is_empty() { vec![self.lap.clone()] } else { self.laps.clone() }
    }

    pub fn clock(&self) -> Clock {
        if self.has_seen_real_clock { Clock::Real } else { Clock::Virtual }
    }

    /// For an immediate: it is created, begins, ends, and is released.
    pub fn cost_per_callback(&self) -> Duration {
        let [reading, event] = [Step::Reading, Step::WorkEvent].map(|it| self.costs[it as usize]);
        Duration::from_nanos(if self.has_seen_real_clock { 2 * (reading + event) } else { 0 })
    }

    /// How many steps of each kind there have been since the last call.
    pub fn take_steps(&mut self) -> ByStep<u64> {
        take(&mut self.steps)
    }

    fn record(&mut self, event: &Event, now: Now<'_>) {
        match *event {
            Event::TurnBegan => {
                self.end_phase(now);
                self.lap[Figure::Turns].gross += 1;
                // If the loop is run turn by turn, this is its first event.
                self.phase.get_or_insert(Phase::Poll);
            }
            Event::PhaseBegan(phase) => {
                self.end_phase(now);
                self.phase = Some(phase);
            }
            Event::Returned => {
                self.charge(now);
                self.phase = None;
            }
            // An activity is a part of the callback that runs it.
            Event::CallbackBegan(work) if work.kind() != Kind::Activity => {
                self.charge_if(self.depth == 0, now);
                self.depth += 1;
                self.has_worked = true;
                if let Some(phase) = self.phase {
                    self.lap[Figure::Callbacks(phase)].gross += 1;
                }
            }
            Event::CallbackEnded(work) if work.kind() != Kind::Activity => {
                self.charge_if(self.depth == 1, now);
                self.depth = self.depth.saturating_sub(1);
            }
            Event::Sleeping | Event::Woke => {
                self.charge(now);
                self.is_asleep = matches!(event, Event::Sleeping);
            }
            Event::TokioBegan | Event::TokioEnded => {
                self.charge(now);
                self.is_in_tokio = matches!(event, Event::TokioBegan);
            }
            Event::Created { work, .. } | Event::Released(work) => {
                self.count(Step::WorkEvent);
                if matches!(work.kind(), Kind::Tick | Kind::Microtask | Kind::Pending | Kind::Close)
                {
                    self.count(Step::Boxing);
                }
            }
            _ => self.count(Step::WorkEvent),
        }
    }

    /// A reading costs more than an empty phase does, so such a phase passes its time on to the next,
    /// as in `Metrics`. Poll keeps its own, since it makes a system call.
    fn end_phase(&mut self, now: Now<'_>) {
        if take(&mut self.has_worked) || matches!(self.phase, None | Some(Phase::Poll)) {
            self.charge(now);
        } else {
            self.count(Step::PhaseEvent);
        }
    }

    fn charge_if(&mut self, changes_state: bool, now: Now<'_>) {
        if changes_state { self.charge(now) } else { self.count(Step::WorkEvent) }
    }

    fn charge(&mut self, now: Now<'_>) {
        let reading = now.elapsed();
        self.count(Step::Reading);
        let time = reading.saturating_sub(replace(&mut self.last_reading, reading));
        let measuring = take(&mut self.measuring);
        let Some(phase) = self.phase else { return };
        let total = &mut self.lap[match self.depth {
            _ if self.is_asleep => Figure::Asleep,
            1.. => Figure::Code(phase),
            0 if self.is_in_tokio => Figure::Tokio,
            0 => Figure::Overhead(phase),
        }];
        total.gross = total.gross.saturating_add(time.as_nanos() as u64);
        // On the virtual clock, measuring takes no time.
        if now.clock() == Clock::Real {
            total.measuring += measuring;
            self.has_seen_real_clock = true;
        }
    }

    fn count(&mut self, step: Step) {
        self.steps[step as usize] += 1;
        self.measuring += self.costs[step as usize];
    }
}

#[derive(Clone)]
pub(super) struct SharedLedger(Rc<RefCell<Ledger>>);

impl SharedLedger {
    pub fn new(costs: ByStep<u64>) -> Self {
        SharedLedger(Rc::new(RefCell::new(Ledger { costs, ..Ledger::default() })))
    }

    pub fn ledger(&self) -> RefMut<'_, Ledger> {
        self.0.borrow_mut()
    }
}

impl Observer for SharedLedger {
    fn observe(&self, event: Event, now: Now<'_>) {
        self.ledger().record(&event, now);
    }
}
