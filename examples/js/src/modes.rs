//! One run, three side by side, or every one that timing allows. Each gives the exit code.

use crate::Failure;
use crate::console::{Console, Stream};
use crate::host::{self, Pace, Setup};
use crate::options::{Options, Rules};
use crate::script::Script;
use clap::ValueEnum;
use phaseloop::inspect::{Explorer, Recorder};
use phaseloop::{Clock, Runtime};
use std::collections::BTreeSet;
use std::io::{self, IsTerminal, Write};
use std::time::{Duration, SystemTime};

/// A long search says that it is alive, every few seconds.
const RUNS_PER_NOTICE: usize = 500;

pub fn run(options: &Options) -> Result<u8, Failure> {
    if let Some(stray) = options.click.iter().find(|class| !options.page.contains(class)) {
        return Err(format!("cannot click {stray}: the page is {}", options.page.join("/")).into());
    }
    let setup = Setup {
        script: Script::load(&options.script)?.into(),
        profile: options.profile.into(),
        pace: if options.virtual_clock { Pace::Virtual } else { Pace::Real },
        page: options.page.clone(),
        clicks: options.click.clone(),
        began: SystemTime::UNIX_EPOCH.elapsed().unwrap_or(Duration::ZERO),
        recorder: None,
    };
    if options.compare {
        compare(setup)
    } else if options.explore {
        explore(setup, options.budget.get())
    } else {
        run_once(setup, options)
    }
}

fn run_once(mut setup: Setup, options: &Options) -> Result<u8, Failure> {
    let clock = if options.virtual_clock { Clock::Virtual } else { Clock::Real };
    let mut builder = Runtime::builder().clock(clock);
    let trace = options.trace.as_ref().map(|file| (file, Recorder::new()));
    if let Some((_, recorder)) = &trace {
        builder = builder.observer(recorder.clone());
        setup.recorder = Some(recorder.clone());
    }
    let (code, _) = host::run(setup, builder, Console::Live)?;
    if let Some((file, recorder)) = trace {
        recorder.trace().save(file)?;
    }
    Ok(code)
}

/// On the virtual clock, so that a difference is one of rules and not of luck.
fn compare(setup: Setup) -> Result<u8, Failure> {
    let (mut columns, mut worst) = (Vec::new(), 0);
    for &rules in Rules::value_variants() {
        let setup = Setup { profile: rules.into(), pace: Pace::Virtual, ..setup.clone() };
        let builder = Runtime::builder().clock(Clock::Virtual);
        let (code, console) = host::run(setup, builder, Console::kept())?;
        let mut lines: Vec<_> =
            rules.to_possible_value().iter().map(|it| it.get_name().to_owned()).collect();
        lines.extend(console.text(&[Stream::Out, Stream::Error]).lines().map(String::from));
        lines.extend((code != 0).then(|| format!("(exit code {code})")));
        columns.push(lines);
        worst = worst.max(code);
    }
    io::stdout().write_all(side_by_side(columns).as_bytes())?;
    Ok(worst)
}

/// Each column's first line is its heading.
fn side_by_side(columns: Vec<Vec<String>>) -> String {
    let height = columns.iter().map(Vec::len).max().unwrap_or(0);
    let mut rows = vec![String::new(); height + 1];
    for mut column in columns {
        let width = column.iter().map(|line| line.chars().count()).max().unwrap_or(0);
        column.insert(1, "-".repeat(width));
        column.resize(rows.len(), String::new());
        for (row, cell) in rows.iter_mut().zip(column) {
            *row += &format!("{cell}{}   ", " ".repeat(width - cell.chars().count()));
        }
    }
    rows.iter().map(|row| format!("{}\n", row.trim_end())).collect()
}

fn explore(setup: Setup, budget: usize) -> Result<u8, Failure> {
    let setup = Setup { pace: Pace::Explored, ..setup };
    let (mut crashes, mut failure, mut runs) = (BTreeSet::new(), None, 0);
    let found = Explorer::new().profile(setup.profile).budget(budget).explore(|builder| {
        if failure.is_some() {
            return None;
        }
        runs += 1;
        if runs % RUNS_PER_NOTICE == 0 && io::stderr().is_terminal() {
            eprintln!("still searching, after {runs} runs of at most {budget} (--budget)");
        }
        let ran = host::run(setup.clone(), builder, Console::kept());
        let (code, console) = ran.map_err(|error| failure = Some(error)).ok()?;
        crashes.extend((code != 0).then(|| (code, console.text(&[Stream::Error]))));
        Some(console.text(&[Stream::Out]).lines().collect::<Vec<_>>().join(" "))
    });
    failure.map_or(Ok(()), Err)?;
    for order in found.outcomes().keys().flatten() {
        writeln!(io::stdout(), "{order}")?;
    }
    for (code, errors) in &crashes {
        eprintln!("{errors}(a run exited with {code})");
    }
    eprintln!("{found}");
    Ok(crashes.last().map_or(0, |&(code, _)| code))
}
