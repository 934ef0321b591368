//! Queueing a user's callback, calling it, and the drain that follows.
//!
//! Every other part of the loop shares the scheduler, and runs users' code only through it.

use super::clock::LoopClock;
use super::drain::Drain;
use super::failures::{Failures, Flow};
use super::observer::{CallSite, Event, Kind, Observer, Observers};
use super::profile::Profile;
use super::sweep::Sweep;
use crate::containers::{Callback, Visit};
use crate::context;
use crate::error::Reason;
use crate::phase::Phase;
use crate::phase::queue::Queue;
use std::cell::Cell;
use std::rc::Rc;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Lifecycle {
    Open,
    /// The runtime is being dropped. Nothing more will run, but the queues are still being emptied.
    ShuttingDown,
    /// Shutdown has emptied the queues, so a callback queued now must be dropped at once.
    ShutDown,
}

pub(crate) struct Scheduler {
    pub profile: Profile,
    pub clock: Rc<LoopClock>,
    pub observers: Observers,
    pub failures: Failures,

    drain: Drain,
    pending: Queue,
    /// What the poll phase runs: the handlers of ready descriptors, and messages from this thread.
    ready: Queue,
    /// How many of `ready` are messages, which keep the loop alive.
    ready_messages: Cell<usize>,
    closing: Queue,

    lifecycle: Cell<Lifecycle>,
}

impl Scheduler {
    pub(super) fn new(
        profile: Profile,
        clock: Rc<LoopClock>,
        observers: Vec<Box<dyn Observer>>,
    ) -> Rc<Self> {
        Rc::new(Scheduler {
            profile,
            observers: Observers::new(observers, clock.clone(), profile),
            clock,
            failures: Failures::default(),
            drain: Drain::default(),
            pending: Queue::default(),
            ready: Queue::default(),
            ready_messages: Cell::new(0),
            closing: Queue::default(),
            lifecycle: Cell::new(Lifecycle::Open),
        })
    }

    /// Whether the runtime has been dropped, or is being dropped.
    #[inline]
    pub fn is_gone(&self) -> bool {
        self.lifecycle.get() != Lifecycle::Open
    }

    /// Whether the pending or the close phase has work, so that the poll phase must not sleep.
    #[inline]
    pub(super) fn has_deferred_work(&self) -> bool {
        !self.pending.is_empty() || !self.closing.is_empty()
    }

    #[inline]
    pub(super) fn has_ready_work(&self) -> bool {
        !self.ready.is_empty()
    }

    #[inline]
    pub(super) fn keeps_alive(&self) -> bool {
        self.has_deferred_work() || self.ready_messages.get() > 0
    }

    pub(super) fn set_lifecycle(&self, lifecycle: Lifecycle) {
        self.lifecycle.set(lifecycle);
    }

    #[inline]
    pub(super) fn visit_containers(&self, visit: &mut impl Visit) {
        self.queues().into_iter().for_each(|queue| queue.visit_containers(visit));
    }

    pub(super) fn sweep(&self, sweep: &mut Sweep) {
        self.queues().into_iter().for_each(|queue| sweep.each(queue.take_all(), drop));
        self.failures.sweep(sweep);
    }

    fn queues(&self) -> [&Queue; 5] {
        let [ticks, microtasks] = self.drain.queues();
        [ticks, microtasks, &self.pending, &self.ready, &self.closing]
    }
}

/// Queueing. `name` and `site` say which call made the work, for observers. A callback runs in the
/// context of the caller.
impl Scheduler {
    #[inline]
    pub fn queue_tick(
        self: &Rc<Self>,
        name: &'static str,
        site: CallSite,
        f: impl FnOnce() + 'static,
    ) {
        self.enqueue(self.drain.ticks(), Kind::Tick, name, site, f);
    }

    #[inline]
    pub fn queue_microtask(
        self: &Rc<Self>,
        name: &'static str,
        site: CallSite,
        f: impl FnOnce() + 'static,
    ) {
        self.enqueue(self.drain.microtasks(), Kind::Microtask, name, site, f);
    }

    /// Like `queue_microtask`, but the job gets no context from whoever has settled the promise.
    #[inline]
    pub fn queue_promise_job(
        self: &Rc<Self>,
        name: &'static str,
        site: CallSite,
        job: impl FnOnce() + 'static,
    ) {
        if self.is_plain() {
            self.drain.microtasks().push(Callback::new(job));
        } else {
            self.enqueue_slowly(
                self.drain.microtasks(),
                Kind::Microtask,
                name,
                site,
                Callback::new(job),
            );
        }
    }

    pub fn queue_pending(
        self: &Rc<Self>,
        name: &'static str,
        site: CallSite,
        f: impl FnOnce() + 'static,
    ) {
        self.enqueue(&self.pending, Kind::Pending, name, site, f);
    }

    pub fn queue_close(
        self: &Rc<Self>,
        name: &'static str,
        site: CallSite,
        f: impl FnOnce() + 'static,
    ) {
        self.enqueue(&self.closing, Kind::Close, name, site, f);
    }

    /// Queues `f` for the poll phase, and keeps the loop alive until then.
    pub fn queue_message(
        self: &Rc<Self>,
        name: &'static str,
        site: CallSite,
        f: impl FnOnce() + 'static,
    ) {
        self.ready_messages.set(self.ready_messages.get() + 1);
        let scheduler = self.clone();
        let message = move || {
            scheduler.ready_messages.set(scheduler.ready_messages.get() - 1);
            f();
        };
        self.enqueue(&self.ready, Kind::Message, name, site, message);
    }

    /// Queues the poll of a task, which tells the observers of itself.
    #[inline]
    pub(super) fn queue_task_poll(&self, poll: Callback) {
        self.drain.microtasks().push(poll);
    }

    /// Queues the dispatch of a descriptor's events, which tells the observers of itself.
    #[inline]
    pub(super) fn queue_dispatch(&self, dispatch: Callback) {
        self.ready.push(dispatch);
        self.observers.note_step();
    }

    /// Notes a promise that was rejected with no handler, to be looked at when the drain ends.
    pub fn queue_rejection(&self, unhandled: impl FnOnce() -> Option<Reason> + 'static) {
        if !self.is_gone() {
            self.drain.request();
            self.failures.add_rejection(Box::new(unhandled));
            self.observers.note_step();
        }
    }

    /// Tells the panic hooks, if there are any, of a panic that has nobody else to go to.
    pub fn report_orphaned_panic(self: &Rc<Self>, reason: Reason) {
        // It is queued, because we may be inside one of those hooks now.
        let this = self.clone();
        let report = move || this.failures.call_panic_hooks(&this.observers, reason);
        if !self.is_gone() {
            self.drain.ticks().push(Callback::new(report));
            self.observers.note_step();
        }
    }

    #[inline(always)]
    fn enqueue(
        self: &Rc<Self>,
        queue: &Queue,
        kind: Kind,
        name: &'static str,
        site: CallSite,
        f: impl FnOnce() + 'static,
    ) {
        if self.is_plain() && context::is_empty() {
            queue.push(Callback::new(f));
        } else {
            self.enqueue_slowly(queue, kind, name, site, context::callback(f));
        }
    }

    /// Whether a callback can go into its queue as it is.
    #[inline]
    fn is_plain(&self) -> bool {
        self.lifecycle.get() != Lifecycle::ShutDown && !self.observers.any()
    }

    #[cold]
    fn enqueue_slowly(
        self: &Rc<Self>,
        queue: &Queue,
        kind: Kind,
        name: &'static str,
        site: CallSite,
        callback: Callback,
    ) {
        if self.is_plain() {
            queue.push(callback);
        } else if self.lifecycle.get() != Lifecycle::ShutDown {
            // The callback carries its own identity, so that the queues need no room for one.
            let (scheduler, work) = (self.clone(), self.observers.new_work(kind, name, site));
            queue.push(Callback::new(move || {
                scheduler.observers.run_last(work, || callback.call())
            }));
        }
    }
}

/// Calling.
impl Scheduler {
    /// Runs a user's code. Its panic goes to the hooks, or else halts the run.
    #[inline]
    pub fn guard(&self, callback: impl FnOnce()) -> Flow {
        self.failures.guard(&self.observers, callback)
    }

    /// Runs a callback of a phase, then the drain if the profile has one there.
    #[inline]
    pub fn call(&self, callback: impl FnOnce()) -> Flow {
        self.guard(callback)?;
        self.drain_between_callbacks()
    }

    #[inline]
    pub(super) fn run_pending(&self) -> Flow {
        self.run_queue(&self.pending)
    }

    #[inline]
    pub(super) fn run_ready(&self) -> Flow {
        self.run_queue(&self.ready)
    }

    #[inline]
    pub(super) fn run_closing(&self) -> Flow {
        self.run_queue(&self.closing)
    }

    /// Runs what is queued now. What that queues waits for the next turn, so it starves nothing.
    #[inline(always)]
    fn run_queue(&self, queue: &Queue) -> Flow {
        if queue.is_empty() { Ok(()) } else { self.run_first(queue.len(), queue) }
    }

    fn run_first(&self, count: usize, queue: &Queue) -> Flow {
        let mut callbacks = (0..count).map_while(|_| queue.pop());
        callbacks.try_for_each(|callback| self.call(|| callback.call()))
    }
}

/// When to drain.
impl Scheduler {
    #[inline]
    pub fn drain(&self) -> Flow {
        if self.needs_drain() { self.drain.run(&self.failures, &self.observers) } else { Ok(()) }
    }

    #[inline]
    pub fn drain_between_callbacks(&self) -> Flow {
        if self.drains_now() { self.drain() } else { Ok(()) }
    }

    /// Whether a drain comes between the callback that has just run and the next. Ask only once.
    #[inline]
    pub(super) fn drains_now(&self) -> bool {
        self.profile.drains_after_each_callback() && !self.drain.set_skipped(false)
    }

    pub fn skip_drain(&self) {
        self.drain.set_skipped(true);
    }

    #[inline]
    pub(super) fn begin_phase(&self, phase: Phase) {
        self.drain.set_skipped(false);
        self.observers.report(|| Event::PhaseBegan(phase));
    }

    #[inline]
    pub(super) fn needs_drain(&self) -> bool {
        self.drain.is_needed()
    }
}
