//! What stands in for threads and for time on the virtual clock. The real loop uses none of this.
//!
//! A run on the virtual clock must repeat exactly, so it has no pool threads. Jobs are held here,
//! and the poll phase runs them itself. A sleep only moves the clock.
//!
//! Wherever real timing would decide by chance, the simulation makes a [`Choice`]. Unasked, it takes
//! option 0: no time passes, and every job finishes at once. The explorer tries the others.

mod choice;
mod jump;

use crate::containers::Trimmer;
use crate::pool::{JobQueue, Queued, Submission};
use crate::scheduler::{
    CallSite, Event, Kind, MILLISECOND, Nanos, Part, Scheduler, Sweep, Work, lookup,
};
pub use choice::Choice;
use jump::JumpHook;
pub use jump::{Jump, before_jump, serves};
use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet, VecDeque};
use std::net::SocketAddr;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub(crate) type Chooser = Box<dyn Fn(Choice) -> usize>;

pub(crate) struct Simulation {
    scheduler: Rc<Scheduler>,
    chooser: Option<Chooser>,
    /// How many jobs a real pool would run at a time.
    pool_threads: usize,
    jobs: RefCell<VecDeque<HeldJob>>,
    /// How many `time::frozen` futures hold the clock still, and the line of the latest.
    freezes: Cell<Option<(usize, CallSite)>>,
    /// When one of those futures was last polled, on the real clock.
    frozen_polled_at: Cell<Instant>,
    jump_hooks: RefCell<Vec<JumpHook>>,
    /// The line that added the first of those.
    first_jump_hook: Cell<Option<CallSite>>,
    /// Where the loop's TCP listeners have listened.
    listeners: RefCell<HashSet<SocketAddr>>,
}

lookup!(Simulation);

pub(crate) struct HeldJob {
    pub submission: Submission,
    pub queue: Option<Arc<JobQueue>>,
    pub is_write: bool,
    since: Duration,
}

/// Whether the jobs may all be left running in a poll phase.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Waiting {
    /// Nothing else could wake the loop.
    No,
    /// Only tokio or a jump hook could.
    ForOthers,
    /// The loop has other work, or a timer.
    Yes,
}

/// The clock.
impl Simulation {
    pub fn new(
        scheduler: Rc<Scheduler>,
        chooser: Option<Chooser>,
        pool_threads: usize,
    ) -> Rc<Self> {
        Rc::new(Simulation {
            scheduler,
            chooser,
            pool_threads,
            jobs: RefCell::default(),
            freezes: Cell::new(None),
            frozen_polled_at: Cell::new(Instant::now()),
            jump_hooks: RefCell::default(),
            first_jump_hook: Cell::new(None),
            listeners: RefCell::default(),
        })
    }

    pub fn freeze(&self, site: CallSite) {
        self.freezes.set(Some((self.freezes.get().map_or(1, |(count, _)| count + 1), site)));
        self.scheduler.wake();
    }

    pub fn note_frozen_poll(&self) {
        self.frozen_polled_at.set(Instant::now());
    }

    /// For how long, in real time, no frozen future has been polled.
    pub fn frozen_silence(&self) -> Duration {
        self.frozen_polled_at.get().elapsed()
    }

    pub fn thaw(&self) {
        let others = self.freezes.get().map(|(count, site)| (count - 1, site));
        self.freezes.set(others.filter(|&(count, _)| count > 0));
        self.scheduler.wake();
    }

    /// The line that holds the clock still, if one does.
    pub fn frozen_at(&self) -> Option<CallSite> {
        self.freezes.get().map(|(_, site)| site)
    }

    /// On a real clock, a millisecond may have passed by now.
    #[cold]
    pub fn before_clock_read(&self) {
        if self.frozen_at().is_none() && self.choose(Choice::Millisecond) == 1 {
            self.scheduler.clock().spend(MILLISECOND);
        }
    }

    /// When a sleep that could last until `deadline` ends. If that is earlier, a job finishes then.
    pub fn end_of_sleep(&self, deadline: Nanos) -> Nanos {
        let span = deadline.saturating_sub(self.scheduler.clock().now());
        let millis = usize::try_from(span / MILLISECOND).unwrap_or(usize::MAX);
        let early = if self.job_count() > 0 { self.choose(Choice::Sleep { millis }) } else { 0 };
        deadline - early as Nanos * MILLISECOND
    }

    fn choose(&self, choice: Choice) -> usize {
        let last = choice.options().saturating_sub(1);
        self.chooser.as_ref().filter(|_| last > 0).map_or(0, |choose| choose(choice).min(last))
    }
}

/// The pool.
impl Simulation {
    pub fn hold(&self, submission: Submission, queued: Option<Queued<'_>>) {
        let since = self.scheduler.clock().peek();
        let (queue, is_write) =
            (queued.map(|it| it.queue.clone()), queued.is_some_and(|it| it.is_write));
        self.jobs.borrow_mut().push_back(HeldJob { submission, queue, is_write, since });
        self.scheduler.wake();
    }

    /// Like `run_jobs`, where a job has ended the sleep, so that at least one must finish.
    pub fn run_jobs_after_sleep(&self, run: impl Fn(Submission)) {
        self.next_job(|| Waiting::No).into_iter().for_each(&run);
        self.run_jobs(|| Waiting::Yes, run);
    }

    /// Runs the jobs that finish in this poll phase. `may_wait` says whether some may be left.
    pub fn run_jobs(&self, may_wait: impl Fn() -> Waiting, run: impl Fn(Submission)) {
        while let Some(submission) = self.next_job(&may_wait) {
            run(submission);
        }
    }

    pub fn job_count(&self) -> usize {
        self.jobs.borrow().len()
    }

    /// When the oldest job was submitted.
    pub fn oldest_job(&self) -> Option<Duration> {
        self.jobs.borrow().front().map(|job| job.since)
    }

    /// Takes the held jobs, for the pool to finish or drop when the runtime is dropped.
    pub fn take_jobs(&self) -> VecDeque<HeldJob> {
        self.jobs.take()
    }

    fn next_job(&self, may_wait: impl Fn() -> Waiting) -> Option<Submission> {
        let mut position = 0;
        if self.chooser.is_some() && !self.jobs.borrow().is_empty() {
            let may_wait = may_wait();
            if may_wait == Waiting::ForOthers && self.choose(Choice::SlowJobs) == 1 {
                return None;
            }
            let running = self.running_jobs();
            let (oldest, later) = running.split_at(running.len().min(self.pool_threads));
            position = match self.choose(Choice::LaterJob { jobs: later.len() }) {
                0 => {
                    let choice =
                        Choice::Job { jobs: oldest.len(), may_wait: may_wait == Waiting::Yes };
                    *oldest.get(self.choose(choice))?
                }
                answer => later[answer - 1],
            };
        }
        let HeldJob { submission, since, .. } = self.jobs.borrow_mut().remove(position)?;
        let (work, waited) =
            (Work::new(Kind::Job, submission.id), self.scheduler.clock().peek() - since);
        self.scheduler.report(|| Event::JobBegan { work, waited });
        Some(submission)
    }

    /// The positions of the held jobs that real threads would be running now.
    fn running_jobs(&self) -> Vec<usize> {
        let (mut in_queue, mut on_pool) = (HashMap::new(), 0);
        let mut is_running = |job: &HeldJob| {
            if let Some(queue) = &job.queue {
                let count = in_queue.entry(Arc::as_ptr(queue)).or_insert(0);
                *count += 1;
                if *count > queue.concurrency() || queue.has_own_threads() {
                    return *count <= queue.concurrency();
                }
            }
            on_pool += 1;
            on_pool <= self.pool_threads
        };
        let jobs = self.jobs.borrow();
        (0..jobs.len()).filter(|&position| is_running(&jobs[position])).collect()
    }
}

impl Part for Simulation {
    fn trim(&self, trimmer: &mut Trimmer) {
        trimmer.visit(&mut *self.jobs.borrow_mut());
    }

    fn sweep(&self, sweep: &mut Sweep) {
        sweep.each(self.jump_hooks.take(), drop);
    }
}
