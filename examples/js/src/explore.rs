//! `--explore`: each output that timing allows.

use crate::Failure;
use crate::console::{Console, Line, Stream, Uncaught};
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

/// All that a user sees of one run.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Outcome {
    pub lines: Vec<Line>,
    pub uncaught: Vec<Uncaught>,
    pub code: u8,
}

impl Outcome {
    pub fn of(Ran { code, console, .. }: &Ran) -> Self {
        Outcome { lines: console.lines(), uncaught: console.uncaught(), code: *code }
    }

    fn texts(&self, wanted: impl Fn(Stream) -> bool) -> Vec<&str> {
        self.lines.iter().filter(|line| wanted(line.stream)).map(|line| &*line.text).collect()
    }
}

/// How far a search may go.
pub struct Search {
    pub runs: usize,
    pub seconds: Option<u64>,
    pub stall_millis: u16,
}

pub struct Found {
    /// Each with a timing that replays it.
    pub outcomes: Vec<(Outcome, Timing)>,
    /// What the search assumed, and whether it was complete. An error if a run had no end.
    pub summary: Result<String, Failure>,
}

impl Search {
    /// Calls `before_run` ahead of each run of the script.
    pub fn run(
        &self,
        mut setup: Setup,
        mut before_run: impl FnMut() -> Result<(), Failure>,
    ) -> Result<Found, Failure> {
        let explorer = Explorer::new().profile(setup.profile).budget(self.runs);
        let explorer = explorer.stall(Duration::from_millis(self.stall_millis.into()));
        let (began, mut varies_every_trip, mut is_out_of_time) = (Instant::now(), false, false);
        let (found, last_run) = loop {
            setup.pace = Pace::Explored { varies_every_trip };
            let mut last_run = None::<Result<Ran, Failure>>;
            let found = explorer.explore(|builder| {
                let is_over = |seconds| began.elapsed().as_secs() >= seconds;
                is_out_of_time = last_run.is_some() && self.seconds.is_some_and(is_over);
                // A search cannot be called off, but with no program to run it ends at once.
                if is_out_of_time
                    || last_run.as_ref().is_some_and(|ran| ran.as_ref().map_or(true, ends_search))
                {
                    return None;
                }
                let run = |()| host::run(setup.clone(), builder, Console::kept());
                let ran = last_run.insert(before_run().and_then(run));
                ran.as_ref().ok().filter(|ran| !ends_search(ran)).map(Outcome::of)
            });
            let last_run = last_run.expect("the budget is at least one run")?;
            if !matches!(last_run.stop, Some(Stop::NeedsEveryTrip)) {
                break (found, last_run);
            }
            varies_every_trip = true;
        };

        let outcomes = Vec::from_iter(found.outcomes().iter().filter_map(|(outcome, schedule)| {
            Some((outcome.clone()?, Timing { schedule: schedule.clone(), varies_every_trip }))
        }));
        let mut summary = if let Some(stop) = &last_run.stop {
            Err(gave_up(&last_run, &stop.to_string()))
        } else if outcomes.is_empty() && found.gaps().any(|gap| gap == Gap::Endless) {
            Err(gave_up(&last_run, &format!("stopped after 100,000 turns: {}", last_run.workload)))
        } else if is_out_of_time {
            let (count, stall) = (outcomes.len(), self.stall_millis);
            let option = setup.limits.option("--budget-seconds");
            Ok(format!(
                "outcomes so far: {count}, assuming no stall over {stall} ms; the search was \
                incomplete: the time ran out{option}"
            ))
        } else {
            Ok(found.to_string())
        };
        if let (Ok(summary), Profile::Browser) = (&mut summary, setup.profile) {
            *summary += ".\nA page is taken to load before any timer fires, and its tasks to keep their order";
        }
        Ok(Found { outcomes, summary })
    }
}

/// Prints what a search finds. Returns the exit code of a run that failed, if one did.
pub fn run(setup: Setup, options: &Options) -> Result<u8, Failure> {
    let Options { budget, budget_seconds, stall, .. } = *options;
    let search = Search { runs: budget.get(), seconds: budget_seconds, stall_millis: stall };
    let mut runs = 0;
    let found = search.run(setup, || {
        runs += 1;
        if runs % RUNS_PER_NOTICE == 0 && io::stderr().is_terminal() {
            eprintln!("still searching, after {runs} runs (--budget is {budget})");
        }
        Ok(())
    })?;

    let (mut orders, mut crashes) = (BTreeMap::new(), BTreeMap::new());
    for (outcome, timing) in &found.outcomes {
        orders.entry(outcome.texts(|stream| stream != Stream::Report).join(" ")).or_insert(timing);
        if outcome.code != 0 {
            crashes.insert((outcome.code, outcome.texts(|it| it == Stream::Report)), timing);
        }
    }
    for (order, timing) in &orders {
        let schedule = if options.schedules { format!("{timing}\t") } else { String::new() };
        writeln!(io::stdout(), "{schedule}{order}")?;
    }
    for ((code, report), timing) in &crashes {
        report.iter().for_each(|line| eprintln!("{line}"));
        eprintln!("(a run exited with {code}: --replay {timing})");
    }
    eprintln!("{}", found.summary?);
    if orders.len() > 1 && !options.schedules && io::stderr().is_terminal() {
        eprintln!("To trace one, get its schedule with --schedules, and give that to --replay.");
    }
    Ok(crashes.last_key_value().map_or(0, |((code, _), _)| *code))
}

fn ends_search(ran: &Ran) -> bool {
    ran.stop.is_some()
}

fn gave_up(endless: &Ran, reason: &str) -> Failure {
    let lines = endless.console.beginning();
    let output = if lines.is_empty() { "nothing".into() } else { lines.join(" ") };
    format!("the search was incomplete: a run was {reason}\nIt had printed: {output}").into()
}
