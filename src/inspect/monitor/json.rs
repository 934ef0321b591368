//! `/tasks`, which the page reads too. `docs/inspect.md` describes the fields.

use super::census::Census;
use super::groups::{Group, group};
use super::history::{History, Sample};
use super::loops::Loop;
use super::running::{Code, Running};
use super::slowest::Runs;
use super::stall::{Hold, Logged};
use super::state::Reading;
use super::symbols::{Frame, Owner, Stack};
use crate::inspect::origin::Origin;
use crate::inspect::register::Entry;
use crate::inspect::snapshot::PHASES;
use crate::inspect::terms::kind_name;
use crate::observe::Kind;
use foldhash::HashSet;
use serde_json::{Map, Value, json};
use std::time::Duration;

const MAX_STALL_ROWS: usize = 10;
const LABELS_PER_ROW: usize = 10;

pub(super) fn describe_loop(one: &Loop, has_history: bool) -> Value {
    let (entries, reading) = (one.entries(), one.state().read());
    let (now, census) = (reading.now, Census::of(entries.iter()));
    let list = |wanted: fn(&Entry) -> bool| {
        let at_rest = entries.iter().filter(|entry| !reading.under_way.contains(&entry.work));
        let groups = group(at_rest.filter(|entry| wanted(entry)));
        Vec::from_iter(groups.iter().map(|group| describe_group(group, now)))
    };
    let slowest =
        reading.slowest.iter().map(|(origin, runs)| with_runs(describe(origin), runs, now));
    let mut answer = json!({
        "loop": one.number,
        "thread": one.thread_name,
        "state": match reading.running {
            Some(_) => "awake",
            None if reading.is_asleep => "asleep",
            None => "stopped",
        },
        "held_ms": rounded(reading.held),
        "running": reading.running.as_ref().map(|running| describe_running(running, now)),
        "waiting": list(is_awaitable),
        "alive": list(Entry::keeps_alive),
        "stalls": describe_stalls(&reading.stalls, now),
        "slowest": Vec::from_iter(slowest),
        "totals": totals(&reading, &census),
    });
    if has_history {
        let history = one.state().history();
        answer["history"] = describe_history(history);
    }
    answer
}

/// Whether it is work that somebody may be waiting to see the end of.
fn is_awaitable(entry: &Entry) -> bool {
    matches!(entry.origin.kind, Kind::Task | Kind::Activity | Kind::Job | Kind::Request)
}

pub(super) fn describe(origin: &Origin) -> Value {
    json!({
        "kind": kind_name(origin.kind),
        "name": origin.name,
        "place": origin.place.file_and_line().map(|(file, line)| format!("{file}:{line}")),
        "label": origin.label,
        "internal": origin.is_internal(),
    })
}

pub(super) fn describe_running(running: &Running, now: Duration) -> Value {
    let Running { phase, code, since, awake_since, within } = running;
    let unknown = || json!({ "kind": null, "name": code.name(), "place": null, "label": null });
    let mut row = code.origin().map_or_else(unknown, describe);
    row["within"] = within.as_deref().into();
    row["phase"] = phase.to_string().into();
    row["for_ms"] = rounded(now.saturating_sub(*since)).into();
    row["turn_began_ms"] = rounded(*awake_since).into();
    row
}

/// Adds to `row` where its thread was. `hold` is `None` while that is being found out.
pub(super) fn describe_hold(row: &mut Value, hold: Option<&Hold>) {
    let stack =
        hold.map_or(Err("it is being looked up"), |it| it.stack.as_ref().map_err(String::as_str));
    row["stack"] = stack.ok().map(describe_stack).into();
    row["unknown"] = stack.err().into();
    row["blocked_in"] = hold.and_then(|hold| hold.blocked_in).into();
}

pub(super) fn describe_stack(stack: &Stack) -> Value {
    let describe = |frame: &Frame| json!({ "function": frame.function, "place": frame.place });
    let libraries =
        stack.frames.iter().filter(|frame| matches!(frame.owner, Owner::Library | Owner::Runtime));
    json!({
        "frames": Vec::from_iter(stack.program_frames().map(describe)),
        "has_lines": stack.has_lines,
        "inside": stack.library_call().map(describe),
        "inside_down_to": stack.library_exit().map(describe),
        "library_frames": Vec::from_iter(libraries.map(|frame| frame.to_string())),
    })
}

fn describe_group(group: &Group, now: Duration) -> Value {
    let mut row = describe(&group.origin);
    row["count"] = group.count.into();
    row["age_ms"] = rounded(now.saturating_sub(group.born)).into();
    row["idle_ms"] = rounded(now.saturating_sub(group.idle_since)).into();
    if group.origin.kind == Kind::Job {
        row["queued"] = group.is_queued.into();
    }
    if group.is_answered {
        row["answered"] = true.into();
    }
    if group.folded_labels > 0 {
        row["other_labels"] = group.folded_labels.into();
    }
    row
}

/// One row for the stalls of each line, latest first. It describes the latest of them. Stalls with no
/// line are told apart by their callbacks.
fn describe_stalls(latest_first: &[Logged], now: Duration) -> Vec<Value> {
    fn key(stall: &Logged) -> Result<&Frame, &Code> {
        let line = stall.hold.get().and_then(|hold| hold.stack.as_ref().ok()?.line());
        line.ok_or(&stall.running.code)
    }
    let mut rows = Vec::<Vec<&Logged>>::new();
    for stall in latest_first {
        match rows.iter_mut().find(|row| key(row[0]) == key(stall)) {
            Some(row) => row.push(stall),
            None => rows.push(vec![stall]),
        }
    }
    let as_run = |stall: &&Logged| {
        let latest = stall.ended.unwrap_or(now);
        Runs { count: 1, worst: latest.saturating_sub(stall.began), latest }
    };
    let describe = |stalls: &Vec<&Logged>| {
        let (latest, runs) =
            (stalls[0], stalls.iter().map(as_run).fold(Runs::default(), Runs::and));
        let mut row = with_runs(describe_running(&latest.running, runs.latest), &runs, now);
        describe_hold(&mut row, latest.hold.get());
        describe_labels(
            &mut row,
            stalls.iter().filter_map(|stall| stall.running.outermost_label()),
        );
        row["ongoing"] = latest.ended.is_none().into();
        row
    };
    rows.iter().take(MAX_STALL_ROWS).map(describe).collect()
}

/// Adds to `row` the first few different labels, and how many others there are.
pub(super) fn describe_labels<'a>(row: &mut Value, labels: impl Iterator<Item = &'a str>) {
    let mut seen = HashSet::default();
    let distinct = Vec::from_iter(labels.filter(|label| seen.insert(*label)));
    row["labels"] = distinct.iter().copied().take(LABELS_PER_ROW).collect();
    row["other_labels"] = distinct.len().saturating_sub(LABELS_PER_ROW).into();
}

fn with_runs(mut row: Value, runs: &Runs, now: Duration) -> Value {
    row["count"] = runs.count.into();
    row["took_ms"] = rounded(runs.worst).into();
    row["ago_ms"] = rounded(now.saturating_sub(runs.latest)).into();
    row
}

fn describe_history(History { mut samples, counts }: History) -> Value {
    let between = |before: &Sample, after: &Sample| {
        let times = PHASES.map(|it| {
            (it, after.phase_times[it as usize].saturating_sub(before.phase_times[it as usize]))
        });
        let times = times.into_iter().filter(|(_, time)| !time.is_zero());
        json!({
            "from_ms": rounded(before.at),
            "until_ms": rounded(after.at),
            "phase_ms": Map::from_iter(times.map(|(phase, time)| (phase.to_string(), rounded(time).into()))),
            "turns": after.turns - before.turns,
            "turn_ms": rounded(after.turn_time - before.turn_time),
            "longest_ms": rounded(after.longest_turn),
        })
    };
    let seconds = samples.make_contiguous().windows(2).map(|pair| between(&pair[0], &pair[1]));
    let counts = counts.iter().map(
        |it| json!({ "at_ms": rounded(it.at), "tasks": it.tasks, "tokio_tasks": it.tokio_tasks }),
    );
    json!({ "seconds": Vec::from_iter(seconds), "counts": Vec::from_iter(counts) })
}

fn totals(reading: &Reading, census: &Census) -> Value {
    let Reading { now, metrics, .. } = reading;
    let phases = PHASES.map(|it| (it.to_string(), rounded(metrics.phase(it).time).into()));
    json!({
        "uptime_ms": rounded(*now),
        "phase_ms": Map::from_iter(phases),
        "turns": metrics.loop_delay.count(),
        "stalls": reading.stall_count,
        "tasks": census.tasks,
        "tokio_tasks": reading.tokio_tasks,
        "connections": census.connections,
        "requests": census.requests,
        "answers": reading.answers,
        "jobs_queued": metrics.pool_queue,
        "jobs_running": census.running_jobs,
    })
}

/// Milliseconds, to the microsecond.
pub(super) fn rounded(time: Duration) -> f64 {
    time.as_micros() as f64 / 1e3
}
