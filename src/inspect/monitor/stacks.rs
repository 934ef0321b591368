//! `/stacks`: for each loop, the stack that holds it, or else where its tasks are waiting.
//! `docs/inspect.md` describes the fields.

use super::hold::Capture;
use super::json::{
    describe, describe_hold, describe_labels, describe_running, describe_stack, rounded,
};
use super::loops::Loop;
use super::running::Running;
use super::symbols::{Stack, Symbols};
use super::sys::Addresses;
use super::waits::{Survey, Waiter};
use crate::inspect::origin::Origin;
use foldhash::HashMap;
use serde_json::{Value, json};
use std::cmp::Reverse;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

/// A loop counts as held when its turn has been awake for this long.
const HELD: Duration = Duration::from_millis(100);

/// Tasks that have not been asked by then are only counted.
const TIME_LIMIT: Duration = Duration::from_secs(30);

const MAX_GROUPS: usize = 200;

/// What the members of a group share. They may differ in their labels, since a path may hold an id.
#[derive(PartialEq, Eq, Hash)]
struct Key<S> {
    origin: Origin,
    is_answered: bool,
    stacks: Vec<S>,
}

/// For each member, since when it has not run, and its label.
type Group = Vec<(Duration, Option<Arc<str>>)>;

/// Asks at most `limit` tasks of each loop. It stops early once `is_wanted` returns false.
pub(super) fn stacks(
    loops: &[Arc<Loop>],
    symbols: &Symbols,
    limit: usize,
    is_wanted: impl Fn() -> bool + Sync,
) -> String {
    let deadline = Instant::now() + TIME_LIMIT;
    let go_on = &|| is_wanted() && Instant::now() < deadline;
    // Side by side, so that a held or crowded loop does not use up the others' time.
    let answers = thread::scope(|scope| {
        let start = |one| scope.spawn(move || describe_loop(one, symbols, limit, go_on));
        let threads = Vec::from_iter(loops.iter().map(start));
        Vec::from_iter(threads.into_iter().filter_map(|thread| thread.join().ok()))
    });
    format!("{:#}\n", json!({ "loops": answers }))
}

fn describe_loop(
    one: &Arc<Loop>,
    symbols: &Symbols,
    limit: usize,
    go_on: &dyn Fn() -> bool,
) -> Value {
    let mut groups = HashMap::<Key<Addresses>, Group>::default();
    let add = |Waiter { origin, label, idle_since, is_answered, stacks, .. }| {
        let key = Key { origin: Origin { label: None, ..origin }, is_answered, stacks };
        groups.entry(key).or_default().push((idle_since, label));
    };
    let survey = Survey::of(one, limit, || go_on() && holder(one).is_none(), add);
    let held = holder(one).map(|running| (Capture::of(one, &running), running));
    let reading = one.state().read();

    let mut groups = Vec::from_iter(by_line(groups, symbols));
    let has_program = |key: &Key<Stack>| key.stacks.iter().any(|stack| stack.line().is_some());
    groups.sort_by_key(|(key, group)| (!has_program(key), group[0].0));
    let left_out: usize = groups.iter().skip(MAX_GROUPS).map(|(_, group)| group.len()).sum();
    let waiting = groups.iter().take(MAX_GROUPS);
    let waiting =
        Vec::from_iter(waiting.map(|(key, group)| describe_group(key, group, reading.now)));

    let why_not_asked = match (&held, reading.running.is_some() || reading.is_asleep) {
        (Some(_), _) => "the loop is held",
        (None, false) => "the loop is not running",
        (None, true) if survey.has_reached_limit => "they are past the limit",
        (None, true) => "the loop did not get to them in time",
    };
    let unseen = [
        (
            reading.tokio_tasks.unwrap_or(0),
            "tokio's tasks: tokio does not show where they wait".into(),
        ),
        (survey.not_asked, format!("tasks that were not asked: {why_not_asked}")),
        (survey.ready, "tasks that were about to run, or had just ended".into()),
        (left_out, format!("waiters past the first {MAX_GROUPS} groups")),
    ];
    let unseen = unseen.into_iter().filter(|(count, _)| *count > 0);
    json!({
        "loop": one.number,
        "held": held.map(|(capture, running)| {
            let mut held = describe_running(&running, reading.now);
            describe_hold(&mut held, Some(&capture.resolve(symbols)));
            held
        }),
        "waiting": waiting,
        "unseen": Vec::from_iter(unseen.map(|(count, what)| json!({ "count": count, "what": what }))),
    })
}

fn holder(one: &Loop) -> Option<Running> {
    let mut state = one.state();
    state.running().filter(|_| state.held_now() >= HELD)
}

/// Names the stacks, and joins the groups that then read alike. Each has its longest idle member first.
fn by_line(
    groups: HashMap<Key<Addresses>, Group>,
    symbols: &Symbols,
) -> HashMap<Key<Stack>, Group> {
    let mut joined = HashMap::<Key<Stack>, Group>::default();
    for (Key { origin, is_answered, stacks: addresses }, mut group) in groups {
        let mut stacks = Vec::new();
        for stack in addresses.iter().map(|addresses| symbols.of_wait(addresses)) {
            if !stacks.contains(&stack) {
                stacks.push(stack);
            }
        }
        // The deepest is what the task is doing. The others are often the timeouts round that.
        stacks.sort_by_key(|stack| Reverse(stack.program_frames().count()));
        joined.entry(Key { origin, is_answered, stacks }).or_default().append(&mut group);
    }
    joined.values_mut().for_each(|group| group.sort_by_key(|(idle_since, _)| *idle_since));
    joined
}

fn describe_group(key: &Key<Stack>, group: &Group, now: Duration) -> Value {
    let mut row = describe(&key.origin);
    describe_labels(&mut row, group.iter().filter_map(|(_, label)| label.as_deref()));
    row["label"] = row["labels"][0].clone();
    row["count"] = group.len().into();
    row["idle_ms"] = rounded(now.saturating_sub(group[0].0)).into();
    row["answered"] = key.is_answered.into();
    row["stacks"] = key.stacks.iter().map(describe_stack).collect();
    row
}
