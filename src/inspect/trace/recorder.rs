//! The observer that turns events into a trace.

use super::{Callback, Cause, Label, Moment, Origin, Span, Trace, Wait};
use crate::Phase;
use crate::inspect::is_standing;
use crate::inspect::work_map::WorkMap;
use crate::observe::{Event, Kind, Now, Observer, Work};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt;
use std::rc::Rc;
use std::time::Duration;

const DEFAULT_LIMIT: usize = 500_000;

/// A logged line counts as one more event for each this many bytes.
const BYTES_PER_EVENT: usize = 100;

/// Records a [`Trace`] of one loop. Its clones share the recording.
///
/// ```
/// use phaseloop::inspect::Recorder;
/// use phaseloop::{Runtime, set_immediate};
///
/// let recorder = Recorder::new();
/// Runtime::builder().observer(recorder.clone()).build()?.run(|| {
///     let console = recorder.clone();
///     recorder.label_next("greeting");
///     set_immediate(move || console.log("hello"));
/// })?;
/// let trace = recorder.trace();
/// assert_eq!(trace.callbacks()[1].label(), Some("greeting"));
/// assert_eq!(trace.callbacks()[1].logs(), ["hello"]);
/// println!("{trace}");
/// # Ok::<(), phaseloop::Error>(())
/// ```
#[derive(Clone)]
pub struct Recorder(Rc<RefCell<Recording>>);

struct Recording {
    trace: Trace,
    /// How many more events fit.
    room: usize,
    live: WorkMap<Live>,
    /// The callbacks under way, outermost first. `None` stands for one that was not recorded.
    running: Vec<Option<usize>>,
    next_label: Option<Label>,
    /// The phase under way, and the number of callbacks before it.
    open_phase: Option<(Span, usize)>,
    turn: u64,
    now: Moment,
}

/// Work that has not been released.
struct Live {
    origin: Origin,
    cause: Option<Cause>,
    /// Its stay in a queue, if it is in one.
    wait: Option<usize>,
}

impl Recorder {
    /// A recorder with room for 500,000 events.
    pub fn new() -> Self {
        Self::with_limit(DEFAULT_LIMIT)
    }

    /// A recorder that keeps the first `events`, and counts the rest as [dropped](Trace::dropped).
    ///
    /// An event is a phase, a callback, the scheduling of one, or a logged line (a long line counts
    /// once more for each 100 bytes).
    pub fn with_limit(events: usize) -> Self {
        let trace = Trace {
            callbacks: Vec::new(),
            waits: Vec::new(),
            phases: Vec::new(),
            output: Vec::new(),
            sources: BTreeMap::new(),
            dropped: 0,
            spacing: Duration::from_micros(10),
        };
        Recorder(Rc::new(RefCell::new(Recording {
            trace,
            room: events,
            live: WorkMap::default(),
            running: Vec::new(),
            next_label: None,
            open_phase: None,
            turn: 0,
            now: Moment::default(),
        })))
    }

    /// Adds a line to the output, as the running callback's if there is one. It prints nothing.
    pub fn log(&self, line: impl fmt::Display) {
        let line = line.to_string();
        let recording = &mut *self.0.borrow_mut();
        if recording.admit(1 + line.len() / BYTES_PER_EVENT) {
            if let Some(running) = recording.innermost() {
                recording.trace.callbacks[running].logs.push(line.clone());
            }
            recording.trace.output.push((recording.trace.callbacks.len(), line));
        }
    }

    /// Labels the next work that the running callback creates: a timer, a request, a tick.
    ///
    /// A promise handler becomes work only when its promise settles, so have it call
    /// [`label_running`](Recorder::label_running).
    pub fn label_next(&self, label: impl Into<Label>) {
        let label = label.into();
        self.0.borrow_mut().next_label = Some(label);
    }

    /// Labels the running callback, also where the trace shows it waiting in its queue.
    pub fn label_running(&self, label: impl Into<Label>) {
        let label = label.into();
        let recording = &mut *self.0.borrow_mut();
        let Some(running) = recording.innermost() else { return };
        let callback = &mut recording.trace.callbacks[running];
        if let Some(wait) = callback.wait {
            recording.trace.waits[wait].origin.relabel(label.clone());
        }
        callback.origin.relabel(label);
    }

    /// Gives the viewer the text of a file, named as in `file!()` or in [`Label::at`].
    pub fn add_source(&self, file: impl Into<String>, text: impl Into<String>) {
        let (file, text) = (file.into(), text.into());
        self.0.borrow_mut().trace.sources.insert(file, text);
    }

    /// A copy of what has been recorded so far.
    pub fn trace(&self) -> Trace {
        let recording = self.0.borrow();
        let mut trace = recording.trace.clone();
        trace.phases.extend(recording.phase_so_far());
        trace
    }
}

impl Default for Recorder {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Recorder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recorder").field("room", &self.0.borrow().room).finish_non_exhaustive()
    }
}

impl Observer for Recorder {
    fn observe(&self, event: Event, now: Now<'_>) {
        let recording = &mut *self.0.borrow_mut();
        recording.advance(now.elapsed());
        match event {
            Event::TurnBegan => recording.turn += 1,
            Event::PhaseBegan(phase) => recording.begin_phase(phase),
            Event::Returned => recording.end_phase(),
            Event::Created { work, name, location } => {
                recording.create(work, Origin::new(work.kind(), name, location));
            }
            Event::Armed { work, due } => recording.requeue(work, Some(due)),
            Event::Woken(work) => recording.requeue(work, None),
            Event::CallbackBegan(work) => recording.begin_callback(work),
            Event::CallbackEnded(_) => recording.end_callback(),
            Event::Released(work) => recording.release(work),
            _ => {}
        }
    }
}

impl Recording {
    /// Once one event has not fitted, none does: a trace has no holes.
    fn admit(&mut self, cost: usize) -> bool {
        let left = self.room.checked_sub(cost);
        self.room = left.unwrap_or(0);
        self.trace.dropped += u64::from(left.is_none());
        left.is_some()
    }

    fn advance(&mut self, at: Duration) {
        let tie = self.now.tie.saturating_add(1);
        if at == self.now.at {
            self.now.tie = tie;
        } else {
            self.trace.spacing = self.trace.spacing.min(at.saturating_sub(self.now.at) / tie);
            self.now = Moment { at, tie: 0 };
        }
    }

    fn innermost(&self) -> Option<usize> {
        *self.running.last()?
    }

    fn cause(&self) -> Option<Cause> {
        self.innermost().map(|callback| Cause { callback, moment: self.now })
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

    fn create(&mut self, work: Work, mut origin: Origin) {
        origin.relabel(self.next_label.take().unwrap_or_default());
        if self.admit(1) {
            self.live.insert(work, Live { origin, cause: self.cause(), wait: None });
            // Timers and tasks say when they wait, and a script never does.
            if !matches!(work.kind(), Kind::Timer | Kind::Task | Kind::Script) {
                self.join_queue(work, None);
            }
        }
    }

    /// A timer has been armed, or a task woken.
    fn requeue(&mut self, work: Work, due: Option<Duration>) {
        if self.admit(1) {
            self.leave_queue(work);
            self.join_queue(work, due);
        }
    }

    fn join_queue(&mut self, work: Work, due: Option<Duration>) {
        let (cause, from) = (self.cause(), self.trace.callbacks.len());
        let Some(live) = self.live.get_mut(&work) else { return };
        live.cause = cause.or(live.cause);
        live.wait = Some(self.trace.waits.len());
        self.trace.waits.push(Wait { origin: live.origin.clone(), from, until: None, due });
    }

    fn leave_queue(&mut self, work: Work) -> Option<usize> {
        let wait = self.live.get_mut(&work)?.wait.take()?;
        self.trace.waits[wait].until = Some(self.trace.callbacks.len());
        Some(wait)
    }

    fn begin_callback(&mut self, work: Work) {
        let callback = if self.admit(1) { self.describe(work) } else { None };
        let index = self.trace.callbacks.len();
        self.running.push(callback.is_some().then_some(index));
        let Some(callback) = callback else { return };
        self.trace.callbacks.push(callback);
        if !is_standing(work) {
            self.trace.callbacks[index].wait = self.leave_queue(work);
        }
    }

    fn describe(&self, work: Work) -> Option<Callback> {
        let (live, (span, _)) = (self.live.get(&work)?, self.open_phase?);
        // A drain inside a callback, as in a user's click, only runs what others have queued.
        let was_queued = live.wait.is_some() && !is_standing(work);
        let caller = self.cause().filter(|_| !was_queued);
        Some(Callback {
            origin: live.origin.clone(),
            phase: span.phase,
            turn: self.turn,
            began: self.now,
            ended: self.now,
            depth: self.running.len(),
            cause: caller.or(live.cause),
            wait: None,
            logs: Vec::new(),
        })
    }

    fn end_callback(&mut self) {
        self.next_label = None;
        if let Some(callback) = self.running.pop().flatten() {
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
