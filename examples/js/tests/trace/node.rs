//! Every stack that the viewer shows as known, against the real Node's. `witness.js` records those.

use crate::viewer::at_each_step;
use crate::{in_package, options_in, trace_file};
use serde::Deserialize;
use std::fs;
use std::path::Path;
use std::process::Command;
use support::webdriver::Browser;

/// A step, as the page shows it.
#[derive(Debug, Deserialize)]
struct Shown {
    /// The number of the step that began its callback, unless it is that step.
    inside: Option<usize>,
    /// The name and the place of each frame.
    stack: Vec<(String, String)>,
    printed: String,
    is_error: bool,
}

const READ_STEP: &str = "{
    inside: Number(document.getElementById('position').textContent.match(/\\(step (\\d+)\\)$/)?.[1]) || null,
    stack: [...document.querySelectorAll('.frame')].map((it) => [...it.children].map((part) => part.textContent.trim())),
    printed: [...document.querySelectorAll('#output .lit')].map((it) => `${it.textContent}\\n`).join(''),
    is_error: document.body.style.getPropertyValue('--tone').includes('error'),
}";

#[derive(Debug, Deserialize)]
struct Event {
    stack: Vec<RealFrame>,
    printed: Option<String>,
    #[serde(default, rename = "makesPromise")]
    makes_promise: bool,
}

/// A name, a file, a line, and the line on which the function begins.
#[derive(Clone, Debug, Deserialize)]
struct RealFrame(String, String, u32, u32);

fn in_node(script: &Path, options: &str) -> Vec<Vec<Event>> {
    let folder = tempfile::tempdir().unwrap();
    let mut node = Command::new(std::env::var_os("NODE").unwrap_or("node".into()));
    node.arg("--require")
        .arg(in_package("tests/trace/witness.js"))
        .arg(script)
        .current_dir(&folder);
    node.env("WITNESS", "events.json")
        .envs(options.split_once("--click ").map(|it| ("CLICK", it.1)));
    let ran = node.output().expect("Node is installed");
    let events = fs::read(folder.path().join("events.json")).unwrap_or_else(|_| panic!("{ran:?}"));
    serde_json::from_slice(&events).unwrap()
}

fn is_frame((name, place): &(String, String), real: &RealFrame, lines: &[u32]) -> bool {
    let RealFrame(real_name, real_file, _, first_line) = real;
    let is_name = match name.as_str() {
        "(script)" => real_name.is_empty() && *first_line == 1,
        // V8 makes up a name for a function that is assigned to a property.
        "(anonymous)" => real_name.is_empty() || real_name.contains('.'),
        name => name == real_name,
    };
    let (file, line) = place.rsplit_once(':').unwrap_or(("", "?"));
    let is_line = line == "?" || lines.contains(&line.parse().unwrap());
    is_name && is_line && (file.is_empty() || file == real_file)
}

/// Where a callback can enter a function: at its beginning, or at one of its awaits.
fn entries_of(function: &RealFrame, awaits: &[RealFrame]) -> Vec<u32> {
    let own =
        awaits.iter().filter(|it| (&it.0, &it.1, it.3) == (&function.0, &function.1, function.3));
    own.map(|it| it.2).chain([function.3]).collect()
}

fn is_event(step: &Shown, event: &Event, awaits: &[RealFrame]) -> bool {
    // The function that the script is calling has no place, and is none of the script's.
    let is_callee = |(name, place): &(String, String)| place.is_empty() && name != "(script)";
    let stack = &step.stack[usize::from(is_callee(&step.stack[0]))..];
    let is_printed =
        step.printed.is_empty() || step.is_error || event.printed.as_ref() == Some(&step.printed);
    is_printed
        && stack.len() == event.stack.len()
        && stack.iter().zip(&event.stack).all(|(it, real)| {
            let lines = if step.inside.is_some() { vec![real.2] } else { entries_of(real, awaits) };
            is_frame(it, real, &lines)
        })
}

/// Whether the known stacks of one callback come up in `events` in order, and its start first.
fn is_callback(steps: &[&Shown], events: &[Event], awaits: &[RealFrame]) -> bool {
    let mut next = 0;
    steps.iter().all(|step| match events[next..].iter().position(|it| is_event(step, it, awaits)) {
        Some(skipped) => {
            // One call may be several steps, as `Promise.all` is, but a print is one.
            next += skipped + usize::from(!step.printed.is_empty() && !step.is_error);
            step.inside.is_some() || skipped == 0
        }
        None => false,
    })
}

/// Returns how many stacks were known. Timing may order the callbacks otherwise in Node, so each
/// is looked for among all of Node's, and uses up the one that it finds.
fn compare(browser: &Browser, script: &Path) -> usize {
    let source = fs::read_to_string(script).unwrap();
    let options = options_in(&source);
    browser.show(&trace_file(&format!("--max-callbacks 100 {options}"), script).1);
    let steps: Vec<Shown> =
        serde_json::from_value(at_each_step(browser, READ_STEP).into()).unwrap();
    let mut callbacks = Vec::from_iter((1..=steps.len()).map(|first| {
        let own =
            steps.iter().zip(1..).filter(|(step, number)| step.inside.unwrap_or(*number) == first);
        Vec::from_iter(own.map(|(step, _)| step).filter(|step| !step.stack.is_empty()))
    }));
    callbacks.retain(|steps| !steps.is_empty());
    // A short one could take the place of one that begins alike.
    callbacks.sort_by_key(|steps| std::cmp::Reverse(steps.len()));

    let mut real = in_node(script, options);
    let promises = real.iter().flatten().filter(|event| event.makes_promise);
    let awaits = Vec::from_iter(promises.filter_map(|event| event.stack.first().cloned()));
    for steps in &callbacks {
        let found = real.iter().position(|events| is_callback(steps, events, &awaits));
        real.remove(found.unwrap_or_else(|| {
            panic!("{script:?}: no callback in Node has these stacks: {steps:?}")
        }));
    }
    let unseen = Vec::from_iter(real.iter().flatten().filter(|event| event.printed.is_some()));
    // Under its debugger Node is slow, so a timer may get in before an exit or an error.
    let was_cut_short = !browser.text("#why").starts_with("Nothing is left");
    assert!(
        unseen.is_empty() || was_cut_short,
        "{script:?}: the viewer has no stack for {unseen:?}"
    );
    callbacks.iter().map(Vec::len).sum()
}

#[test]
#[ignore = "needs Node, Chromium and chromedriver"]
fn every_known_stack_is_nodes() {
    let browser = Browser::start();
    let files =
        ["puzzles", "tests/traces"].into_iter().flat_map(|it| in_package(it).read_dir().unwrap());
    let known: usize = files.map(|file| compare(&browser, &file.unwrap().path())).sum();
    assert!(known > 500, "only {known} stacks were known");
}
