//! QuickJS's promise jobs and rejections, on the loop's drain.
//!
//! QuickJS keeps its own queue of jobs, first in, first out, and does not say when it adds one. So
//! we add a job of our own, a *marker*, and queue a microtask on the loop that runs jobs until it
//! has run that marker. The jobs between two markers are a *batch*.
//!
//! A plain run needs a marker only when there are jobs and no marker is left. A traced run adds one
//! at the end of every step, so each batch holds exactly the jobs that one step queued. That is how
//! a trace knows what waited when, though it learns so only once the jobs have run.

use crate::host::{Callback, HOST};
use crate::native::{Native, Stored};
use phaseloop::{Promise, Reason, queue_microtask};
use rquickjs::{Ctx, Function, Persistent, Result, Value};
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::fmt;

#[derive(Default)]
pub struct Jobs {
    /// QuickJS's own `queueMicrotask`, which adds to its queue, and the marker to give it.
    engine: OnceCell<(Callback, Callback)>,
    /// How many markers are in QuickJS's queue.
    markers: Cell<usize>,
    /// Whether the job that has just run was a marker.
    at_marker: Cell<bool>,
    rejections: RefCell<Rejections>,
}

pub fn define(native: &Native) -> Result<()> {
    let ctx = native.ctx();
    let marker = Function::new(ctx.clone(), || {
        HOST.with(|host| {
            host.jobs.markers.update(|count| count - 1);
            host.jobs.at_marker.set(true);
        });
    })?;
    let engine = (ctx.globals().get("queueMicrotask")?, Callback(Persistent::save(ctx, marker)));
    HOST.with(|host| drop(host.jobs.engine.set(engine)));
    native.function("jobQueued", show_newest_job)?;
    native.function("queueJob", queue_job)
}

fn queue_job(job: Function) -> Result<()> {
    HOST.with(|host| {
        if !host.tracer.is_on() {
            return host.jobs.push(job);
        }
        host.tracer.keeping_label(|| host.jobs.end_batch(job.ctx()))?;
        host.jobs.push(job).map(|()| show_newest_job())
    })
}

/// Gives the one job since the last marker a microtask to itself. Unlike a job in a batch, it then
/// shows in a trace even if the run ends before its turn.
fn show_newest_job() {
    queue_microtask(|| HOST.with(|host| host.enter(run_job)));
}

fn run_job(ctx: &Ctx) -> Result<()> {
    ctx.execute_pending_job();
    Ok(())
}

fn run_batch() {
    HOST.with(|host| {
        while !host.jobs.at_marker.take() {
            host.tracer.job(|| {
                host.enter(run_job);
                !host.jobs.at_marker.get()
            });
        }
    });
}

impl Jobs {
    /// Gives the loop the jobs and rejections that the callback which has just run has left.
    pub fn hand_over(&self, engine: &rquickjs::Runtime) {
        self.rejections.borrow_mut().hand_over();
        HOST.with(|host| {
            let wants_marker =
                if host.tracer.is_on() { !self.at_marker.get() } else { self.markers.get() == 0 };
            if wants_marker && engine.is_job_pending() {
                host.context.with(|ctx| host.expect(&ctx, self.end_batch(&ctx)));
            }
        });
    }

    /// Adds a marker. All the jobs so far, and no later one, then run ahead of the next microtask
    /// that is queued on the loop.
    pub fn end_batch(&self, ctx: &Ctx) -> Result<()> {
        self.push(self.engine().1.0.clone().restore(ctx)?)?;
        self.markers.update(|count| count + 1);
        HOST.with(|host| host.tracer.hide_next());
        queue_microtask(run_batch);
        Ok(())
    }

    fn push(&self, job: Function) -> Result<()> {
        self.engine().0.call_in(&job.ctx().clone(), (job,))
    }

    fn engine(&self) -> &(Callback, Callback) {
        self.engine.get().expect("it is set before any JavaScript runs")
    }
}

/// Each rejected promise without a handler has a rejected phaseloop promise to stand in for it, so
/// that the loop decides when it is too late for one.
#[derive(Default)]
struct Rejections {
    count: u64,
    unhandled: HashMap<Stored, (RejectionId, Option<Promise<()>>)>,
    /// Those with no stand-in yet. Most get a handler in the same callback, and never need one.
    fresh: Vec<Stored>,
    /// The arguments of each report: the reason, the promise, where it was rejected, and whether
    /// it has a handler now.
    reports: BTreeMap<RejectionId, (Stored, Stored, Option<Stored>, bool)>,
}

/// The reason of a stand-in. A `Reason` must be `Send`, which a JavaScript value is not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct RejectionId(u64);

impl fmt::Display for RejectionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "JavaScript rejection {}", self.0)
    }
}

impl std::error::Error for RejectionId {}

fn with_rejections<R>(change: impl FnOnce(&mut Rejections) -> R) -> R {
    HOST.with(|host| change(&mut host.jobs.rejections.borrow_mut()))
}

/// QuickJS calls this when a promise is rejected with no handler, and again if it gets one.
pub fn track_rejection<'js>(ctx: Ctx<'js>, promise: Value<'js>, reason: Value<'js>, handled: bool) {
    let promise = Persistent::save(&ctx, promise);
    // A handler that comes after the report is reported too, as `rejectionHandled`.
    if handled && with_rejections(|all| all.withdraw(&promise)) {
        return;
    }
    let reason = Persistent::save(&ctx, reason);
    let sites = HOST.with(|host| host.stacks.rejected_at(&ctx, &reason));
    with_rejections(|all| {
        all.count += 1;
        all.unhandled.insert(promise.clone(), (RejectionId(all.count), None));
        all.fresh.push(promise.clone());
        all.reports.insert(RejectionId(all.count), (reason, promise, sites, handled));
    });
}

pub fn on_unhandled_rejection(report: Callback) {
    phaseloop::on_unhandled_rejection(move |reason| {
        let id = reason.downcast_ref::<RejectionId>();
        if let Some(arguments) = id.and_then(|it| with_rejections(|all| all.reports.remove(it))) {
            with_rejections(|all| all.unhandled.remove(&arguments.1));
            report.call(arguments);
        }
    });
}

impl Rejections {
    fn hand_over(&mut self) {
        for promise in self.fresh.drain(..) {
            if let Some((id, stand_in)) = self.unhandled.get_mut(&promise) {
                *stand_in = Some(Promise::reject(Reason::from(*id)));
            }
        }
    }

    /// The promise has a handler now. Returns false if it has been reported already.
    fn withdraw(&mut self, promise: &Stored) -> bool {
        match self.unhandled.remove(promise) {
            Some((id, None)) => drop(self.reports.remove(&id)),
            // The loop may have decided to report it already, so the report is kept until the drain.
            Some((id, Some(stand_in))) => {
                HOST.with(|host| host.tracer.hide_next());
                stand_in.catch(move |_| drop(with_rejections(|all| all.reports.remove(&id))));
            }
            None => return false,
        }
        true
    }
}
