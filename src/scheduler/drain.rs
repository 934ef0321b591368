//! The drain: all ticks, then all microtasks, again until both queues are empty.
//!
//! Ticks and microtasks belong to no phase. The drain follows every phase and, if the profile says
//! so, every callback. Promise handlers and the polls of tasks are microtasks.

use super::current;
use super::event::{CallSite, Kind};
use super::state::{Flow, Lifecycle, Scheduler};
use crate::containers::{Callback, Queue};
use crate::context::{self, Snapshot};
use crate::error::Reason;
use std::panic::Location;
use std::rc::Rc;

/// Runs `f` in the next drain, before any microtask: Node's `process.nextTick`.
///
/// An endless chain of ticks starves the loop, as it does in Node.
///
/// ```
/// phaseloop::run(|| {
///     phaseloop::queue_microtask(|| println!("second"));
///     phaseloop::next_tick(|| println!("first"));
/// })?;
/// # Ok::<(), phaseloop::Error>(())
/// ```
///
/// # Panics
/// If no loop is running on this thread.
#[inline]
#[track_caller]
pub fn next_tick(f: impl FnOnce() + 'static) {
    let scheduler = current::get();
    scheduler.request_drain();
    scheduler.enqueue(&scheduler.ticks, Kind::Tick, "next_tick", Location::caller(), f);
}

/// Runs `f` in the next drain, after the ticks, in the queue that promise jobs and tasks share.
///
/// # Panics
/// If no loop is running on this thread.
#[track_caller]
pub fn queue_microtask(f: impl FnOnce() + 'static) {
    current::get().queue_microtask("queue_microtask", Location::caller(), f);
}

/// Leaves out the drain between the running callback and the next one of its phase, as Node does
/// after a callback has thrown. The drain at the end of the phase still takes place.
///
/// It is for programs that host another language under [`Profile::Node`](crate::Profile::Node).
///
/// # Panics
/// If no loop is running on this thread.
#[track_caller]
pub fn skip_drain() {
    current::get().skips_drain.set(true);
}

/// Running.
impl Scheduler {
    /// Runs a callback of a phase, then the drain if the profile has one there.
    #[inline(always)]
    pub fn call(&self, callback: impl FnOnce()) -> Flow {
        self.guard(callback)?;
        self.drain_between_callbacks()
    }

    #[inline(always)]
    pub fn drain_between_callbacks(&self) -> Flow {
        if self.drains_now() { self.drain() } else { Ok(()) }
    }

    /// Whether a drain comes between the callback that has just run and the next. Ask only once,
    /// because the question uses up a [`skip_drain`].
    pub fn drains_now(&self) -> bool {
        self.profile().drains_after_each_callback() && !self.skips_drain.replace(false)
    }

    pub fn needs_drain(&self) -> bool {
        self.needs_drain.get()
    }

    #[inline(always)]
    pub fn drain(&self) -> Flow {
        if self.needs_drain() { self.run_drain() } else { Ok(()) }
    }

    #[inline(never)]
    fn run_drain(&self) -> Flow {
        // A drain can start inside a socket's dispatch. The ticks must not inherit that context.
        let _outside = context::leave();
        while !self.ticks.is_empty() || !self.microtasks.is_empty() || self.has_rejections() {
            for queue in [&self.ticks, &self.microtasks] {
                while let Some(callback) = queue.pop() {
                    self.guard(|| callback.call())?;
                }
            }
            if self.ticks.is_empty() && self.has_rejections() {
                self.report_rejections()?;
            }
        }
        self.needs_drain.set(false);
        self.skips_drain.set(false);
        Ok(())
    }
}

/// Queueing. `name` and `site` tell observers which call made the work.
impl Scheduler {
    pub fn queue_microtask(
        self: &Rc<Self>,
        name: &'static str,
        site: CallSite,
        f: impl FnOnce() + 'static,
    ) {
        self.request_drain();
        self.enqueue(&self.microtasks, Kind::Microtask, name, site, f);
    }

    /// Like `queue_microtask`, but the job does not get the context of whoever settled the promise.
    #[inline]
    pub fn queue_promise_job(
        self: &Rc<Self>,
        name: &'static str,
        site: CallSite,
        job: impl FnOnce() + 'static,
    ) {
        self.request_drain();
        if self.is_plain() {
            self.microtasks.push(Callback::new(job));
        } else {
            self.enqueue_slowly(&self.microtasks, Kind::Microtask, name, site, Callback::new(job));
        }
    }

    /// Queues the poll of a task. The task table reports it to the observers.
    #[inline(always)]
    pub fn queue_task_poll(&self, poll: Callback) {
        self.request_drain();
        self.microtasks.push(poll);
    }

    /// Notes a promise that was rejected with no handler, to be looked at when the drain ends.
    pub fn queue_rejection(&self, unhandled: impl FnOnce() -> Option<Reason> + 'static) {
        if !self.is_gone() {
            self.request_drain();
            self.rejections.borrow_mut().push((Snapshot::capture(), Box::new(unhandled)));
        }
    }

    /// Tells the panic hooks of a task's or a job's panic, when its handle is gone.
    pub fn report_orphaned_panic(self: &Rc<Self>, reason: Reason, context: Snapshot) {
        if !self.is_gone() {
            // The call is queued, because one of those hooks may be running now.
            let scheduler = self.clone();
            self.request_drain();
            self.ticks
                .push(Callback::new(move || context.run(|| scheduler.call_panic_hooks(reason))));
        }
    }

    /// Adds `f` to any of the loop's queues, to run in the caller's context.
    #[inline(always)]
    pub fn enqueue(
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

    #[inline]
    fn request_drain(&self) {
        self.needs_drain.set(true);
        self.wake();
    }

    /// Whether a callback needs no wrapping: nobody observes, and the loop has not shut down.
    fn is_plain(&self) -> bool {
        self.lifecycle.get() != Lifecycle::ShutDown && !self.is_observed()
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
            // The callback carries its own identity, so a queue stores none when nobody observes.
            let (scheduler, work) = (self.clone(), self.new_work(kind, name, site));
            queue.push(Callback::new(move || scheduler.run_last(work, || callback.call())));
        }
    }
}
