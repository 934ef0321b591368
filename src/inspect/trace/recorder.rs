//! The observer that records a trace, and the calls with which a program adds to one.

use super::recording::Recording;
use super::{Cause, Label, Trace, When};
use crate::observe::{Event, Kind, Now, Observer};
use std::cell::RefCell;
use std::fmt;
use std::rc::Rc;

const DEFAULT_LIMIT: usize = 500_000;

/// Records a [`Trace`] of one loop. Its clones share the recording, which is freed with the last.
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
///
/// Another observer can pass events to a new recorder while the loop runs. The trace then begins
/// with the next phase, and work whose `Created` event it has missed is named "earlier work".
#[derive(Clone)]
pub struct Recorder(Rc<RefCell<Recording>>);

/// A moment of a recording, for what a host learns only later. See [`Recorder::now`].
#[derive(Clone, Copy, Debug)]
pub struct Point {
    pub(super) when: When,
    /// The place in line of work that joined a queue then.
    pub(super) order: u64,
    /// `None` if no callback of the trace was running.
    pub(super) cause: Option<Cause>,
}

/// Work in a host's own queue. See [`Recorder::queue`].
#[derive(Debug)]
pub struct Queued {
    /// An index into the trace's waits. `None` if the recorder was full.
    pub(super) wait: Option<usize>,
    pub(super) cause: Option<Cause>,
}

impl Recorder {
    /// A recorder with a capacity of 500,000 events.
    pub fn new() -> Self {
        Self::with_limit(DEFAULT_LIMIT)
    }

    /// A recorder that keeps the first `events`, and counts the rest as [dropped](Trace::dropped).
    ///
    /// An event is a phase, a callback, the scheduling of one, a step or a piece of output. Each 100
    /// bytes of output, or of a label or stack that is new, count as one more.
    pub fn with_limit(events: usize) -> Self {
        Recorder(Rc::new(RefCell::new(Recording::new(events))))
    }

    /// Adds a line to the output, as the running callback's if there is one. It prints nothing.
    pub fn log(&self, line: impl fmt::Display) {
        let line = line.to_string();
        self.0.borrow_mut().write(&line, true);
    }

    /// Adds text to the output as a terminal would show it: only a `\n` ends a line.
    pub fn write(&self, text: &str) {
        for piece in text.split_inclusive('\n') {
            let line = piece.strip_suffix('\n').map(|it| it.strip_suffix('\r').unwrap_or(it));
            self.0.borrow_mut().write(line.unwrap_or(piece), line.is_some());
        }
    }

    /// Labels the next work that the running callback creates: a timer, a request, a tick.
    ///
    /// A promise handler becomes work only when its promise settles, so have it call
    /// [`label_running`](Recorder::label_running).
    pub fn label_next(&self, label: impl Into<Label>) {
        let label = label.into();
        self.0.borrow_mut().label_next(label);
    }

    /// Labels the running callback, also where the trace shows it waiting in its queue.
    ///
    /// [`Label::hidden`] takes effect only if the callback has added nothing to the trace yet.
    pub fn label_running(&self, label: impl Into<Label>) {
        let label = label.into();
        self.0.borrow_mut().label_running(label);
    }

    /// Names the function that the running callback enters first. The viewer shows it as the call
    /// stack at the callback's start, which is otherwise unknown.
    pub fn label_entry(&self, function: impl Into<Label>) {
        let function = function.into();
        self.0.borrow_mut().label_entry(function);
    }

    /// Puts the running callback back in its queue, for a host that ends the run in place of calling it.
    pub fn skip_running(&self) {
        self.0.borrow_mut().skip_running();
    }

    /// Makes a call inside the running callback a step of the viewer, with the call stack, innermost
    /// first. An empty stack is shown as unknown, and a frame with no text as some unknown frames.
    ///
    /// The step is the cause of what is scheduled next, until [`end_step`](Recorder::end_step).
    ///
    /// ```
    /// # use phaseloop::inspect::{Label, Recorder};
    /// # let recorder = Recorder::new();
    /// let stack = [Label::from("greet").at("a.js", 2), Label::from("(script)").at("a.js", 5)];
    /// recorder.step(Label::from("console.log").at("a.js", 2), stack);
    /// recorder.log("hello");
    /// recorder.end_step();
    /// ```
    pub fn step(&self, call: impl Into<Label>, stack: impl IntoIterator<Item = Label>) {
        let stack = [call.into()].into_iter().chain(stack).collect();
        self.0.borrow_mut().add_call(stack);
    }

    /// Says that the last step's call has returned, so it is not the cause of what happens next.
    pub fn end_step(&self) {
        self.0.borrow_mut().end_step();
    }

    /// The present moment, to give to [`step_at`](Recorder::step_at) or [`queue`](Recorder::queue).
    pub fn now(&self) -> Point {
        self.0.borrow_mut().point()
    }

    /// Adds a step in the past, such as the throw of an error that has turned out to be uncaught.
    pub fn step_at(
        &self,
        point: Point,
        call: impl Into<Label>,
        stack: impl IntoIterator<Item = Label>,
    ) {
        let stack = [call.into()].into_iter().chain(stack).collect();
        self.0.borrow_mut().add_late_call(point, stack);
    }

    /// Marks the end of the run: the label says why it is over. Only the first call counts, and it
    /// is kept even if the recorder is full. What is still in a queue is shown as never run.
    pub fn finish(&self, reason: impl Into<Label>) {
        let reason = reason.into();
        self.0.borrow_mut().finish(reason);
    }

    /// Like [`finish`](Recorder::finish), where the label is an error and its line.
    pub fn fail(&self, error: impl Into<Label>) {
        self.finish(error.into().error());
    }

    /// Shows work that the host keeps in a queue of its own, in the loop's queue of that `kind`.
    /// It waits from `since` until it is given to [`run`](Recorder::run).
    ///
    /// ```
    /// use phaseloop::inspect::{Label, Recorder};
    /// use phaseloop::observe::Kind;
    /// use phaseloop::{Runtime, set_immediate};
    ///
    /// let recorder = Recorder::new();
    /// Runtime::builder().observer(recorder.clone()).build()?.run(|| {
    ///     let (host, query) = (recorder.clone(), recorder.queue(Kind::Job, "query", recorder.now()));
    ///     recorder.label_next(Label::hidden());
    ///     set_immediate(move || host.run(query, || ()));
    /// })?;
    /// let trace = recorder.trace();
    /// let query = &trace.callbacks()[1];
    /// assert_eq!((query.kind(), query.label(), query.cause()), (Kind::Job, Some("query"), Some(0)));
    /// # Ok::<(), phaseloop::Error>(())
    /// ```
    pub fn queue(&self, kind: Kind, label: impl Into<Label>, since: Point) -> Queued {
        let label = label.into();
        self.0.borrow_mut().queue(kind, label, since)
    }

    /// Records `work` as the callback of `queued`, which must come from this recorder. Call it in a
    /// [hidden](Label::hidden) callback of the loop.
    pub fn run<R>(&self, queued: Queued, work: impl FnOnce() -> R) -> R {
        /// Ends the callback, also when it panics.
        struct Running<'a>(&'a Recorder);

        impl Drop for Running<'_> {
            fn drop(&mut self) {
                self.0.0.borrow_mut().end_queued();
            }
        }

        self.0.borrow_mut().begin_queued(queued);
        let _running = Running(self);
        work()
    }

    /// Records `job` as a callback of its own, which waited where the running callback did.
    ///
    /// It is for an engine that keeps its own queue of jobs. The host queues one
    /// [hidden](Label::hidden) microtask for a batch of them, and runs each inside this.
    ///
    /// ```
    /// use phaseloop::inspect::{Label, Recorder};
    /// use phaseloop::{Runtime, queue_microtask};
    ///
    /// let recorder = Recorder::new();
    /// Runtime::builder().observer(recorder.clone()).build()?.run(|| {
    ///     let host = recorder.clone();
    ///     recorder.label_next(Label::hidden());
    ///     queue_microtask(move || ["a", "b"].into_iter().for_each(|name| host.job(name, || ())));
    /// })?;
    /// let trace = recorder.trace();
    /// let jobs = Vec::from_iter(trace.callbacks()[1..].iter().map(|it| (it.label(), it.cause())));
    /// assert_eq!(jobs, [(Some("a"), Some(0)), (Some("b"), Some(0))]);
    /// # Ok::<(), phaseloop::Error>(())
    /// ```
    pub fn job<R>(&self, label: impl Into<Label>, job: impl FnOnce() -> R) -> R {
        let label = label.into();
        let queued = self.0.borrow_mut().queue_with_running(label);
        self.run(queued, job)
    }

    /// Whether it has dropped an event, after which it drops all.
    pub fn is_full(&self) -> bool {
        self.0.borrow().is_full()
    }

    /// Gives the viewer the text of a file, named as in `file!()` or in [`Label::at`].
    pub fn add_source(&self, file: impl Into<String>, text: impl Into<String>) {
        let (file, text) = (file.into(), text.into());
        self.0.borrow_mut().add_source(file, text);
    }

    /// A copy of what has been recorded so far.
    pub fn trace(&self) -> Trace {
        self.0.borrow().trace()
    }
}

#[cfg(feature = "http")]
impl Recorder {
    /// Stands in for the `Created` event of work that is older than the recording.
    pub(in crate::inspect) fn introduce(&self, work: crate::observe::Work, origin: super::Origin) {
        self.0.borrow_mut().create(work, origin);
    }
}

impl Default for Recorder {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Recorder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recorder")
            .field("capacity_left", &self.0.borrow().capacity_left())
            .finish_non_exhaustive()
    }
}

impl Observer for Recorder {
    fn observe(&self, event: Event, now: Now<'_>) {
        self.0.borrow_mut().observe(event, now);
    }
}
