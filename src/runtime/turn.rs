//! One turn of the loop, and the drain between its steps.

use super::observer::{Event, Kind, Work};
use super::tasks::TASK_BUDGET;
use super::{Core, Flow};
use crate::phase::hooks::Hooks;
use crate::phase::queue::Queue;
use std::cell::RefCell;
use std::fmt;

/// Where a loop is. A drain counts as part of the phase that it follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Phase {
    /// The main script, before any turn.
    Script,
    /// Timeouts, intervals and sleeps that are due.
    Timers,
    /// I/O results that were known at once, such as a finished write.
    Pending,
    /// Idle hooks.
    Idle,
    /// Prepare hooks.
    Prepare,
    /// Ready descriptors, finished requests and messages. The only phase that sleeps.
    Poll,
    /// Immediates, then check hooks.
    Check,
    /// Close callbacks.
    Close,
    /// The hooks that run when nothing is left alive.
    BeforeExit,
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Phase::Script => "script",
            Phase::Timers => "timers",
            Phase::Pending => "pending",
            Phase::Idle => "idle",
            Phase::Prepare => "prepare",
            Phase::Poll => "poll",
            Phase::Check => "check",
            Phase::Close => "close",
            Phase::BeforeExit => "beforeExit",
        })
    }
}

/// Whether a [`turn`](crate::Runtime::turn) may sleep.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Wait {
    /// Run what is ready, and return.
    No,
    /// If nothing is ready, sleep in the poll phase until something is.
    Block,
}

impl Core {
    pub(super) fn turn(&self, wait: Wait) -> Flow {
        self.report(|| Event::TurnBegan);
        if self.after_script.replace(false) {
            self.run_phase(Phase::Timers, || self.run_timers())?;
        }
        self.run_phase(Phase::Pending, || self.run_queue(&self.pending))?;
        self.run_phase(Phase::Idle, || self.run_hooks(&self.idle, Kind::Idle))?;
        self.run_phase(Phase::Prepare, || self.run_hooks(&self.prepare, Kind::Prepare))?;
        self.run_phase(Phase::Poll, || self.poll(wait))?;
        self.run_phase(Phase::Check, || self.run_check())?;
        self.run_phase(Phase::Close, || self.run_queue(&self.closing))?;
        self.run_phase(Phase::Timers, || self.run_timers())
    }

    /// Turns until nothing is alive and no beforeExit hook changes that, or until `stop`.
    pub(super) fn run_to_end(&self) -> Flow {
        // Messages keep nothing alive, but those that have arrived get one turn before the end.
        let mut owes_last_turn = true;
        while !self.stopping.get() {
            if self.is_alive() {
                owes_last_turn = true;
                self.turn(Wait::Block)?;
            } else if std::mem::take(&mut owes_last_turn) && self.has_messages() {
                self.turn(Wait::No)?;
            } else {
                self.run_before_exit()?;
                self.stopping.set(self.stopping.get() || !self.is_alive());
            }
        }
        Ok(())
    }

    /// Runs a script and its drain.
    pub(super) fn run_main(&self, script: impl FnOnce() -> Flow) -> Flow {
        self.after_script.set(true);
        self.task_budget.set(TASK_BUDGET);
        self.run_phase(Phase::Script, script)
    }

    /// A handle may have queued a microtask since the loop last ran. Every drain belongs to a phase.
    pub(super) fn drain_leftovers(&self) -> Flow {
        if self.needs_drain() { self.run_phase(Phase::Script, || Ok(())) } else { Ok(()) }
    }

    pub(super) fn run_before_exit(&self) -> Flow {
        self.after_script.set(true);
        let mut calls = self.before_exit.calls(self, ());
        self.run_phase(Phase::BeforeExit, || calls.try_for_each(|call| self.guard(call)))
    }

    #[inline(always)]
    fn run_phase(&self, phase: Phase, callbacks: impl FnOnce() -> Flow) -> Flow {
        self.phase.set(phase);
        self.report(|| Event::PhaseBegan(phase));
        callbacks()?;
        self.drain()
    }

    /// All ticks, then all microtasks, again until both queues are empty; then the rejections.
    #[inline(always)]
    pub fn drain(&self) -> Flow {
        if self.needs_drain() { self.drain_queues() } else { Ok(()) }
    }

    fn drain_queues(&self) -> Flow {
        while self.needs_drain() {
            self.exhaust(&self.ticks)?;
            self.exhaust(&self.microtasks)?;
            if self.ticks.is_empty() {
                self.report_rejections()?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn needs_drain(&self) -> bool {
        !(self.ticks.is_empty()
            && self.microtasks.is_empty()
            && self.rejections.borrow().is_empty())
    }

    #[inline(always)]
    fn exhaust(&self, queue: &Queue) -> Flow {
        while let Some(callback) = queue.pop() {
            self.guard(|| callback.call())?;
        }
        Ok(())
    }

    /// Runs what is queued now. What that queues waits for the next turn, so it starves nothing.
    #[inline(always)]
    pub(super) fn run_queue(&self, queue: &Queue) -> Flow {
        for _ in 0..queue.len() {
            if let Some(callback) = queue.pop() {
                self.call(|| callback.call())?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn run_hooks(&self, hooks: &RefCell<Hooks>, kind: Kind) -> Flow {
        if hooks.borrow().is_empty() {
            return Ok(());
        }
        let mut ids = hooks.borrow().ids();
        while let Some((id, hook)) = step(hooks, |hooks| hooks.next(&mut ids)) {
            self.call(|| self.on_behalf_of(Work::new(kind, id), move || hook(id)))?;
        }
        Ok(())
    }

    #[inline(always)]
    fn run_check(&self) -> Flow {
        self.task_budget.set(TASK_BUDGET);
        let end = self.immediates.borrow().next_id();
        while let Some((id, callback)) = step(&self.immediates, |queue| queue.pop_before(end)) {
            self.call(|| self.finishing(Work::new(Kind::Immediate, id), || callback.call()))?;
        }
        self.run_hooks(&self.check, Kind::Check)
    }

    /// Whether there is work to wait for. A waiting task or promise is not.
    #[inline]
    pub(super) fn is_alive(&self) -> bool {
        self.has_work_now()
            || self.poller.borrow().keeps_alive()
            || self.timers.borrow().keeps_alive()
            || !self.requests.borrow().is_empty()
            || self.holds.get() > 0
            || [&self.idle, &self.prepare, &self.check].iter().any(|it| it.borrow().keeps_alive())
    }

    #[inline]
    pub(super) fn has_work_now(&self) -> bool {
        self.immediates.borrow().keeps_alive()
            || !self.pending.is_empty()
            || !self.closing.is_empty()
    }
}

/// Ends the borrow before the body of a `while let` runs, where a callback may borrow again.
#[inline(always)]
pub(super) fn step<T, R>(state: &RefCell<T>, next: impl FnOnce(&mut T) -> R) -> R {
    next(&mut state.borrow_mut())
}
