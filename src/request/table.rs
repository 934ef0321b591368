//! The loop's side of a request: its job goes out to the pool, and its callback waits here.

use super::spin::Spinner;
use crate::containers::{Callback, Key, Table, Trimmer, briefly};
use crate::messages::{LoopId, Message};
use crate::phase::poll::Inbox;
use crate::pool::{Job, Pool, Queued, Submission};
use crate::scheduler::{CallSite, Event, Kind, Part, Scheduler, Sweep, Work, lookup};
use crate::simulation::{HeldJob, Simulation};
use std::cell::{Cell, RefCell};
use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub(crate) struct Requests {
    scheduler: Rc<Scheduler>,
    open: RefCell<Table<OpenRequest>>,
    pool: Pool,
    pool_threads: usize,
    /// On the virtual clock, this takes the jobs in place of the pool.
    simulation: Option<Rc<Simulation>>,
    spinner: Spinner,
    /// A job has gone out since the loop last spun for one in vain.
    expects_result: Cell<bool>,
}

lookup!(Requests);

struct OpenRequest {
    kind: Kind,
    on_done: Option<Callback>,
}

/// What handles call.
impl Requests {
    /// Opens a request, which keeps the loop alive until `Message::Finished` arrives for it.
    #[inline(always)]
    pub fn open(&self, kind: Kind, name: &'static str, site: CallSite) -> Key {
        let key = self.open.borrow_mut().insert(OpenRequest { kind, on_done: None });
        self.scheduler.add_reference();
        self.scheduler.report_created(Work::new(kind, key.to_bits()), name, site);
        key
    }

    pub fn is_open(&self, key: Key) -> bool {
        self.open.borrow_mut().get_mut(key).is_some()
    }

    /// Sets or replaces what runs when an open request finishes.
    #[inline]
    pub fn on_done(&self, key: Key, f: impl FnOnce() + 'static) {
        let mut callback = Some(Callback::new(f));
        if let Some(request) = self.open.borrow_mut().get_mut(key) {
            std::mem::swap(&mut request.on_done, &mut callback);
        }
    }

    /// Whether the loop runs its jobs itself, as it does on the virtual clock.
    pub fn is_simulated(&self) -> bool {
        self.simulation.is_some()
    }

    /// Closes a request whose result nobody wants, and drops its callback.
    pub fn close(&self, key: Key) {
        if let Some(request) = self.remove(key) {
            let work = Work::new(request.kind, key.to_bits());
            self.scheduler.report(|| Event::Released(work));
        }
    }

    /// Hands the job of an open request to the pool.
    pub fn submit(&self, key: Key, job: Arc<dyn Job>, queued: Option<Queued<'_>>) {
        let mut submission = Submission { job, id: key.to_bits() };
        if let Some(simulation) = &self.simulation {
            return simulation.hold(submission, queued);
        }
        if self.scheduler.is_observed() {
            let (job, loop_id, since) = (submission.job, self.scheduler.id(), Instant::now());
            submission.job = Arc::new(ObservedJob { job, loop_id, key, since });
        }
        self.expects_result.set(true);
        let unfinished = self.open.borrow().len();
        self.pool.submit(submission, queued, unfinished);
    }

    pub fn scheduler(&self) -> &Rc<Scheduler> {
        &self.scheduler
    }

    pub fn pool_threads(&self) -> usize {
        self.pool_threads
    }
}

/// What the loop calls.
impl Requests {
    pub fn new(
        scheduler: Rc<Scheduler>,
        inbox: &Inbox,
        simulation: Option<Rc<Simulation>>,
        pool_threads: usize,
    ) -> Rc<Self> {
        let send = inbox.sender();
        let report = Arc::new(move |id| send(Message::Finished(Key::from_bits(id))));
        Rc::new(Requests {
            scheduler,
            open: RefCell::default(),
            pool: Pool::new(pool_threads, report),
            pool_threads,
            simulation,
            spinner: Spinner::default(),
            expects_result: Cell::new(false),
        })
    }

    pub fn report_began(&self, key: Key, waited: Duration) {
        if self.is_open(key) {
            let work = Work::new(Kind::Job, key.to_bits());
            self.scheduler.report(|| Event::JobBegan { work, waited });
        }
    }

    /// Closes a request, and calls its callback.
    #[inline]
    pub fn finish(&self, key: Key) {
        if let Some(request) = self.remove(key) {
            let work = Work::new(request.kind, key.to_bits());
            self.scheduler.run_last(work, || request.on_done.map(Callback::call));
        }
    }

    /// A function that does the job, and reports it as a worker would.
    pub fn as_worker(&self, submission: Submission) -> impl FnOnce() + Send {
        self.pool.as_worker(submission)
    }

    /// If a job is out, spins briefly in place of a sleep. Returns whether `has_events` came true.
    pub fn spin(&self, has_events: impl FnMut() -> bool) -> bool {
        let found = self.expects_result.get()
            && !self.open.borrow().is_empty()
            && self.spinner.spin(has_events);
        self.expects_result.set(found);
        found
    }

    /// Drops the jobs that have not begun, finishes the writes to files, and lets the workers go.
    pub fn close_pool(&self) {
        self.pool.close();
    }

    #[inline(always)]
    fn remove(&self, key: Key) -> Option<OpenRequest> {
        briefly(&self.open, |open| open.remove(key)).inspect(|_| self.scheduler.remove_reference())
    }
}

impl Part for Requests {
    fn describe_references(&self, add: &mut dyn FnMut(String)) {
        (0..self.open.borrow().len()).for_each(|_| add("a pool job or request".to_owned()));
    }

    fn trim(&self, trimmer: &mut Trimmer) {
        trimmer.visit(&mut *self.open.borrow_mut());
    }

    fn sweep(&self, sweep: &mut Sweep) {
        let held = self.simulation.iter().flat_map(|simulation| simulation.take_jobs());
        sweep.each(held, |HeldJob { submission, queue, is_write, .. }| {
            let queued = queue.as_ref().map(|queue| Queued { queue, is_write });
            self.pool.submit_after_close(submission, queued);
        });
        sweep.each(briefly(&self.open, Table::take_all), drop);
    }
}

/// A job that tells the observers how long it waited for a worker.
struct ObservedJob {
    job: Arc<dyn Job>,
    loop_id: LoopId,
    key: Key,
    since: Instant,
}

impl Job for ObservedJob {
    fn run(&self) -> bool {
        let _ = self.loop_id.send(Message::Began(self.key, self.since.elapsed()));
        self.job.run()
    }

    fn cancel(&self, error: io::Error) -> bool {
        self.job.cancel(error)
    }

    fn is_queued(&self) -> bool {
        self.job.is_queued()
    }
}
