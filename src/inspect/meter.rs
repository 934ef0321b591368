//! Turning a loop's events into counts and times, for `Metrics` and for the monitor.
//!
//! Reading the clock costs more than an empty phase does. So the meter reads it only where work may
//! have been done, and charges all the time since the last reading to the phase that ends there.

use super::register::Register;
use super::snapshot::Snapshot;
use crate::Phase;
use crate::observe::{Event, Kind, Now};
use std::time::Duration;

pub(super) struct Meter {
    counts: Snapshot,
    /// `None` while the loop is not running.
    phase: Option<Phase>,
    is_asleep: bool,
    /// Whether a callback has begun since `settled`.
    has_worked: bool,
    /// All time up to here has been charged to a phase, or to sleep.
    settled: Duration,
    /// How long the turn under way has been awake, as of `settled`.
    turn_time: Option<Duration>,
    longest_turn: Duration,
}

impl Meter {
    pub fn new() -> Self {
        Meter {
            counts: Snapshot::new(),
            phase: None,
            is_asleep: false,
            has_worked: false,
            settled: Duration::ZERO,
            turn_time: None,
            longest_turn: Duration::ZERO,
        }
    }

    pub fn snapshot(&self) -> Snapshot {
        self.counts.clone()
    }

    pub fn reset(&mut self) {
        let pool_queue = self.counts.pool_queue;
        self.counts = Snapshot { pool_queue, pool_queue_peak: pool_queue, ..Snapshot::new() };
    }

    /// Counts an event. `register` has the timers and pool jobs as they were before that event.
    /// Phases are timed by `clock`, and the lateness of timers by `now`.
    #[inline(always)]
    pub fn count(
        &mut self,
        event: &Event,
        register: &Register,
        now: Now<'_>,
        clock: impl FnOnce() -> Duration,
    ) {
        let is_queued = |job| register.get(job).is_some_and(|entry| entry.is_queued);
        match *event {
            Event::PhaseBegan(_)
            | Event::TurnBegan
            | Event::Returned
            | Event::Sleeping
            | Event::Woke => self.count_time(event, clock),
            // An activity is a part of the callback that runs it.
            Event::CallbackBegan(work) if work.kind() != Kind::Activity => {
                self.has_worked = true;
                if let Some(phase) = self.phase {
                    self.counts.phases[phase as usize].callbacks += 1;
                }
                if work.kind() == Kind::Timer
                    && let Some(due) = register.get(work).and_then(|entry| entry.due)
                {
                    self.counts.timer_lateness.record(now.elapsed().saturating_sub(due));
                }
            }
            Event::Created { work, .. } if work.kind() == Kind::Job => {
                let counts = &mut self.counts;
                counts.pool_queue += 1;
                counts.pool_queue_peak = counts.pool_queue_peak.max(counts.pool_queue);
            }
            Event::JobBegan { work, waited } => {
                self.counts.pool_queue -= usize::from(is_queued(work));
                self.counts.pool_wait.record(waited);
            }
            // The job was cancelled before a worker took it up.
            Event::Released(work) if work.kind() == Kind::Job && is_queued(work) => {
                self.counts.pool_queue -= 1;
            }
            _ => {}
        }
    }
}

/// What the monitor needs to see a loop in the middle of a phase.
#[cfg(feature = "http")]
impl Meter {
    /// Also counts the phase or the sleep that is under way, which may never end.
    pub fn snapshot_at(&self, now: Duration) -> Snapshot {
        let mut snapshot = self.snapshot();
        snapshot
            .phases
            .iter_mut()
            .zip(self.phase_times_at(now))
            .for_each(|(it, time)| it.time = time);
        if self.is_asleep {
            snapshot.asleep += now.saturating_sub(self.settled);
        }
        snapshot
    }

    pub fn phase_times_at(&self, now: Duration) -> [Duration; super::snapshot::PHASES.len()] {
        let mut times = self.counts.phases.map(|phase| phase.time);
        // A phase that has done no work yet may pass its time on, and a count must never fall.
        if let Some(phase) = self.phase.filter(|_| !self.is_asleep && self.keeps_its_time()) {
            times[phase as usize] += now.saturating_sub(self.settled);
        }
        times
    }

    /// How many turns have ended, their total time awake, and the longest since the last call.
    pub fn take_turns(&mut self) -> (u64, Duration, Duration) {
        let turns = &self.counts.loop_delay;
        (turns.count(), turns.sum(), std::mem::take(&mut self.longest_turn))
    }

    /// `None` while the loop is not running.
    pub fn phase(&self) -> Option<Phase> {
        self.phase
    }

    pub fn set_phase(&mut self, phase: Phase) {
        self.phase = Some(phase);
    }

    pub fn last_reading(&self) -> Duration {
        self.settled
    }
}

impl Meter {
    /// Kept out of line, so that the events of a plain callback cost a few instructions each.
    #[inline(never)]
    fn count_time(&mut self, event: &Event, clock: impl FnOnce() -> Duration) {
        match *event {
            Event::PhaseBegan(phase) => {
                self.end_phase(clock);
                self.phase = Some(phase);
            }
            Event::TurnBegan => {
                self.end_phase(clock);
                self.end_turn();
                self.counts.turns += 1;
                self.turn_time = Some(Duration::ZERO);
            }
            Event::Returned => {
                self.settle(clock());
                self.end_turn();
                self.phase = None;
            }
            Event::Sleeping => {
                self.settle(clock());
                self.is_asleep = true;
            }
            Event::Woke => {
                let slept = self.take_time(clock());
                self.counts.asleep += slept;
                self.is_asleep = false;
            }
            _ => {}
        }
    }

    fn end_phase(&mut self, clock: impl FnOnce() -> Duration) {
        if self.keeps_its_time() {
            self.settle(clock());
        }
    }

    /// A phase with no callbacks passes its time on to the next. Poll keeps its own, since it makes a
    /// system call.
    fn keeps_its_time(&self) -> bool {
        self.has_worked || matches!(self.phase, None | Some(Phase::Poll))
    }

    fn end_turn(&mut self) {
        if let Some(awake) = self.turn_time.take() {
            self.counts.loop_delay.record(awake);
            self.longest_turn = self.longest_turn.max(awake);
        }
    }

    fn settle(&mut self, now: Duration) {
        let time = self.take_time(now);
        let Some(phase) = self.phase else { return };
        self.counts.phases[phase as usize].time += time;
        self.turn_time = self.turn_time.map(|awake| awake + time);
    }

    fn take_time(&mut self, now: Duration) -> Duration {
        let before = std::mem::replace(&mut self.settled, now);
        self.has_worked = false;
        now.saturating_sub(before)
    }
}
