//! One turn of the loop.

use super::core::Core;
use super::failures::Flow;
use super::observer::Event;
use super::poll::Wait;
use crate::phase::Phase;

/// A loop looks for spare memory before it sleeps. One that never sleeps does so this often.
const TURNS_PER_TRIM: u64 = 256;

impl Core {
    pub(super) fn turn(&self, wait: Wait) -> Flow {
        self.begin_turn();
        if self.run.follows_script.replace(false) {
            self.run_phase(Phase::Timers, || self.timers.run())?;
        }
        self.run_phase(Phase::Pending, || self.scheduler.run_pending())?;
        self.run_phase(Phase::Idle, || self.idle.run())?;
        self.run_phase(Phase::Prepare, || self.prepare.run())?;
        self.run_phase(Phase::Poll, || self.poll(wait))?;
        self.run_phase(Phase::Check, || self.run_check())?;
        self.run_phase(Phase::Close, || self.scheduler.run_closing())?;
        self.run_phase(Phase::Timers, || self.timers.run())
    }

    /// Runs a phase's callbacks, then the drain.
    #[inline(always)]
    pub(super) fn run_phase(&self, phase: Phase, callbacks: impl FnOnce() -> Flow) -> Flow {
        let scheduler = &*self.scheduler;
        self.run.phase.set(phase);
        scheduler.begin_phase(phase);
        callbacks()?;
        scheduler.drain()
    }

    #[inline]
    fn run_check(&self) -> Flow {
        self.tasks.renew_budget();
        self.immediates.run()?;
        self.check.run()
    }

    #[inline]
    fn begin_turn(&self) {
        let turns = self.run.turns.get() + 1;
        self.run.turns.set(turns);
        if turns.is_multiple_of(TURNS_PER_TRIM) {
            self.trim();
        }
        self.scheduler.observers.report(|| Event::TurnBegan);
    }
}
