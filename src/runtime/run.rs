//! A run: a script, and then turns until nothing is alive, or until one future is done.
//!
//! The script has the context of whoever runs the loop. The turns have none.

use super::event_loop::{EventLoop, Wait};
use crate::context::Snapshot;
use crate::error::{Error, catch};
use crate::scheduler::{CallSite, Failure, Flow, Phase, current};
use crate::task::cell::{self, Ending, Sink, Task};
use std::pin::pin;
use std::task::{Context, Poll};

/// Ends the run after the current turn, which will not sleep. The runtime can run again.
///
/// # Panics
/// If no loop is running on this thread.
#[track_caller]
pub fn stop() {
    current::get().set_stopping(true);
}

/// The phase that is running the caller.
///
/// ```
/// use phaseloop::{Phase, current_phase};
///
/// phaseloop::run(|| {
///     phaseloop::set_immediate(|| assert_eq!(current_phase(), Phase::Check));
/// })?;
/// # Ok::<(), phaseloop::Error>(())
/// ```
///
/// # Panics
/// If no loop is running on this thread.
#[track_caller]
pub fn current_phase() -> Phase {
    current::get().phase()
}

/// Describes each thing that keeps the running loop alive, for a person to read. It needs no observer.
///
/// ```
/// phaseloop::run(|| {
///     phaseloop::set_timeout(std::time::Duration::from_millis(5), || ());
///     assert_eq!(phaseloop::observe::references(), ["a timer of 5 ms"]);
/// })?;
/// # Ok::<(), phaseloop::Error>(())
/// ```
///
/// # Panics
/// If no loop is running on this thread.
#[track_caller]
pub fn references() -> Vec<String> {
    current::get().describe_references()
}

impl EventLoop {
    /// Runs a script and its drain.
    pub fn run_main(&self, caller: &Snapshot, script: impl FnOnce() -> Flow) -> Flow {
        self.follows_script.set(true);
        self.tasks.renew_budget();
        self.run_phase(Phase::Script, || caller.run(script))
    }

    /// Turns until nothing is alive and no beforeExit hook changes that, or until `stop`.
    pub async fn run_to_end(&self) -> Flow {
        // Messages keep nothing alive, but those that have arrived get one turn before the end.
        let mut owes_last_turn = true;
        while !self.scheduler.is_stopping() {
            if self.scheduler.is_alive() {
                owes_last_turn = true;
                self.turn(Wait::Block).await?;
            } else if std::mem::take(&mut owes_last_turn) && self.has_last_messages() {
                self.turn(Wait::No).await?;
            } else {
                self.run_before_exit()?;
                if !self.scheduler.is_alive() {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Runs one turn, if there is anything for it to do.
    pub async fn run_once(&self, wait: Wait) -> Flow {
        // A handle may have queued a microtask since the loop last ran, and a drain needs a phase.
        if self.scheduler.needs_drain() {
            self.run_phase(Phase::Script, || Ok(()))?;
        }
        let has_work = self.scheduler.is_alive() || self.has_last_messages();
        if has_work && !self.scheduler.is_stopping() { self.turn(wait).await } else { Ok(()) }
    }

    /// Returns `None` if the run failed or was stopped first.
    pub fn block_on<F: IntoFuture>(
        &self,
        caller: &Snapshot,
        site: CallSite,
        future: F,
    ) -> Option<F::Output> {
        let (mut future, mut output) = (pin!(async { future.await }), None);
        let mut poll = |cx: &mut Context<'_>| {
            match catch(|| future.as_mut().poll(cx)) {
                Ok(Poll::Pending) => return Poll::Pending,
                Ok(Poll::Ready(value)) => output = Some(value),
                // There is no result to return, so no hook can make up for this panic.
                Err(panic) => drop(self.scheduler.fail(Failure::Panic(panic))),
            }
            self.scheduler.set_stopping(true);
            Poll::Ready(())
        };
        cell::lend(&mut poll, |loan| {
            let task = Task::new(loan, Discard);
            let key = caller.run(|| self.tasks.insert("block_on", site, task, false));
            self.is_blocked_on.set(true);
            self.execute(async {
                if self.run_main(caller, || self.scheduler.guard(|| self.tasks.poll(key))).is_ok() {
                    let _ = self.turn_until_stopped(site).await;
                }
                self.is_blocked_on.set(false);
                self.tasks.finish(key);
            });
        });
        output
    }

    async fn turn_until_stopped(&self, site: CallSite) -> Flow {
        let can_go_on = || self.has_reason_to_wait() || self.has_last_messages();
        while !self.scheduler.is_stopping() {
            if can_go_on() {
                self.turn(Wait::Block).await?;
                continue;
            }
            self.run_before_exit()?;
            if !self.scheduler.is_stopping() && !can_go_on() {
                return Err(self.scheduler.fail(Failure::Error(Error::Stuck(site))));
            }
        }
        Ok(())
    }

    fn has_last_messages(&self) -> bool {
        self.scheduler.before_exit();
        !self.inbox.is_empty()
    }

    fn run_before_exit(&self) -> Flow {
        self.follows_script.set(true);
        self.run_phase(Phase::BeforeExit, || self.before_exit.run(&self.scheduler))
    }
}

/// The result of `block_on` may borrow, so it leaves through a local variable and not the task.
struct Discard;

impl Sink<()> for Discard {
    fn receive(&self, _: Ending<()>) {}
}
