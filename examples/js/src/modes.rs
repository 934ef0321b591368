//! What the options ask for: one run, three side by side, or every one that timing allows.

use crate::console::Console;
use crate::host::{self, Pace, Ran, Setup};
use crate::limits::{self, Limits};
use crate::options::{Options, Rules, Timing};
use crate::script::{Format, Script};
use crate::{Failure, compare, dice, explore};
use phaseloop::inspect::{Explorer, Recorder};
use phaseloop::{Clock, Runtime};
use std::time::{Duration, SystemTime};

/// `--compare` and `--explore` print nothing until a run is over, so they cannot wait for ever.
const DEFAULT_TIMEOUT_SECONDS: u64 = 5;
const DEFAULT_MAX_CALLBACKS: u64 = 2_000_000;

/// Returns the exit code.
pub fn run(options: &Options) -> Result<u8, Failure> {
    let script = Script::load(&options.script)?;
    let is_html = script.format == Format::Html;
    check_page(options, is_html)?;
    let rules = options.profile.unwrap_or(if is_html { Rules::Browser } else { Rules::Node });
    let setup = Setup {
        script: script.into(),
        arguments: options.arguments.clone(),
        profile: rules.into(),
        pace: if options.virtual_clock { Pace::Virtual } else { Pace::Real },
        startup: Duration::from_millis(options.startup.into()),
        page: options.page.clone(),
        clicks: options.click.clone(),
        began: SystemTime::UNIX_EPOCH.elapsed().unwrap_or(Duration::ZERO),
        seed: (options.compare || options.explore).then(dice::new_seed).transpose()?,
        pid: std::process::id(),
        recorder: options.trace.as_ref().map(|_| Recorder::new()),
        limits: limits_of(options),
    };
    if options.compare {
        compare::run(setup)
    } else if options.explore {
        explore::run(setup, options)
    } else {
        run_and_save(setup, options)
    }
}

/// Refuses a click that can be seen to miss before the script runs.
fn check_page(options: &Options, is_html: bool) -> Result<(), Failure> {
    if is_html {
        let has_both = !options.page.is_empty();
        return if has_both { Err("--page is for scripts: this is a page".into()) } else { Ok(()) };
    }
    if options.page.is_empty()
        && options.profile != Some(Rules::Browser)
        && !options.click.is_empty()
    {
        return Err("--click needs a page: give --page, or run an .html file".into());
    }
    let page = options.page.join("/");
    let is_class = |click: &&String| click.rfind(['.', '#', ' ', '[', '>', ',']) == Some(0);
    let is_stray = |click: &&String| click.starts_with('.') && !page.contains(click.as_str());
    match options.click.iter().filter(is_class).find(is_stray) {
        // The script may build the page itself.
        Some(_) if page.is_empty() => Ok(()),
        Some(stray) => Err(format!("cannot click {stray}: the page is {page}").into()),
        None => Ok(()),
    }
}

fn limits_of(options: &Options) -> Limits {
    let default = |limit| (options.compare || options.explore).then_some(limit);
    Limits {
        seconds: options.timeout.map(u64::from).or(default(DEFAULT_TIMEOUT_SECONDS)),
        callbacks: options.max_callbacks.map(u64::from).or(default(DEFAULT_MAX_CALLBACKS)),
        heap_mebibytes: options.max_heap.get(),
        are_options: true,
    }
}

fn run_and_save(setup: Setup, options: &Options) -> Result<u8, Failure> {
    let recorder = setup.recorder.clone();
    if recorder.is_some() {
        limits::catch_interrupts()?;
    }
    let ran = run_once(setup, options.replay.as_ref(), Console::Live)?;
    if let (Some(file), Some(recorder)) = (&options.trace, recorder) {
        recorder.trace().save(file)?;
    }
    if let Some(stop) = &ran.stop {
        eprintln!("phaseloop-js: {stop}");
    }
    Ok(ran.code)
}

/// Runs a script at the pace of `setup`, or else under one of the explorer's timings.
pub fn run_once(
    mut setup: Setup,
    timing: Option<&Timing>,
    console: Console,
) -> Result<Ran, Failure> {
    let Some(timing) = timing else {
        let clock = if setup.pace == Pace::Real { Clock::Real } else { Clock::Virtual };
        return host::run(setup, Runtime::builder().clock(clock), console);
    };
    setup.pace = Pace::Explored { varies_every_trip: timing.varies_every_trip };
    let explorer = Explorer::new().profile(setup.profile);
    let is_live = matches!(console, Console::Live);
    let replay = explorer.examine(&timing.schedule, |builder| host::run(setup, builder, console));
    if let Some(misfit) = replay.misfit.filter(|_| is_live) {
        eprintln!("phaseloop-js: {misfit}");
    }
    replay.outcome
}
