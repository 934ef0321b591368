//! The threads that do a loop's blocking work.
//!
//! A job goes into one channel, and the first idle worker takes it. Jobs that must keep an order, or
//! to a share of the workers, pass through a [`JobQueue`] first.
//!
//! Closing the pool cancels the jobs that have not begun, and waits for none, because a user's job or
//! a stalled pipe could block for ever. Writes to regular files are the exception: the end of the
//! process would leave the file torn. The closing thread waits for those, and runs them itself where
//! no worker has, since all the workers may be stuck.

mod handle;
mod job;
mod queue;
mod workers;

use handle::{PoolHandle, Thread, WorkItem};
pub(crate) use job::{Job, Report, Submission};
pub(crate) use queue::{JobQueue, Queued, Threads};
use std::cell::RefCell;
use std::io;
use std::sync::Arc;
use workers::Workers;

pub(crate) struct Pool {
    /// `None` once closed.
    workers: RefCell<Option<Workers<WorkItem>>>,
    handle: Arc<PoolHandle>,
}

impl Pool {
    pub fn new(max_threads: usize, report: Report) -> Self {
        let workers = Workers::new(max_threads);
        let handle = PoolHandle::new(workers.sender.clone(), report);
        Pool { workers: RefCell::new(Some(workers)), handle }
    }

    /// Starts a job, with a thread for each of `unfinished` jobs up to the pool's size. A job that
    /// can get no thread ends with an error.
    #[inline]
    pub fn submit(&self, submission: Submission, queued: Option<Queued<'_>>, unfinished: usize) {
        let mut workers = self.workers.borrow_mut();
        let Some(open) = &mut *workers else {
            drop(workers);
            return self.submit_after_close(submission, queued);
        };
        let wanted =
            if queued.is_some_and(|it| it.queue.has_own_threads()) { 0 } else { unfinished };
        let submitted = match (open.grow_to(wanted, || self.handler()), queued) {
            (Err(error), _) => Err((submission, error)),
            (Ok(()), None) => return open.send(WorkItem::Job(submission)),
            (Ok(()), Some(it)) => it.queue.submit(submission, &self.handle, it.is_write),
        };
        drop(workers);
        submitted.unwrap_or_else(|(submission, error)| self.fail(submission, error));
    }

    /// Does a job on this thread, and reports it as a worker would.
    pub fn run_here(&self, submission: Submission) {
        submission.run(&self.handle.report);
    }

    /// Cancels the jobs that have not begun, finishes the writes, and lets the workers go.
    pub fn close(&self) {
        self.handle.sender().take();
        let Some(workers) = self.workers.take() else { return };
        // All are taken out first, so that no worker begins one while this thread is writing.
        for item in Vec::from_iter(workers.receiver.try_iter()) {
            match item {
                WorkItem::Job(submission) => submission.abandon(),
                WorkItem::Queued(work) => work(Thread::Closing),
            }
        }
        self.handle.wait_for_writes();
    }

    /// A `Drop` that runs during the shutdown may still write a file.
    #[cold]
    pub fn submit_after_close(&self, submission: Submission, queued: Option<Queued<'_>>) {
        let Some(Queued { queue, is_write: true }) = queued else { return submission.abandon() };
        match queue.submit(submission, &self.handle, true) {
            Ok(()) => self.handle.wait_for_writes(),
            Err((submission, error)) => self.fail(submission, error),
        }
    }

    #[cold]
    fn fail(&self, submission: Submission, error: io::Error) {
        submission.job.cancel(error);
        (self.handle.report)(submission.id);
    }

    fn handler(&self) -> impl FnMut(WorkItem) + Send + use<> {
        let report = self.handle.report.clone();
        move |item| match item {
            WorkItem::Job(submission) => submission.run(&report),
            WorkItem::Queued(work) => work(Thread::Worker),
        }
    }
}
