//! QuickJS's promise jobs and rejections, on the loop's drain.
//!
//! QuickJS keeps its own queue of jobs, and does not say when it adds one. So each job runs in a
//! *slot*: a microtask of the loop that runs whichever job is first. A job that we know of gets its
//! slot at once. For the others, a slot is queued whenever there are jobs and none is left.

use crate::host::{Callback, HOST};
use crate::native::{Native, Stored};
use phaseloop::{Promise, Reason, queue_microtask};
use rquickjs::{Ctx, Function, Persistent, Result, Value};
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::fmt;

#[derive(Default)]
pub struct Jobs {
    /// QuickJS's own `queueMicrotask`, which adds to its queue.
    enqueue: OnceCell<Callback>,
    /// How many of our microtasks wait in the loop's queue.
    slots: Cell<usize>,
    at_marker: Cell<bool>,
    rejections: RefCell<Rejections>,
}

pub fn define(native: &Native) -> Result<()> {
    let enqueue = native.ctx().globals().get("queueMicrotask")?;
    HOST.with(|host| drop(host.jobs.enqueue.set(enqueue)));
    native.function("jobQueued", || HOST.with(|host| host.jobs.add_slot()))?;
    native.function("queueJob", |job: Function| {
        HOST.with(|host| host.jobs.push(job).map(|()| host.jobs.add_slot()))
    })
}

impl Jobs {
    /// Gives the loop whatever the JavaScript that has just run has left behind.
    pub fn hand_over(&self, engine: &rquickjs::Runtime) {
        self.rejections.borrow_mut().hand_over();
        if self.slots.get() == 0 && engine.is_job_pending() {
            self.add_slot();
        }
    }

    /// Keeps all the jobs so far, and no later one, ahead of the next microtask that the loop
    /// queues for itself, such as an observer's.
    pub fn hold_place(&self, ctx: &Ctx) -> Result<()> {
        self.push(Function::new(ctx.clone(), || HOST.with(|host| host.jobs.at_marker.set(true)))?)?;
        self.queue(|jobs, ctx| while !jobs.at_marker.take() && ctx.execute_pending_job() {});
        Ok(())
    }

    fn push(&self, job: Function) -> Result<()> {
        let enqueue = self.enqueue.get().expect("it is set before any JavaScript runs");
        enqueue.call_in(&job.ctx().clone(), (job,))
    }

    fn add_slot(&self) {
        HOST.with(|host| host.tracer.label_next("promise job", None));
        self.queue(|_, ctx| _ = ctx.execute_pending_job());
    }

    fn queue(&self, run: fn(&Jobs, &Ctx)) {
        self.slots.set(self.slots.get() + 1);
        queue_microtask(move || {
            HOST.with(|host| {
                host.jobs.slots.set(host.jobs.slots.get() - 1);
                host.enter(|ctx| {
                    run(&host.jobs, ctx);
                    Ok(())
                });
            });
        });
    }
}

/// Each rejected promise without a handler has a rejected phaseloop promise to stand in for it, so
/// that the loop decides when it is too late for one.
#[derive(Default)]
struct Rejections {
    count: u64,
    unhandled: HashMap<Stored, (Ticket, Option<Promise<()>>)>,
    /// Those with no stand-in yet. Most get a handler in the same callback, and never need one.
    fresh: Vec<Stored>,
    /// The arguments of each report: the reason, the promise, where it was rejected, and whether
    /// it has a handler now.
    reports: BTreeMap<Ticket, (Stored, Stored, Option<Stored>, bool)>,
}

/// The reason of a stand-in. A `Reason` must be `Send`, which a JavaScript value is not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Ticket(u64);

impl fmt::Display for Ticket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "JavaScript rejection {}", self.0)
    }
}

impl std::error::Error for Ticket {}

fn with_rejections<R>(change: impl FnOnce(&mut Rejections) -> R) -> R {
    HOST.with(|host| change(&mut host.jobs.rejections.borrow_mut()))
}

/// QuickJS calls this when a promise is rejected with no handler, and again if it gets one.
pub fn track_rejection<'js>(ctx: Ctx<'js>, promise: Value<'js>, reason: Value<'js>, handled: bool) {
    let promise = Persistent::save(&ctx, promise);
    // A handler that comes after the report is news too, and is told in the same way.
    if handled && with_rejections(|all| all.withdraw(&promise)) {
        return;
    }
    let reason = Persistent::save(&ctx, reason);
    let sites = HOST.with(|host| host.stacks.rejected_at(&ctx, &reason));
    with_rejections(|all| {
        all.count += 1;
        all.unhandled.insert(promise.clone(), (Ticket(all.count), None));
        all.fresh.push(promise.clone());
        all.reports.insert(Ticket(all.count), (reason, promise, sites, handled));
    });
}

pub fn on_unhandled_rejection(report: Callback) {
    phaseloop::on_unhandled_rejection(move |reason| {
        let ticket = reason.downcast_ref::<Ticket>();
        if let Some(arguments) = ticket.and_then(|it| with_rejections(|all| all.reports.remove(it)))
        {
            with_rejections(|all| all.unhandled.remove(&arguments.1));
            report.call(arguments);
        }
    });
}

impl Rejections {
    fn hand_over(&mut self) {
        for promise in self.fresh.drain(..) {
            if let Some((ticket, stand_in)) = self.unhandled.get_mut(&promise) {
                *stand_in = Some(Promise::reject(Reason::from(*ticket)));
            }
        }
    }

    /// Returns false if it has been reported already.
    fn withdraw(&mut self, promise: &Stored) -> bool {
        match self.unhandled.remove(promise) {
            Some((ticket, None)) => drop(self.reports.remove(&ticket)),
            // The loop may have settled on reporting it already, so the report stays until then.
            Some((ticket, Some(stand_in))) => {
                HOST.with(|host| host.tracer.label_next("rejection handled", None));
                stand_in.catch(move |_| drop(with_rejections(|all| all.reports.remove(&ticket))));
            }
            None => return false,
        }
        true
    }
}
