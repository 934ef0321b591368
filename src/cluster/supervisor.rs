//! The end of a cluster, step by step. A thread of its own sees to it, because the deadlines are in
//! real time, and must hold even if a loop is stuck.
//!
//! 1. The workers' runs end. After a close they have `close_timeout` for that, and are then stopped.
//! 2. Each worker that has a tokio keeps it going, since others may use its sockets and tasks: other
//!    workers until step 1 is over, and the main loop until it asks for `closed` or is dropped.
//! 3. The workers drop their runtimes.

use super::latch::Latch;
use crate::{Reason, Remote, observe, stop};
use std::collections::BTreeMap;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// How long a worker that has missed the deadline may take to say what holds it.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(1);

/// An error lists at most this many different things for one worker.
const MAX_LISTED: usize = 10;

/// What all the threads of a cluster share.
#[derive(Default)]
pub(super) struct Supervisor {
    state: Mutex<State>,
    changed: Condvar,
    /// The workers are to close.
    pub closing: Latch,
    /// The cluster need no longer keep the main loop alive.
    pub idle: Latch,
    /// The workers are to drop their runtimes.
    pub over: Latch,
    /// They have.
    pub closed: Latch,
}

#[derive(Default)]
pub(super) struct State {
    pub workers: Vec<WorkerState>,
    is_closing: bool,
    /// The main loop waits for the end, or is being dropped.
    pub is_awaited: bool,
    pub first_failure: Option<Reason>,
}

#[derive(Default)]
pub(super) struct WorkerState {
    pub stage: Stage,
    pub remote: Option<Remote>,
    /// What it said kept it alive at the deadline.
    held_by: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub(super) enum Stage {
    #[default]
    Running,
    /// Its run has ended, but its runtime has not been dropped.
    Lingering,
    Gone,
}

impl State {
    fn all_have_reached(&self, stage: Stage) -> bool {
        self.workers.iter().all(|worker| worker.stage >= stage)
    }
}

impl Supervisor {
    pub fn update<R>(&self, change: impl FnOnce(&mut State) -> R) -> R {
        let result = change(&mut self.state());
        self.changed.notify_all();
        result
    }

    pub fn close(&self) {
        self.update(|state| state.is_closing = true);
        self.closing.set();
    }

    /// Closes the cluster. The first failure is the one that it ends with.
    pub fn fail(&self, message: String) {
        self.update(|state| _ = state.first_failure.get_or_insert_with(|| Reason::msg(message)));
        self.close();
    }

    /// Takes the steps above, and blocks until the last is over.
    pub fn supervise(self: &Arc<Self>, close_timeout: Duration) {
        let have_ended = |state: &State| state.all_have_reached(Stage::Lingering);
        self.wait(Duration::MAX, |state| state.is_closing || have_ended(state));
        if !self.wait(close_timeout, have_ended) {
            self.stop_late_workers(close_timeout);
        }

        let is_unused = |state: &State| {
            state.is_awaited || state.first_failure.is_some() || state.all_have_reached(Stage::Gone)
        };
        if !is_unused(&self.state()) {
            self.idle.set();
            self.wait(close_timeout, is_unused);
        }

        self.over.set();
        // A worker that has not answered is stuck, and is left behind.
        let is_stuck = |it: &WorkerState| it.stage == Stage::Running && it.held_by.is_none();
        let is_done = |it: &WorkerState| it.stage == Stage::Gone || is_stuck(it);
        if !self.wait(close_timeout.max(ANSWER_TIMEOUT), |state| state.workers.iter().all(is_done))
        {
            let index = self.state().workers.iter().position(|it| !is_done(it)).unwrap_or(0);
            self.fail(format!("worker {index} still waits for a blocking job or a destructor"));
        }
        self.closed.set();
        self.idle.set();
    }

    fn stop_late_workers(self: &Arc<Self>, close_timeout: Duration) {
        for (index, worker) in self.state().workers.iter().enumerate() {
            let Some(remote) = worker.remote.as_ref().filter(|_| worker.stage == Stage::Running)
            else {
                continue;
            };
            let supervisor = self.clone();
            let _ = remote.post(move || {
                let held_by = summarize(observe::references());
                supervisor.update(|state| state.workers[index].held_by = Some(held_by));
                stop();
            });
        }
        self.wait(ANSWER_TIMEOUT, |state| state.all_have_reached(Stage::Lingering));
        let describe = |(index, worker): (usize, &WorkerState)| match &worker.held_by {
            Some(held_by) => Some(format!("worker {index} is held by {held_by}")),
            None if worker.stage > Stage::Running => None,
            None => Some(format!("worker {index} is stuck in a callback or a task")),
        };
        let late = Vec::from_iter(self.state().workers.iter().enumerate().filter_map(describe));
        if !late.is_empty() {
            self.fail(format!(
                "the cluster did not close in {close_timeout:?}: {}",
                late.join("; ")
            ));
        }
    }

    /// Returns whether `holds` came true in time.
    fn wait(&self, timeout: Duration, holds: impl Fn(&State) -> bool) -> bool {
        let waited = self.changed.wait_timeout_while(self.state(), timeout, |state| !holds(state));
        holds(&waited.unwrap_or_else(PoisonError::into_inner).0)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn summarize(references: Vec<String>) -> String {
    let mut counts = BTreeMap::<_, usize>::new();
    references.into_iter().for_each(|it| *counts.entry(it).or_default() += 1);
    let more = if counts.len() > MAX_LISTED { " and more" } else { "" };
    let with_count = |(it, count)| if count > 1 { format!("{it} ({count} times)") } else { it };
    Vec::from_iter(counts.into_iter().take(MAX_LISTED).map(with_count)).join(", ") + more
}
