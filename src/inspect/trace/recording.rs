//! A trace in the making: turns the loop's events into callbacks, steps and waits.
//!
//! A recording has a fixed capacity, and every addition uses some of it. After the first addition
//! that does not fit, all are dropped. So a trace is the whole beginning of a run, with no holes.
//! The only other state that grows is `live`, with an entry for each piece of work that the loop holds.

use super::{Callback, Cause, Label, Moment, Origin, Span, Step, Trace, Wait, When};
use crate::Phase;
use crate::inspect::is_standing;
use crate::inspect::origin::Place;
use crate::observe::{Event, Kind, Now, Work};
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
}

/// What the recorder's own calls do.
impl Recording {
    pub fn new(capacity: usize) -> Self {
        let trace = Trace { spacing: WIDEST_SPACING, ..Trace::default() };
        Recording { trace, capacity_left: capacity, ..Recording::default() }
    }

    pub fn capacity_left(&self) -> usize {
        self.capacity_left
    }

    pub fn trace(&self) -> Trace {
        let mut trace = self.trace.clone();
        trace.phases.extend(self.phase_so_far());
        trace
    }

    pub fn add_source(&mut self, file: String, text: String) {
        self.trace.sources.insert(file, text);
    }

    pub fn write(&mut self, text: &str, ends_line: bool) {
        if !self.admit(1 + text.len() / BYTES_PER_EVENT) {
            return;
        }
        let running = self.innermost();
        if let Some(callback) = running {
            let logs = &mut self.trace.callbacks[callback].logs;
            match logs.last_mut().filter(|_| self.open_line == running) {
                Some(line) => line.push_str(text),
                None => logs.push(text.into()),
            }
        }
        self.open_line = running.filter(|_| !ends_line);
        let piece = [text, if ends_line { "\n" } else { "" }].concat();
        self.trace.output.push((self.trace.steps.len(), piece));
    }

    pub fn label_next(&mut self, label: Label) {
        self.next_label = Some(label);
    }

    pub fn label_running(&mut self, label: Label) {
        let Some(index) = self.innermost() else { return };
        if label.is_hidden {
            return self.hide(index);
        }
        let origin = Origin::clone(&self.trace.callbacks[index].origin).relabelled(label);
        let Some(origin) = self.intern_origin(origin) else { return };
        let callback = &mut self.trace.callbacks[index];
        if let Some(wait) = callback.wait {
            self.trace.waits[wait].origin = origin.clone();
        }
        callback.origin = origin;
    }

    /// Takes the running callback back out of the trace, unless something refers to it already.
    fn hide(&mut self, index: usize) {
        let Trace { callbacks, steps, waits, .. } = &mut self.trace;
        let is_newest = steps.last().is_some_and(|it| it.callback == index && it.stack.is_none());
        let Some(running) = self.running.last_mut() else { return };
        if !is_newest || running.has_scheduled || !callbacks[index].logs.is_empty() {
            return;
        }
        running.callback = None;
        steps.pop();
        let wait = callbacks.pop().and_then(|callback| callback.wait);
        // A wait that ends as it begins is in no queue at any step.
        if let Some(wait) = wait {
            waits[wait].until = Some(waits[wait].from);
        }
    }

    /// Adds a step for a call, and returns its number.
    pub fn add_call(&mut self, stack: Vec<Label>) -> Option<usize> {
        let known = self.stacks.get(&stack[..]).cloned();
        let size = stack.iter().map(|frame| size_of::<Label>() + frame.size()).sum::<usize>();
        self.admit(if known.is_some() { 1 } else { 1 + size / BYTES_PER_EVENT }).then_some(())?;
        let callback = self.innermost()?;
        let stack = known.unwrap_or_else(|| stack.into());
        self.stacks.insert(stack.clone());
        self.trace.steps.push(Step { callback, at: self.now.at, stack: Some(stack) });
        Some(self.trace.steps.len())
    }

    pub fn fail(&mut self, error: Label) {
        if self.trace.failure.is_none() {
            let step = self.add_call(vec![error.clone()]);
            self.trace.failure = Some((error, step));
        }
    }

    pub fn begin_job(&mut self, label: Label) {
        let batch = self.running.last().and_then(|running| running.work.clone());
        let job = batch.and_then(|batch| {
            let origin = self.intern_origin(Origin::clone(&batch.origin).relabelled(label))?;
            self.admit(1).then_some(())?;
            // Only now is it known that the job was in the queue, so its wait is added late.
            let wait = batch.joined.map(|(from, order)| {
                self.trace.waits.push(Wait {
                    origin: origin.clone(),
                    from,
                    until: None,
                    order,
                    due: None,
                });
                self.trace.waits.len() - 1
            });
            Some(Live { origin, is_hidden: false, wait, ..batch })
        });
        self.begin_callback(job);
    }

    pub fn end_job(&mut self) {
        let was_hidden = self.running.last().filter(|running| running.callback.is_none());
        let wait = was_hidden.and_then(|running| running.work.as_ref()?.wait);
        // A hidden job uses no capacity, since a host may run one after every batch, to find its end.
        if self.trace.dropped == 0 && wait.is_some_and(|wait| wait + 1 == self.trace.waits.len()) {
            self.trace.waits.pop();
            self.capacity_left += 2;
        }
        self.end_callback();
    }
}

/// What the loop's events do.
impl Recording {
    pub fn observe(&mut self, event: Event, now: Now<'_>) {
        self.trace.profile = now.profile();
        self.advance(now.elapsed());
        match event {
            Event::TurnBegan => self.turn += 1,
            Event::PhaseBegan(phase) => self.begin_phase(phase),
            Event::Returned => self.end_phase(),
            Event::Created { work, name, location, label } => {
                self.create(
                    work,
                    Origin { kind: work.kind(), name, place: Place::Rust(location), label },
                );
            }
            Event::Armed { work, due } => self.requeue(work, Some(due)),
            Event::Woken(work) => self.requeue(work, None),
            Event::CallbackBegan(work) => {
                let live = self.take_up(work);
                self.begin_callback(live);
            }
            Event::CallbackEnded(_) => self.end_callback(),
            Event::Released(work) => self.release(work),
            _ => {}
        }
    }

    fn advance(&mut self, at: Duration) {
        // A full trace has nothing more to date, and its spacing must not shrink.
        if self.trace.dropped > 0 {
            return;
        }
        let rank = self.now.rank.saturating_add(1);
        if at == self.now.at {
            self.now.rank = rank;
        } else {
            self.trace.spacing = self.trace.spacing.min(at.saturating_sub(self.now.at) / rank);
            self.now = Moment { at, rank: 0 };
        }
    }

    fn begin_phase(&mut self, phase: Phase) {
        self.end_phase();
        if self.admit(1) {
            let span = Span { phase, turn: self.turn, began: self.now, ended: self.now };
            self.open_phase = Some((span, self.trace.callbacks.len()));
        }
    }

    fn end_phase(&mut self) {
        self.trace.phases.extend(self.phase_so_far());
        self.open_phase = None;
    }

    /// Most programs have no hooks, so the hooks' phases show only when something ran in them.
    fn phase_so_far(&self) -> Option<Span> {
        let (span, callbacks_before) = self.open_phase?;
        let is_for_hooks = matches!(span.phase, Phase::Idle | Phase::Prepare | Phase::BeforeExit);
        let shows = !is_for_hooks || self.trace.callbacks.len() > callbacks_before;
        shows.then_some(Span { ended: self.now, ..span })
    }

    pub fn create(&mut self, work: Work, mut origin: Origin) {
        let label = self.next_label.take().unwrap_or_default();
        // A label replaces the call's name in a trace, which would hide what a request's timer is.
        origin.label.take_if(|_| work.kind() != Kind::Activity);
        // A browser's display has a clock of its own. That ours is a timer would mislead a student.
        let is_display = origin.name == "next frame" && self.trace.is_of_script();
        let is_hidden = label.is_hidden || is_display;
        let origin = self.intern_origin(origin.relabelled(label));
        let fits = self.admit(usize::from(!is_hidden));
        let Some(origin) = origin.filter(|_| fits) else { return };
        let cause = self.cause(is_hidden);
        self.live.insert(work, Live { origin, is_hidden, cause, joined: None, wait: None });
        // Timers and tasks have an event for when they begin to wait. The other two never wait.
        if !matches!(work.kind(), Kind::Timer | Kind::Task | Kind::Script | Kind::Activity) {
            self.join_queue(work, None);
        }
    }

    /// A timer has been armed, or a task woken.
    fn requeue(&mut self, work: Work, due: Option<Duration>) {
        if self.admit(1) {
            self.adopt(work);
            self.leave_queue(work);
            self.join_queue(work, due);
        }
    }

    /// Gives an entry to work that was made before the recording began.
    fn adopt(&mut self, work: Work) {
        if !self.live.contains_key(&work)
            && let Some(origin) = self.intern_origin(Origin::unknown(work.kind()))
        {
            let live = Live { origin, is_hidden: false, cause: None, joined: None, wait: None };
            self.live.insert(work, live);
        }
    }

    fn join_queue(&mut self, work: Work, due: Option<Duration>) {
        let Some(is_hidden) = self.live.get(&work).map(|live| live.is_hidden) else { return };
        let (cause, mut from) = (self.cause(is_hidden), self.when(is_hidden));
        // The step before a hidden callback must not seem to have queued that callback's work.
        if self.running.last().is_some_and(|running| running.callback.is_none()) {
            from = When::During(self.trace.steps.len() + 1);
        }
        self.joins += 1;
        let (order, waits) = (self.joins, &mut self.trace.waits);
        self.live.entry(work).and_modify(|live| {
            live.cause = cause.or(live.cause);
            live.joined = Some((from, order));
            if !is_hidden {
                live.wait = Some(waits.len());
                waits.push(Wait { origin: live.origin.clone(), from, until: None, order, due });
            }
        });
    }

    fn leave_queue(&mut self, work: Work) {
        if let Some(wait) = self.live.get_mut(&work).and_then(|live| live.wait.take()) {
            self.trace.waits[wait].until = Some(self.when(false));
        }
    }

    /// The work whose callback begins, with the wait that this ends. A socket or a hook stays in
    /// its queue, to run again.
    fn take_up(&mut self, work: Work) -> Option<Live> {
        if self.trace.dropped == 0 {
            self.adopt(work);
        }
        let live = self.live.get_mut(&work)?;
        let wait = live.wait.take_if(|_| !is_standing(work));
        Some(Live { wait, ..live.clone() })
    }

    fn begin_callback(&mut self, work: Option<Live>) {
        let is_hidden = work.as_ref().is_some_and(|work| work.is_hidden);
        let fits = !is_hidden && self.admit(1);
        let callback = work.as_ref().filter(|_| fits).and_then(|work| self.add_callback(work));
        self.running.push(Running { callback, work, has_scheduled: false });
    }

    fn add_callback(&mut self, work: &Live) -> Option<usize> {
        let (span, _) = self.open_phase?;
        // The enclosing callback is the cause only of what it calls at once. A drain inside a
        // callback, as in a user's click, runs what others have queued.
        let caller = self.cause(false).filter(|_| work.wait.is_none());
        let index = self.trace.callbacks.len();
        self.trace.callbacks.push(Callback {
            origin: work.origin.clone(),
            phase: span.phase,
            turn: self.turn,
            began: self.now,
            ended: self.now,
            depth: self.running.iter().filter(|it| it.callback.is_some()).count(),
            cause: caller.or(work.cause),
            wait: work.wait,
            logs: Vec::new(),
        });
        self.trace.steps.push(Step { callback: index, at: self.now.at, stack: None });
        if let Some(wait) = work.wait {
            self.trace.waits[wait].until = Some(When::During(self.trace.steps.len()));
        }
        Some(index)
    }

    fn end_callback(&mut self) {
        self.next_label = None;
        if let Some(callback) = self.running.pop().and_then(|running| running.callback) {
            self.trace.callbacks[callback].ended = self.now;
        }
    }

    fn release(&mut self, work: Work) {
        // What happens after the end of a full trace must not show in it.
        if self.trace.dropped == 0 {
            self.leave_queue(work);
        }
        self.live.remove(&work);
    }
}

/// Helpers for both of the above.
impl Recording {
    /// Uses up the capacity for `cost` events. If there is not enough, counts one event as dropped.
    fn admit(&mut self, cost: usize) -> bool {
        let left = self.capacity_left.checked_sub(cost).filter(|_| self.trace.dropped == 0);
        self.capacity_left = left.unwrap_or(0);
        self.trace.dropped += u64::from(left.is_none());
        left.is_some()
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
    /// between callbacks, and for hidden work, which a host queues when it notices something late.
    fn when(&self, is_hidden: bool) -> When {
        let step = self.trace.steps.len();
        if is_hidden || self.innermost().is_none() { When::After(step) } else { When::During(step) }
    }

    /// The running callback, as the cause of some work.
    fn cause(&mut self, is_hidden: bool) -> Option<Cause> {
        let running = self.running.last_mut()?;
        running.has_scheduled = true;
        let callback = running.callback?;
        Some(Cause { callback, when: self.when(is_hidden), moment: self.now })
    }
}
