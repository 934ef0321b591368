//! `/profile`: where a loop's thread spends its CPU time.
//!
//! A timer on that thread's CPU clock takes its stack at a steady rate. The signal handler cannot
//! look at the loop's state, so each sample is *filed* under its phase and label a moment later.

use super::symbols::{Owner, Symbols};
use super::sys::{Addresses, Sampler, Thread};
use crate::Phase;
use inferno::flamegraph;
use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

/// It is not a round number, so that the samples do not fall in step with a program's timers.
const SAMPLES_PER_SECOND: u32 = 199;

pub(super) struct Profiler {
    sampler: Sampler,
    samples: Vec<Sample>,
}

pub(super) struct Sample {
    /// `None` if the loop was not running.
    phase: Option<Phase>,
    label: Option<Arc<str>>,
    stack: Addresses,
}

impl Profiler {
    pub fn start(thread: &Thread) -> io::Result<Self> {
        let period = Duration::from_secs(1) / SAMPLES_PER_SECOND;
        thread.sample_cpu(period).map(|sampler| Profiler { sampler, samples: Vec::new() })
    }

    pub fn has_unfiled(&self) -> bool {
        self.sampler.has_stacks()
    }

    pub fn file(&mut self, phase: Option<Phase>, label: &Option<Arc<str>>) {
        let stacks = self.sampler.take_stacks().into_iter();
        self.samples.extend(stacks.map(|stack| Sample { phase, label: label.clone(), stack }));
    }

    pub fn stop(self) -> Vec<Sample> {
        self.samples
    }
}

/// Lines of `phase;label;outer;..;inner COUNT`.
pub(super) fn folded(samples: &[Sample], symbols: &Symbols) -> String {
    let mut counts = BTreeMap::<String, u64>::new();
    for Sample { phase, label, stack } in samples {
        let mut frames = symbols.of_thread(stack).frames;
        // How the loop got to the program is the same every time, and would be most of the picture.
        if let Some(outermost) = frames.iter().rposition(|frame| frame.owner == Owner::Program) {
            frames.truncate(outermost + 1);
        }
        // Of `core`, keep only what does the work itself, and not its adapters between other functions.
        let leaves = frames.iter().take_while(|frame| frame.owner == Owner::Core).count();
        let kept =
            frames.iter().enumerate().filter(|(at, it)| *at < leaves || it.owner != Owner::Core);
        let functions = kept.rev().map(|(_, frame)| match &frame.function {
            // A library's function is one box, if its name alone says enough. The program's has one for each line.
            Some(function) if frame.owner != Owner::Program && function.contains("::") => {
                function.clone()
            }
            _ => frame.to_string(),
        });
        let phase = phase.map_or("(not running)".into(), |phase| phase.to_string());
        let names = [phase, label.as_deref().unwrap_or("(no label)").into()];
        let line =
            Vec::from_iter(names.into_iter().chain(functions).map(|name| as_one_name(&name)));
        *counts.entry(line.join(";")).or_default() += 1;
    }
    counts.into_iter().map(|(stack, count)| format!("{stack} {count}\n")).collect()
}

/// A label may come from a client, who must not be able to forge a frame or a line, or to put in a
/// character that XML forbids.
fn as_one_name(name: &str) -> String {
    let is_forbidden = |c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}');
    name.replace(';', ",").replace(is_forbidden, "\u{fffd}")
}

/// An SVG picture of [`folded`] lines, of which there must be at least one.
pub(super) fn flame_graph(folded: &str, title: String) -> io::Result<Vec<u8>> {
    let (mut options, mut svg) = (flamegraph::Options::default(), Vec::new());
    options.title = title;
    options.subtitle = Some("From the top: phase, request, calls. Click a box to zoom in.".into());
    options.direction = flamegraph::Direction::Inverted;
    options.deterministic = true;
    flamegraph::from_lines(&mut options, folded.lines(), &mut svg)?;
    Ok(svg)
}
