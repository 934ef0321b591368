//! Watches the loop, to say what a script that had to be stopped was doing, and what that starved.

use phaseloop::observe::{Event, Kind};
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

/// A drain that has run this many callbacks counts as starving the loop.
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
pub struct Workload {
    is_traced: bool,
    /// How much work of each kind exists, the running callback's included.
    work: RefCell<BTreeMap<Kind, usize>>,
    /// The kinds of the running callbacks, outermost first.
    running: RefCell<Vec<Kind>>,
    /// The ticks and the microtasks since the last callback that was neither.
    drained: Cell<(u64, u64)>,
    /// The most that any drain has had, of those that have come to an end.
    longest_drain: Cell<u64>,
    /// When JavaScript was entered, if it is running.
    pub entered: Cell<Option<Instant>>,
    fell_asleep: Cell<Duration>,
    /// How long the loop has slept, on its own clock.
    pub idle: Cell<Duration>,
}

impl Workload {
    pub fn new(is_traced: bool) -> Self {
        Workload { is_traced, ..Workload::default() }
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
                match work.kind() {
                    Kind::Tick => self.drained.set((ticks + 1, microtasks)),
                    // It stands for any number of QuickJS's jobs, which `count_job` counts.
                    Kind::Microtask => {}
                    _ => {
                        self.longest_drain.update(|longest| longest.max(ticks + microtasks));
                        self.drained.take();
                    }
                }
            }
            Event::CallbackEnded(_) => drop(self.running.borrow_mut().pop()),
            Event::Sleeping => self.fell_asleep.set(now()),
            Event::Woke => self.idle.set(self.idle.get() + (now() - self.fell_asleep.get())),
            _ => {}
        }
    }

    pub fn count_job(&self) {
        self.drained.update(|(ticks, microtasks)| (ticks, microtasks + 1));
    }

    pub fn describe(&self) -> String {
        let mut waiting = self.work.borrow().clone();
        for kind in self.running.borrow().iter() {
            waiting.entry(*kind).and_modify(|count| *count = count.saturating_sub(1));
        }
        let Some((culprit, chained)) = self.culprit() else {
            // In the midst of a callback or a drain, it is not known whether the loop would have gone on.
            if self.entered.get().is_some() || self.drained.get() != (0, 0) {
                return format!(
                    "{} had yet to run",
                    list(&waiting).as_deref().unwrap_or("nothing else")
                );
            }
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
        // A low limit stops a chain while it is still short, so it is compared with the earlier ones.
        let chain = ticks + microtasks;
        if chain <= LONG_DRAIN.min(2 * self.longest_drain.get() + 1) {
            return None;
        }
        Some(match (10 * ticks > chain, 10 * microtasks > chain) {
            (true, false) => ("an unbroken chain of process.nextTick callbacks", &[Kind::Tick]),
            (false, true) => ("an unbroken chain of microtasks (promise jobs)", &[Kind::Microtask]),
            _ => ("an unbroken chain of ticks and microtasks", &[Kind::Tick, Kind::Microtask]),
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
