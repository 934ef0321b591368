//! The loop's side of a request: its job goes out to the pool, and its callback waits here.

use super::borrow::briefly;
use super::messages::{Inbox, LoopId, Message};
use super::observer::{CallSite, Event, Kind, Work};
use super::scheduler::Scheduler;
use super::simulation::Simulation;
use super::spin::Spinner;
use super::sweep::Sweep;
use crate::containers::{Callback, Key, Table, Visit};
use crate::pool::{Job, Pool, Queued, Submission};
use std::cell::{Cell, RefCell};
use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub(crate) struct Requests {
    scheduler: Rc<Scheduler>,
    loop_id: LoopId,
    open: RefCell<Table<OpenRequest>>,
    pool: Pool,
    pool_threads: usize,
    /// On the virtual clock, this takes the jobs in place of the pool.
    simulation: Option<Rc<Simulation>>,
    spinner: Spinner,
    /// A job has gone out since the loop last spun for one in vain.
    expects_result: Cell<bool>,
}

struct OpenRequest {
    kind: Kind,
    on_done: Option<Callback>,
}

/// What handles call.
impl Requests {
    /// Opens a request, which keeps the loop alive until `Message::Finished` arrives for it.
    #[inline]
    pub fn open(&self, kind: Kind, name: &'static str, site: CallSite) -> Key {
        let key = self.open.borrow_mut().insert(OpenRequest { kind, on_done: None });
        self.scheduler.observers.report_created(Work::new(kind, key.to_bits()), name, site);
        key
    }

    #[inline]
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
        if let Some(request) = briefly(&self.open, |open| open.remove(key)) {
            let work = Work::new(request.kind, key.to_bits());
            self.scheduler.observers.report(|| Event::Released(work));
        }
    }

    /// Hands the job of an open request to the pool.
    pub fn submit(&self, key: Key, job: Arc<dyn Job>, queued: Option<Queued<'_>>) {
        let mut submission = Submission { job, id: key.to_bits() };
        if let Some(simulation) = &self.simulation {
            return simulation.hold(submission, queued);
        }
        if self.scheduler.observers.any() {
            let (job, loop_id, since) = (submission.job, self.loop_id, Instant::now());
            submission.job = Arc::new(ObservedJob { job, loop_id, key, since });
        }
        self.expects_result.set(true);
        let unfinished = self.open.borrow().len();
        self.pool.submit(submission, queued, unfinished);
    }

    pub fn pool_threads(&self) -> usize {
        self.pool_threads
    }
}

/// What the loop calls.
impl Requests {
    pub(super) fn new(
        scheduler: Rc<Scheduler>,
        inbox: &Inbox,
        simulation: Option<Rc<Simulation>>,
        pool_threads: usize,
    ) -> Self {
        let send = inbox.sender();
        let report = Arc::new(move |id| send(Message::Finished(Key::from_bits(id))));
        Requests {
            scheduler,
            loop_id: inbox.id(),
            open: RefCell::default(),
            pool: Pool::new(pool_threads, report),
            pool_threads,
            simulation,
            spinner: Spinner::default(),
            expects_result: Cell::new(false),
        }
    }

    pub(super) fn report_began(&self, key: Key, waited: Duration) {
        if self.is_open(key) {
            let work = Work::new(Kind::Job, key.to_bits());
            self.scheduler.observers.report(|| Event::JobBegan { work, waited });
        }
    }

    /// Closes a request, and calls its callback.
    #[inline]
    pub(super) fn finish(&self, key: Key) {
        if let Some(request) = briefly(&self.open, |open| open.remove(key)) {
            let work = Work::new(request.kind, key.to_bits());
            self.scheduler.observers.run_last(work, || request.on_done.map(Callback::call));
        }
    }

    /// Does a job on this thread, and reports it as a worker would.
    pub(super) fn run_here(&self, submission: Submission) {
        self.pool.run_here(submission);
    }

    /// If a job is out, spins briefly in place of a sleep. Returns whether `has_news` came true.
    pub(super) fn spin(&self, has_news: impl FnMut() -> bool) -> bool {
        let found = self.expects_result.get() && self.keeps_alive() && self.spinner.spin(has_news);
        self.expects_result.set(found);
        found
    }

    #[inline]
    pub(super) fn keeps_alive(&self) -> bool {
        !self.open.borrow().is_empty()
    }

    #[inline]
    pub(super) fn visit_containers(&self, visit: &mut impl Visit) {
        visit(&mut *self.open.borrow_mut());
    }

    /// Drops the jobs that have not begun, finishes the writes to files, and lets the workers go.
    pub(super) fn close_pool(&self) {
        self.pool.close();
    }

    pub(super) fn sweep(&self, sweep: &mut Sweep) {
        if let Some(simulation) = &self.simulation {
            simulation.sweep(sweep, |job, queued| self.pool.submit_after_close(job, queued));
        }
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
