//! `/tasks`, which the page reads too. `docs/inspect.md` describes the fields.

use super::census::Census;
use super::groups::{Group, group};
use super::loops::Loop;
use super::prometheus::BUCKETS;
use super::slowest::SlowRun;
use super::stall::Running;
use super::state::Reading;
use crate::inspect::origin::Origin;
use crate::inspect::register::Entry;
use crate::inspect::snapshot::PHASES;
use crate::inspect::terms::{kind_name, millis};
use crate::observe::Kind;
use serde_json::{Map, Value, json};
use std::sync::Arc;
use std::time::Duration;

pub(super) fn tasks(loops: &[Arc<Loop>]) -> String {
    let loops = Vec::from_iter(loops.iter().map(|one| describe_loop(one)));
    format!("{:#}\n", json!({ "loops": loops }))
}

fn describe_loop(one: &Loop) -> Value {
    let mut state = one.state();
    let (reading, census) = (state.read(), Census::of(state.entries()));
    let is_listed = |entry: &&Entry| is_awaitable(entry) || entry.keeps_alive();
    let entries = Vec::from_iter(state.waiting_entries().filter(is_listed).cloned());
    drop(state);

    let now = reading.now;
    let list = |wanted: fn(&Entry) -> bool| {
        let groups = group(entries.iter().filter(|entry| wanted(entry)));
        Vec::from_iter(groups.iter().map(|group| describe_group(group, now)))
    };
    json!({
        "loop": one.number,
        "thread": one.thread,
        "state": match reading.running {
            Some(_) => "awake",
            None if reading.is_asleep => "asleep",
            None => "stopped",
        },
        "held_ms": rounded(reading.held),
        "running": reading.running.as_ref().map(|running| describe_running(running, now)),
        "waiting": list(is_awaitable),
        "alive": list(Entry::keeps_alive),
        "slowest": Vec::from_iter(reading.slowest.iter().map(|run| describe_slow(run, now))),
        "totals": totals(&reading, &census),
    })
}

/// Whether it is work that somebody may be waiting to see the end of.
fn is_awaitable(entry: &Entry) -> bool {
    matches!(entry.origin.kind, Kind::Task | Kind::Activity | Kind::Job | Kind::Request)
}

fn describe(Origin { kind, name, place, label }: &Origin) -> Value {
    let place = place.file_and_line().map(|(file, line)| format!("{file}:{line}"));
    json!({ "kind": kind_name(*kind), "name": name, "place": place, "label": label.as_deref() })
}

fn describe_running(Running { phase, code, since, within }: &Running, now: Duration) -> Value {
    let unknown = || json!({ "kind": null, "name": code.name(), "place": null, "label": null });
    let mut running = code.origin().map_or_else(unknown, describe);
    running["within"] = within.as_deref().into();
    running["phase"] = phase.to_string().into();
    running["for_ms"] = rounded(now.saturating_sub(*since)).into();
    running
}

fn describe_group(group: &Group, now: Duration) -> Value {
    let mut row = describe(&group.origin);
    row["count"] = group.count.into();
    row["age_ms"] = rounded(now.saturating_sub(group.born)).into();
    row["idle_ms"] = rounded(now.saturating_sub(group.idle_since)).into();
    if group.origin.kind == Kind::Job {
        row["queued"] = group.is_queued.into();
    }
    if group.folded_labels > 0 {
        row["other_labels"] = group.folded_labels.into();
    }
    row
}

fn describe_slow(run: &SlowRun, now: Duration) -> Value {
    let mut row = describe(&run.origin);
    row["took_ms"] = rounded(run.took).into();
    row["ago_ms"] = rounded(now.saturating_sub(run.ended)).into();
    row
}

/// The page draws its charts from the differences between two of these.
fn totals(Reading { now, metrics, stalls, .. }: &Reading, census: &Census) -> Value {
    let phases = PHASES.map(|it| (it.to_string(), rounded(metrics.phase(it).time).into()));
    let delay = &metrics.loop_delay;
    let slower =
        BUCKETS.map(|it| (millis(it).to_string(), (delay.count() - delay.count_up_to(it)).into()));
    json!({
        "uptime_ms": rounded(*now),
        "phase_ms": Map::from_iter(phases),
        "turns": delay.count(),
        "turn_ms": rounded(delay.sum()),
        "turns_over_ms": Map::from_iter(slower),
        "stalls": stalls,
        "tasks": census.tasks,
        "connections": census.connections,
        "requests": census.requests,
        "jobs_queued": metrics.pool_queue,
        "jobs_running": census.running_jobs,
    })
}

/// Milliseconds, to the microsecond.
fn rounded(time: Duration) -> f64 {
    time.as_micros() as f64 / 1e3
}
