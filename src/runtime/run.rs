//! A run: a script, and then turns until nothing is alive, or until one future is done.
//!
//! The script has the context of whoever runs the loop. The turns have none.

use super::core::Core;
use super::failures::{Failure, Flow, Halted};
use super::observer::CallSite;
use super::poll::Wait;
use super::tasks::cell::{self, Ending, Sink, Task};
use crate::context;
use crate::error::{Error, catch};
use crate::phase::Phase;
use std::pin::pin;
use std::task::{Context, Poll};

impl Core {
    /// Runs a script and its drain.
    pub(super) fn run_main(&self, script: impl FnOnce() -> Flow) -> Flow {
        self.run.follows_script.set(true);
        self.tasks.renew_budget();
        self.run_phase(Phase::Script, script)
    }

    /// Turns until nothing is alive and no beforeExit hook changes that, or until `stop`.
    pub(super) fn run_to_end(&self) -> Flow {
        let _outside = context::leave();
        // Messages keep nothing alive, but those that have arrived get one turn before the end.
        let mut owes_last_turn = true;
        while !self.run.is_stopping.get() {
            if self.is_alive() {
                owes_last_turn = true;
                self.turn(Wait::Block)?;
            } else if std::mem::take(&mut owes_last_turn) && self.has_last_messages() {
                self.turn(Wait::No)?;
            } else {
                self.run_before_exit()?;
                if !self.is_alive() {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Runs one turn, if there is anything for it to do.
    pub(super) fn run_once(&self, wait: Wait) -> Flow {
        let _outside = context::leave();
        // A handle may have queued a microtask since the loop last ran, and a drain needs a phase.
        if self.scheduler.needs_drain() {
            self.run_phase(Phase::Script, || Ok(()))?;
        }
        let has_work = self.is_alive() || self.has_last_messages();
        if has_work && !self.run.is_stopping.get() { self.turn(wait) } else { Ok(()) }
    }

    /// Returns `None` if the run failed or was stopped first.
    pub(super) fn block_on<F: IntoFuture>(&self, site: CallSite, future: F) -> Option<F::Output> {
        let (mut future, mut output) = (pin!(async { future.await }), None);
        let mut poll = |cx: &mut Context<'_>| {
            match catch(|| future.as_mut().poll(cx)) {
                Ok(Poll::Pending) => return Poll::Pending,
                Ok(Poll::Ready(value)) => output = Some(value),
                // There is no result to return, so no hook can make up for this panic.
                Err(panic) => drop(self.fail(Failure::Panic(panic))),
            }
            self.run.is_stopping.set(true);
            Poll::Ready(())
        };
        cell::lend(&mut poll, |loan| {
            let key = self.tasks.add("block_on", site, Task::new(loan, Discard));
            self.run.is_blocked_on.set(true);
            let first_poll = self.run_main(|| self.scheduler.guard(|| self.tasks.poll(key)));
            let _ = first_poll.and_then(|()| self.turn_until_stopped(site));
            self.run.is_blocked_on.set(false);
            self.run.is_stopping.set(false);
            self.tasks.finish(key);
        });
        output
    }

    pub(super) fn fail(&self, failure: Failure) -> Halted {
        self.scheduler.failures.record(failure)
    }

    fn turn_until_stopped(&self, site: CallSite) -> Flow {
        let _outside = context::leave();
        let can_go_on = || self.is_alive() || self.awaits_waker() || self.has_last_messages();
        while !self.run.is_stopping.get() {
            if can_go_on() {
                self.turn(Wait::Block)?;
                continue;
            }
            self.run_before_exit()?;
            if !self.run.is_stopping.get() && !can_go_on() {
                return Err(self.fail(Failure::Error(Error::Stuck(site))));
            }
        }
        Ok(())
    }

    fn has_last_messages(&self) -> bool {
        self.run.last_look.get().inspect(|look| look(self));
        !self.inbox.is_empty()
    }

    fn run_before_exit(&self) -> Flow {
        self.run.follows_script.set(true);
        let mut calls = self.before_exit.calls(&self.scheduler.observers, ());
        self.run_phase(Phase::BeforeExit, || calls.try_for_each(|call| self.scheduler.guard(call)))
    }
}

/// The result of `block_on` may borrow, so it leaves through a local variable and not the task.
struct Discard;

impl Sink<()> for Discard {
    fn receive(&self, _: Ending<()>) {}
}
