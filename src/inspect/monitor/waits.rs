//! Where a loop's tasks are waiting, `await` by `await`.
//!
//! A future that has to wait clones its waker. So each task is polled once more, and a stack is taken
//! at each clone: see [`Probe::poll`]. The polls are made in short *visits* to the loop, one after
//! another, so that it serves its clients in between.
//!
//! A wait belongs to the innermost work that was running at the clone. That is the task, or an
//! activity inside it, such as a request inside its connection's task.

use super::loops::{Loop, lock};
use super::sys::{self, Addresses};
use crate::inspect::origin::Origin;
use crate::inspect::register::Entry;
use crate::observe::{Kind, Probe, Work};
use foldhash::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

/// A visit ends with the first poll that finishes after this time.
const VISIT_LENGTH: Duration = Duration::from_millis(2);
const TASKS_PER_VISIT: usize = 512;

/// How long a visit may take to begin. A loop that is slower than this is held, or not running.
const VISIT_TIMEOUT: Duration = Duration::from_millis(500);

/// A task may wait for any number of things at once, as in a `join_all`.
const STACKS_PER_TASK: usize = 32;

/// A task or an activity, and each place at which it waits.
pub(super) struct Waiter {
    pub work: Work,
    pub origin: Origin,
    /// The outermost label, such as the request's.
    pub label: Option<Arc<str>>,
    pub idle_since: Duration,
    pub is_answered: bool,
    pub stacks: Vec<Addresses>,
}

/// What came of asking a loop's tasks.
#[derive(Default)]
pub(super) struct Survey {
    /// The tasks that had been woken or had ended, and so were not waiting.
    pub ready: usize,
    pub not_asked: usize,
    pub has_reached_limit: bool,
}

impl Survey {
    /// Asks at most `limit` tasks, for as long as `go_on` says so, and gives `found` each waiter.
    pub fn of(
        one: &Arc<Loop>,
        limit: usize,
        go_on: impl Fn() -> bool,
        mut found: impl FnMut(Waiter),
    ) -> Self {
        let tasks = by_interest(&one.entries());
        let (mut left, mut survey) = (&tasks[..tasks.len().min(limit)], Survey::default());
        survey.not_asked = tasks.len();
        while !left.is_empty() && go_on() {
            let Some(answers) = visit(one, &left[..left.len().min(TASKS_PER_VISIT)]) else { break };
            left = &left[answers.len()..];
            survey.not_asked -= answers.len();
            survey.ready += answers.iter().filter(|waiters| waiters.is_empty()).count();
            answers.into_iter().flatten().for_each(&mut found);
        }
        survey.has_reached_limit = left.is_empty();
        survey
    }
}

/// The tasks, in an order that gives even the first few of them some of each line and label.
fn by_interest(entries: &[Entry]) -> Vec<Work> {
    // A connection's task counts as the request that it is running.
    let hosted = HashMap::from_iter(entries.iter().filter_map(|it| Some((it.task?, it))));
    let tasks = entries.iter().filter(|entry| entry.origin.kind == Kind::Task);
    let mut tasks = Vec::from_iter(tasks.map(|it| (it.work, *hosted.get(&it.work).unwrap_or(&it))));
    tasks.sort_by_key(|(_, entry)| entry.idle_since());
    let tasks = take_turns(tasks, |&(_, entry)| &entry.origin);
    let tasks = take_turns(tasks, |&(_, entry)| &entry.origin.place);
    tasks.into_iter().map(|(task, _)| task).collect()
}

/// Puts the first item of each key first, then the second of each, and so on.
fn take_turns<T, K: Eq + Hash>(items: Vec<T>, key: impl Fn(&T) -> K) -> Vec<T> {
    let mut seen = HashMap::<K, usize>::default();
    let rank = |item: T| (*seen.entry(key(&item)).and_modify(|n| *n += 1).or_default(), item);
    let mut ranked = Vec::from_iter(items.into_iter().map(rank));
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, item)| item).collect()
}

/// Has the loop poll the first few of `tasks`, and returns the waiters of each.
fn visit(one: &Arc<Loop>, tasks: &[Work]) -> Option<Vec<Vec<Waiter>>> {
    // A loop that is not running would pile up visits for as long as a page is open.
    if Arc::strong_count(&one.visits) > 1 {
        return None;
    }
    let ((answer, answered), pending) = (mpsc::channel(), one.visits.clone());
    let (visited, tasks) = (one.clone(), tasks.to_vec());
    let poll_some = move |probe: &mut Probe| {
        let (began, mut answers) = (Instant::now(), Vec::new());
        for task in tasks {
            answers.push(waiters_in(task, &visited, probe));
            if began.elapsed() > VISIT_LENGTH {
                break;
            }
        }
        drop(pending);
        let _ = answer.send(answers);
    };
    one.prober.get()?.as_ref()?.visit(poll_some).ok()?;
    answered.recv_timeout(VISIT_TIMEOUT).ok()
}

/// There are none if the task is not waiting. This runs on the loop's thread.
#[inline(never)] // Each stack ends at this function's frame.
fn waiters_in(task: Work, one: &Arc<Loop>, probe: &mut Probe) -> Vec<Waiter> {
    let found = Arc::new(Mutex::new(Vec::<Waiter>::new()));
    let (outermost, waiters, visited) = (sys::position_of(&found), found.clone(), one.clone());
    let on_wait = move || {
        let mut waiters = lock(&waiters);
        if waiters.iter().map(|waiter| waiter.stacks.len()).sum::<usize>() == STACKS_PER_TASK {
            return;
        }
        let stack = sys::own_stack(sys::position_of(&waiters) + 1..outermost);
        let state = visited.state();
        let Some((entry, label)) = state.innermost() else { return };
        match waiters.iter_mut().find(|waiter| waiter.work == entry.work) {
            Some(waiter) => waiter.stacks.push(stack),
            None => waiters.push(Waiter::new(entry, label, vec![stack])),
        }
    };
    one.state().probed = Some(task);
    let is_waiting = probe.poll(task, on_wait);
    let (mut waiters, mut state) = (std::mem::take(&mut *lock(&found)), one.state());
    // What has cloned no waker is waiting too, though nothing shows where.
    if let Some(last) = state.probed.take().filter(|_| is_waiting)
        && waiters.iter().all(|waiter| waiter.work != last)
        && let Some(entry) = state.register().get(last)
    {
        waiters.push(Waiter::new(entry, entry.origin.label.clone(), Vec::new()));
    }
    waiters
}

impl Waiter {
    fn new(entry: &Entry, label: Option<Arc<str>>, stacks: Vec<Addresses>) -> Self {
        let (origin, idle_since) = (entry.origin.clone(), entry.idle_since());
        Waiter {
            work: entry.work,
            origin,
            label,
            idle_since,
            is_answered: entry.is_answered,
            stacks,
        }
    }
}
