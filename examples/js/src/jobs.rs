//! QuickJS's promise jobs and rejections, on the loop's drain.
//!
//! QuickJS keeps its own queue of jobs, first in, first out, and does not say when it adds one. So
//! we add a job of our own, a *marker*, and queue a microtask on the loop that runs jobs until it
//! has run that marker. The jobs between two markers are a *batch*.
//!
//! A plain run needs a marker only when there are jobs and no marker is left. A traced run adds one
//! before every step and after every callback, so it knows between which two steps each job was
//! queued, though it learns so only once the job has run. Heralds (`tracer/promises.rs`) add names.

use crate::host::{Callback, HOST, Host};
use crate::native::{Native, Stored};
use crate::tracer::Job;
use phaseloop::inspect::Point;
use phaseloop::{Promise, Reason, queue_microtask};
use rquickjs::{Ctx, Function, Persistent, Result, Value};
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::fmt;

#[derive(Default)]
pub struct Jobs {
    /// QuickJS's own `queueMicrotask`, which adds to its queue, and the marker to give it.
    engine: OnceCell<(Callback, Callback)>,
    /// An entry for each marker in QuickJS's queue, with the moment of its batch in a trace.
    markers: RefCell<VecDeque<Option<Point>>>,
    /// What the job that has just run has turned out to be.
    ran: Cell<Role>,
    /// What a herald has said of the next job.
    announced: Cell<Option<Job>>,
    /// Whether the run has ended, and the last marker is in the queue.
    is_closed: Cell<bool>,
    rejections: RefCell<Rejections>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Role {
    #[default]
    Script,
    Marker,
    Herald,
}

pub fn define(native: &Native) -> Result<()> {
    let ctx = native.ctx();
    let marker = Function::new(ctx.clone(), || {
        HOST.with(|host| {
            host.jobs.markers.borrow_mut().pop_front();
            host.jobs.ran.set(Role::Marker);
        });
    })?;
    let engine = (ctx.globals().get("queueMicrotask")?, Callback(Persistent::save(ctx, marker)));
    HOST.with(|host| drop(host.jobs.engine.set(engine)));
    native.function("queueJob", queue_job)
}

fn queue_job(job: Function) -> Result<()> {
    HOST.with(|host| {
        let herald = host.tracer.herald_for_next(job.ctx())?;
        herald.into_iter().chain([job]).try_for_each(|job| host.jobs.push(job))
    })
}

fn run_batch() {
    HOST.with(|host| {
        loop {
            host.unwind_if_over();
            let (job, jobs) = (host.jobs.announced.take(), &host.jobs);
            let role =
                host.tracer.run(host.tracer.queue_job(job.as_ref(), jobs.oldest_batch()), || {
                    host.call_engine(|ctx| {
                        host.tracer.begin_job(job);
                        ctx.execute_pending_job();
                        Ok(())
                    });
                    let role = jobs.ran.take();
                    if role == Role::Script {
                        host.usage.count_callback();
                        host.workload.count_job();
                    } else {
                        host.tracer.hide_running();
                    }
                    role
                });
            if role == Role::Marker {
                return;
            }
        }
    });
}

/// Shows the jobs that a halted run has left in QuickJS's queue, which can be read only by running it.
///
/// With no stack to spare, each call of JavaScript fails before its first instruction. So none of
/// the script runs, but markers and heralds do, since they are Rust.
pub fn show_unrun(host: &Host) {
    let (engine, jobs) = (host.context.runtime(), &host.jobs);
    engine.set_interrupt_handler(None);
    engine.set_host_promise_rejection_tracker(None);
    host.context.with(|ctx| jobs.close(&ctx));
    engine.set_max_stack_size(1);
    while let Some(batch) = jobs.oldest_batch()
        && host.tracer.now().is_some()
        && engine.is_job_pending()
    {
        let job = jobs.announced.take();
        host.context.with(|ctx| ctx.execute_pending_job());
        if jobs.ran.take() == Role::Script {
            host.tracer.queue_job(job.as_ref(), Some(batch));
        }
    }
}

impl Jobs {
    /// Gives the loop the jobs and rejections that the callback which has just run has left.
    pub fn hand_over(&self, engine: &rquickjs::Runtime) {
        self.rejections.borrow_mut().hand_over();
        HOST.with(|host| {
            let is_wanted = if host.tracer.is_on() {
                self.ran.get() == Role::Script
            } else {
                self.markers.borrow().is_empty()
            };
            if is_wanted && engine.is_job_pending() {
                host.context.with(|ctx| host.expect(&ctx, self.end_batch(&ctx)));
            }
        });
    }

    /// A herald says what the next job is.
    pub fn announce(&self, job: Job) {
        self.announced.set(Some(job));
        self.ran.set(Role::Herald);
    }

    /// The run has ended. What QuickJS queues while it unwinds is no part of it.
    pub fn close(&self, ctx: &Ctx) {
        if !self.is_closed.replace(true) && self.push_marker(ctx).is_err() {
            // The heap or the stack is used up, and the last jobs go unseen.
            ctx.catch();
        }
    }

    fn oldest_batch(&self) -> Option<Point> {
        *self.markers.borrow().front()?
    }

    fn push_marker(&self, ctx: &Ctx) -> Result<()> {
        self.push(self.engine().1.0.clone().restore(ctx)?)?;
        self.markers.borrow_mut().push_back(HOST.with(|host| host.tracer.now()));
        Ok(())
    }

    /// Adds a marker. All the jobs so far, and no later one, then run ahead of the next microtask
    /// that is queued on the loop.
    pub fn end_batch(&self, ctx: &Ctx) -> Result<()> {
        self.push_marker(ctx)?;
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
