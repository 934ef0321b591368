//! A queue in front of the pool, which limits how many jobs of one kind run at a time.
//!
//! It works like a fair semaphore. A job that finds a free place goes straight to the workers, and the others
//! wait here, in order. Whichever thread ends a job passes its place on to the oldest one that waits.
//!
//! - That job goes to the back of the pool's channel, so a busy queue cannot keep a worker to itself.
//! - It goes to the pool of the loop that submitted it, so loops can share a queue, as they do when a
//!   `File` moves between them. If that pool has closed, the thread deals with the job itself and
//!   passes the place on again. So a place is never lost with a loop.

use super::handle::{Backlog, PendingWrite, PoolHandle, Thread, WorkItem};
use super::job::Submission;
use super::workers::Workers;
use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// An empty queue keeps the capacity for this many jobs.
const KEPT_CAPACITY: usize = 16;

/// Jobs that begin in order, at most `concurrency` at a time. With one, they also end in order.
pub(crate) struct JobQueue {
    concurrency: usize,
    has_own_threads: bool,
    /// Asked before each write, on the thread that is about to run it.
    is_regular_file: Box<dyn Fn() -> bool + Send + Sync>,
    state: Mutex<State>,
}

/// Whose threads run a queue's jobs.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Threads {
    /// The pool's.
    Shared,
    /// Threads that serve this queue alone, so that it and the pool never wait for each other.
    Own,
}

/// How a job joins a queue.
#[derive(Clone, Copy)]
pub(crate) struct Queued<'a> {
    pub queue: &'a Arc<JobQueue>,
    /// Whether it is a write, which the close of its pool does not cancel.
    pub is_write: bool,
}

#[derive(Default)]
struct State {
    /// Jobs that have been let through, and have not ended.
    running: usize,
    waiting: VecDeque<Entry>,
    own_workers: Option<Workers<(Arc<JobQueue>, Entry)>>,
    /// The file has turned out to be a pipe or the like, where a job can block for ever.
    may_stall: bool,
}

struct Entry {
    submission: Submission,
    pool: Arc<PoolHandle>,
    write: Option<PendingWrite>,
}

impl JobQueue {
    pub fn new(concurrency: usize, threads: Threads) -> Arc<Self> {
        Self::with(concurrency, threads, Box::new(|| false))
    }

    /// A serial queue for the jobs on one file. While that is a regular file, closing a pool waits for
    /// the writes that it has put here.
    pub fn for_file(
        threads: Threads,
        is_regular_file: impl Fn() -> bool + Send + Sync + 'static,
    ) -> Arc<Self> {
        Self::with(1, threads, Box::new(is_regular_file))
    }

    /// A serial queue for a file that is known to be a pipe, a terminal or a device.
    pub fn for_stream(threads: Threads) -> Arc<Self> {
        let queue = Self::new(1, threads);
        queue.note_may_stall();
        queue
    }

    fn with(
        concurrency: usize,
        threads: Threads,
        is_regular_file: Box<dyn Fn() -> bool + Send + Sync>,
    ) -> Arc<Self> {
        let has_own_threads = threads == Threads::Own;
        Arc::new(JobQueue {
            concurrency,
            has_own_threads,
            is_regular_file,
            state: Mutex::default(),
        })
    }

    pub fn concurrency(&self) -> usize {
        self.concurrency
    }

    pub fn has_own_threads(&self) -> bool {
        self.has_own_threads
    }

    /// Whether every job that was put here has ended.
    pub fn is_idle(&self) -> bool {
        self.state().running == 0
    }

    /// Gives the job back if no thread can be started for it.
    pub(super) fn submit(
        self: &Arc<Self>,
        submission: Submission,
        pool: &Arc<PoolHandle>,
        is_write: bool,
    ) -> Result<(), (Submission, io::Error)> {
        let mut state = self.state();
        let write = is_write.then(|| pool.begin_write(state.may_stall));
        let entry = Entry { submission, pool: pool.clone(), write };
        if state.running == self.concurrency {
            pool.note_waiting_in(Arc::<Self>::downgrade(self));
            state.wait(entry);
        } else if self.has_own_threads {
            let wanted = state.running + 1;
            let workers = state.own_workers.get_or_insert_with(|| Workers::new(self.concurrency));
            let work = |(queue, entry): (Arc<Self>, _)| queue.work_from(entry, Thread::Worker);
            if let Err(error) = workers.grow_to(wanted, || work) {
                return Err((entry.submission, error));
            }
            workers.send((self.clone(), entry));
            state.running = wanted;
        } else {
            state.running += 1;
            drop(state);
            if let Some(refused) = self.send_to_its_pool(entry) {
                self.work_from(refused, Thread::Closing);
            }
        }
        Ok(())
    }

    /// Gives the entry back if that pool has closed.
    fn send_to_its_pool(self: &Arc<Self>, entry: Entry) -> Option<Entry> {
        let (queue, pool) = (self.clone(), entry.pool.clone());
        let Some(sender) = &*pool.sender() else { return Some(entry) };
        let item = WorkItem::Queued(Box::new(move |thread| queue.work_from(entry, thread)));
        sender.send(item).expect("an open pool keeps a receiver");
        None
    }

    /// Deals with `entry`, and with those after it for as long as they need no other thread.
    fn work_from(self: &Arc<Self>, mut entry: Entry, thread: Thread) {
        loop {
            let pool = self.run_or_abandon(entry, thread);
            let Some(next) = self.state().next() else { return };
            // With nothing else in the channel, a trip through it would only wake a second worker.
            let keeps_thread =
                self.has_own_threads || Arc::ptr_eq(&pool, &next.pool) && !pool.has_backlog();
            let kept = if keeps_thread { Some(next) } else { self.send_to_its_pool(next) };
            let Some(kept) = kept else { return };
            entry = kept;
        }
    }

    fn run_or_abandon(&self, entry: Entry, thread: Thread) -> Arc<PoolHandle> {
        let Entry { submission, pool, mut write } = entry;
        if let Some(write) =
            write.as_mut().filter(|it| !it.may_stall() && !(self.is_regular_file)())
        {
            write.note_may_stall();
            self.note_may_stall();
        }
        let survives_close =
            write.as_ref().is_some_and(|it| !it.may_stall() || thread == Thread::Worker);
        if survives_close || !pool.is_closed() {
            submission.run(|id| pool.report(id));
        } else {
            submission.abandon();
        }
        pool
    }

    /// The writes behind a stalled job may never begin, so no pool may wait long for them.
    fn note_may_stall(&self) {
        let mut state = self.state();
        state.may_stall = true;
        state
            .waiting
            .iter_mut()
            .flat_map(|it| &mut it.write)
            .for_each(PendingWrite::note_may_stall);
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Backlog for JobQueue {
    fn abandon_jobs_of(&self, pool: &Arc<PoolHandle>) {
        let stays = |entry: &Entry| entry.write.is_some() || !Arc::ptr_eq(&entry.pool, pool);
        let mut state = self.state();
        let abandoned: VecDeque<_>;
        (state.waiting, abandoned) =
            std::mem::take(&mut state.waiting).into_iter().partition(stays);
        // Dropping a job runs a user's code, which may use this queue.
        drop(state);
        abandoned.into_iter().for_each(|entry| entry.submission.abandon());
    }
}

impl State {
    fn wait(&mut self, entry: Entry) {
        if self.waiting.len() == self.waiting.capacity() {
            // Cancelled jobs must not pile up behind a stalled one. Double the capacity, so
            // that the cleanup's cost is amortised.
            self.waiting.retain(|entry| entry.submission.job.is_queued());
            self.waiting.reserve(self.waiting.len());
        }
        self.waiting.push_back(entry);
    }

    /// Passes on the place of a job that has ended, or frees it if no job waits.
    fn next(&mut self) -> Option<Entry> {
        let next = self.waiting.pop_front();
        if next.is_none() {
            self.running -= 1;
            self.waiting.shrink_to(KEPT_CAPACITY);
        }
        next
    }
}
