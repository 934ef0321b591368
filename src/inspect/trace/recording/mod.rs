//! A trace in the making: turns the loop's events into callbacks, steps and waits.
//!
//! A recording has a fixed capacity, and every addition uses some of it. After the first addition
//! that does not fit, all are dropped. So a trace is the whole beginning of a run, with no holes.
//! The only other state that grows is `live`, with an entry for each piece of work that the loop holds.

mod calls;
mod events;

use super::{Cause, Label, Moment, Origin, Point, Span, Trace, When};
use crate::inspect::origin::Place;
use crate::observe::{Kind, Work};
use foldhash::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

/// Text counts as one more event for each this many bytes.
const BYTES_PER_EVENT: usize = 100;

/// How far apart the events of one instant are drawn, if there is time for that before the next.
const WIDEST_SPACING: Duration = Duration::from_micros(10);

#[derive(Default)]
pub(super) struct Recording {
    trace: Trace,
    /// How many more events fit.
    capacity_left: usize,
    /// One copy of each origin and stack. A loop makes the same few calls over and over.
    origins: HashSet<Arc<Origin>>,
    stacks: HashSet<Arc<[Label]>>,
    live: HashMap<Work, Live>,
    /// The callbacks under way, outermost first.
    running: Vec<Running>,
    next_label: Option<Label>,
    /// The callback whose last piece of output did not end its line.
    open_line: Option<usize>,
    /// The phase under way, and the number of callbacks before it.
    open_phase: Option<(Span, usize)>,
    /// How many times work has joined a queue.
    joins: u64,
    turn: u64,
    now: Moment,
}

/// Work that has not been released.
#[derive(Clone)]
struct Live {
    origin: Arc<Origin>,
    is_hidden: bool,
    cause: Option<Cause>,
    /// When it last joined a queue, and its `Wait::order`.
    joined: Option<(When, u64)>,
    /// Its wait, while it is in a queue.
    wait: Option<usize>,
}

struct Running {
    /// An index into `Trace::callbacks`. `None` if it is hidden, or did not fit.
    callback: Option<usize>,
    /// Its work as it was when it began, for the jobs that it may run.
    work: Option<Live>,
    /// Whether it is the cause of some work.
    has_scheduled: bool,
    /// Whether the last step is this callback's, and still the cause of what happens.
    is_in_step: bool,
}

impl Recording {
    pub fn new(capacity: usize) -> Self {
        let trace = Trace { spacing: WIDEST_SPACING, ..Trace::default() };
        Recording { trace, capacity_left: capacity, ..Recording::default() }
    }

    pub fn capacity_left(&self) -> usize {
        self.capacity_left
    }

    pub fn is_full(&self) -> bool {
        self.trace.dropped > 0
    }

    pub fn trace(&self) -> Trace {
        let mut trace = self.trace.clone();
        trace.phases.extend(self.phase_so_far());
        trace
    }

    /// Uses up the capacity for `cost` events. If there is not enough, counts one event as dropped.
    fn admit(&mut self, cost: usize) -> bool {
        let left = self.capacity_left.checked_sub(cost).filter(|_| self.trace.dropped == 0);
        self.capacity_left = left.unwrap_or(0);
        if left.is_none() && !self.is_full() {
            self.trace.jobs_unknown_from = self.oldest_batch();
        }
        self.trace.dropped += u64::from(left.is_none());
        left.is_some()
    }

    /// When the oldest hidden microtask that has yet to end was queued.
    fn oldest_batch(&self) -> Option<When> {
        let all = self.live.values().chain(self.running.iter().flat_map(|running| &running.work));
        let batches = all.filter(|live| live.is_hidden && live.origin.kind == Kind::Microtask);
        batches.filter_map(|live| Some(live.joined?.0)).min_by_key(|when| when.number())
    }

    /// `None` if the trace is full, or the origin is new and its label does not fit.
    fn intern_origin(&mut self, origin: Origin) -> Option<Arc<Origin>> {
        if self.trace.dropped > 0 {
            return None;
        }
        if let Some(known) = self.origins.get(&origin) {
            return Some(known.clone());
        }
        let file = if let Place::Script(file, _) = &origin.place { Some(file) } else { None };
        let bytes = origin.label.iter().chain(file).map(|text| text.len()).reduce(|a, b| a + b);
        // A label costs at least one event, or a callback could relabel itself without end.
        let cost = bytes.map_or(0, |bytes| 1 + bytes / BYTES_PER_EVENT);
        self.admit(cost).then(|| {
            let origin = Arc::new(origin);
            self.origins.insert(origin.clone());
            origin
        })
    }

    fn innermost(&self) -> Option<usize> {
        self.running.last()?.callback
    }

    /// The present point in the steps. It is *after* the last step if that step is not the cause:
    /// once its call has returned, and for hidden work, which a host queues when it notices something late.
    fn when(&self, is_hidden: bool) -> When {
        let step = self.trace.steps.len();
        let is_in_step =
            self.running.last().is_some_and(|it| it.callback.is_some() && it.is_in_step);
        if is_in_step && !is_hidden { When::During(step) } else { When::After(step) }
    }

    /// The present, for work that joins a queue now.
    fn join(&mut self, is_hidden: bool) -> Point {
        // The step before a hidden callback must not seem to have queued that callback's work.
        let is_in_hidden = self.running.last().is_some_and(|running| running.callback.is_none());
        let when = if is_in_hidden { self.next_step() } else { self.when(is_hidden) };
        self.joins += 1;
        Point { when, order: self.joins, cause: self.cause(is_hidden) }
    }

    fn next_step(&self) -> When {
        When::During(self.trace.steps.len() + 1)
    }

    /// The running callback, as the cause of some work.
    fn cause(&mut self, is_hidden: bool) -> Option<Cause> {
        let running = self.running.last_mut()?;
        running.has_scheduled = true;
        let callback = running.callback?;
        Some(Cause { callback, when: self.when(is_hidden), moment: self.now })
    }
}
