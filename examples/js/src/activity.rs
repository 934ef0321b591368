//! Watches the loop, to say what a script that had to be stopped was doing, and what that starved.

use phaseloop::observe::{Event, Kind};
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

/// A drain that has run this many callbacks counts as endless.
const LONG_DRAIN: u64 = 1000;
/// So does a callback that has run for this long.
const LONG_CALLBACK: Duration = Duration::from_millis(500);

/// What a script would call each kind of waiting work.
const NOUNS: [(Kind, &str); 8] = [
    (Kind::Tick, "process.nextTick callback"),
    (Kind::Timer, "timer"),
    (Kind::Immediate, "immediate"),
    (Kind::Job, "file or crypto callback"),
    (Kind::Descriptor, "socket"),
    (Kind::Message, "message"),
    (Kind::Frame, "animation frame"),
    (Kind::Close, "close callback"),
];

#[derive(Default)]
pub struct Activity {
    is_traced: bool,
    /// How much work of each kind exists, the running callback's included.
    work: RefCell<BTreeMap<Kind, usize>>,
    /// The kinds of the running callbacks, outermost first.
    running: RefCell<Vec<Kind>>,
    /// The ticks and the microtasks since the last callback that was neither.
    drained: Cell<(u64, u64)>,
    /// When JavaScript was entered, if it is running.
    pub entered: Cell<Option<Instant>>,
    fell_asleep: Cell<Duration>,
    /// How long the loop has slept, on its own clock.
    pub idle: Cell<Duration>,
}

impl Activity {
    pub fn new(is_traced: bool) -> Self {
        Activity { is_traced, ..Activity::default() }
    }

    pub fn observe(&self, event: Event, now: impl Fn() -> Duration) {
        match event {
            Event::Created { work, .. } => {
                *self.work.borrow_mut().entry(work.kind()).or_default() += 1
            }
            Event::Released(work) => {
                self.work
                    .borrow_mut()
                    .entry(work.kind())
                    .and_modify(|it| *it = it.saturating_sub(1));
            }
            Event::CallbackBegan(work) => {
                let (ticks, microtasks) = self.drained.get();
                self.running.borrow_mut().push(work.kind());
                self.drained.set(match work.kind() {
                    Kind::Tick => (ticks + 1, microtasks),
                    Kind::Microtask => (ticks, microtasks + 1),
                    _ => (0, 0),
                });
            }
            Event::CallbackEnded(_) => drop(self.running.borrow_mut().pop()),
            Event::Sleeping => self.fell_asleep.set(now()),
            Event::Woke => self.idle.set(self.idle.get() + (now() - self.fell_asleep.get())),
            _ => {}
        }
    }

    pub fn describe(&self) -> String {
        let mut waiting = self.work.borrow().clone();
        for kind in self.running.borrow().iter() {
            waiting.entry(*kind).and_modify(|count| *count = count.saturating_sub(1));
        }
        let Some((culprit, chained)) = self.culprit() else {
            // With nothing else waiting, it is the running work that keeps coming back.
            let holders = list(&waiting).or_else(|| list(&self.work.borrow()));
            let holders = holders.unwrap_or_else(|| "the script".into());
            return format!("nothing was starved, but the loop was kept going by {holders}");
        };
        waiting.retain(|kind, count| !chained.contains(kind) && *count > 0);
        // The loop has one microtask for a whole batch of QuickJS's jobs, so they cannot be counted.
        // A traced run has such microtasks even when there are no jobs.
        let has_jobs = waiting.contains_key(&Kind::Microtask) && !self.is_traced;
        let jobs = has_jobs.then(|| "the microtasks (promise jobs)".into());
        match Vec::from_iter(jobs.into_iter().chain(list(&waiting))).join(", ") {
            victims if victims.is_empty() => format!("{culprit} starved the loop"),
            victims => format!("{culprit} starved {victims}"),
        }
    }

    /// What keeps the loop from turning, if anything does, and the kinds of work that it is made of.
    fn culprit(&self) -> Option<(&str, &[Kind])> {
        let (ticks, microtasks) = self.drained.get();
        if self.entered.get().is_some_and(|since| since.elapsed() > LONG_CALLBACK) {
            return Some(("code that never returns to the loop", &[]));
        }
        Some(match (ticks > LONG_DRAIN, microtasks > LONG_DRAIN) {
            (true, false) => ("an endless chain of process.nextTick callbacks", &[Kind::Tick]),
            (false, true) => ("an endless chain of microtasks (promise jobs)", &[Kind::Microtask]),
            (true, true) => {
                ("an endless chain of ticks and microtasks", &[Kind::Tick, Kind::Microtask])
            }
            (false, false) => return None,
        })
    }
}

fn list(counts: &BTreeMap<Kind, usize>) -> Option<String> {
    let counted = |(kind, noun): &(Kind, &str)| match counts.get(kind)? {
        0 => None,
        1 => Some(format!("1 {noun}")),
        count => Some(format!("{count} {noun}s")),
    };
    let items = Vec::from_iter(NOUNS.iter().filter_map(counted));
    (!items.is_empty()).then(|| items.join(", "))
}
