//! `--explore`: each output that timing allows.

use crate::Failure;
use crate::console::{Console, Stream};
use crate::host::{self, Pace, Ran, Setup};
use crate::limits::Stop;
use crate::options::{Options, Timing};
use phaseloop::Profile;
use phaseloop::inspect::{Explorer, Gap};
use std::collections::BTreeMap;
use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

/// A long search says that it is alive, every few seconds.
const RUNS_PER_NOTICE: usize = 1000;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Outcome {
    /// Standard output, with its lines joined by spaces.
    order: String,
    /// The exit code and the error output of a run that failed.
    crash: Option<(u8, String)>,
}

/// Returns the exit code of a run that failed, if one did.
pub fn run(mut setup: Setup, options: &Options) -> Result<u8, Failure> {
    let explorer = Explorer::new().profile(setup.profile).budget(options.budget.get());
    let explorer = explorer.stall(Duration::from_millis(options.stall.into()));
    let (began, mut varies_every_trip, mut is_out_of_time) = (Instant::now(), false, false);
    let (found, last_run) = loop {
        setup.pace = Pace::Explored { varies_every_trip };
        let (mut last_run, mut runs) = (None::<Result<Ran, Failure>>, 0);
        let found = explorer.explore(|builder| {
            let is_over = |seconds| began.elapsed().as_secs() >= seconds;
            is_out_of_time = last_run.is_some() && options.budget_seconds.is_some_and(is_over);
            // A search cannot be called off, but with no program to run it ends at once.
            if is_out_of_time
                || last_run.as_ref().is_some_and(|ran| ran.as_ref().map_or(true, ends_search))
            {
                return None;
            }
            runs += 1;
            if runs % RUNS_PER_NOTICE == 0 && io::stderr().is_terminal() {
                eprintln!("still searching, after {runs} runs (--budget is {})", options.budget);
            }
            let ran = last_run.insert(host::run(setup.clone(), builder, Console::kept()));
            ran.as_ref().ok().filter(|ran| !ends_search(ran)).map(outcome_of)
        });
        let last_run = last_run.expect("the budget is at least one run")?;
        if !matches!(last_run.stop, Some(Stop::NeedsEveryTrip)) {
            break (found, last_run);
        }
        varies_every_trip = true;
    };

    let (mut orders, mut crashes) = (BTreeMap::new(), BTreeMap::new());
    for (outcome, schedule) in found.outcomes() {
        let Some(Outcome { order, crash }) = outcome else { continue };
        let timing = Timing { schedule: schedule.clone(), varies_every_trip };
        crashes.extend(crash.iter().map(|crash| (crash, timing.clone())));
        orders.entry(order).or_insert(timing);
    }
    for (order, timing) in &orders {
        let schedule = if options.schedules { format!("{timing}\t") } else { String::new() };
        writeln!(io::stdout(), "{schedule}{order}")?;
    }
    for ((code, errors), timing) in &crashes {
        eprintln!("{errors}(a run exited with {code}: --replay {timing})");
    }
    if let Some(stop) = &last_run.stop {
        return Err(gave_up(&last_run, &stop.to_string()));
    }
    if orders.is_empty() && found.gaps().any(|gap| gap == Gap::Endless) {
        let reason = format!("stopped after 100,000 turns: {}", last_run.activity);
        return Err(gave_up(&last_run, &reason));
    }
    if setup.profile == Profile::Browser {
        eprintln!(
            "A page is taken to load before any timer fires, and its tasks to keep their order."
        );
    }
    if is_out_of_time {
        let (count, stall) = (orders.len(), options.stall);
        eprintln!(
            "outcomes so far: {count}, assuming no stall over {stall} ms; the search was incomplete: \
            the time ran out (--budget-seconds)"
        );
    } else {
        eprintln!("{found}");
    }
    if orders.len() > 1 && !options.schedules && io::stderr().is_terminal() {
        eprintln!("To trace one, get its schedule with --schedules, and give that to --replay.");
    }
    Ok(crashes.last_key_value().map_or(0, |((code, _), _)| *code))
}

fn ends_search(ran: &Ran) -> bool {
    ran.stop.is_some()
}

fn outcome_of(Ran { code, console, .. }: &Ran) -> Outcome {
    Outcome {
        order: Vec::from_iter(console.text(&[Stream::Out]).lines()).join(" "),
        crash: (*code != 0).then(|| (*code, console.text(&[Stream::Error]))),
    }
}

fn gave_up(endless: &Ran, reason: &str) -> Failure {
    let lines = endless.console.beginning();
    let output = if lines.is_empty() { "nothing".into() } else { lines.join(" ") };
    format!("the search was incomplete: a run was {reason}\nIt had printed: {output}").into()
}
