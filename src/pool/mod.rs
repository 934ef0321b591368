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
    open: RefCell<Option<Open>>,
    handle: Arc<PoolHandle>,
}

struct Open {
    workers: Workers<WorkItem>,
    report: Arc<Report>,
}

impl Pool {
    pub fn new(max_threads: usize, report: Arc<Report>) -> Self {
        let workers = Workers::new(max_threads);
        let handle = PoolHandle::new(workers.sender.clone(), Arc::downgrade(&report));
        Pool { open: RefCell::new(Some(Open { workers, report })), handle }
    }

    /// Starts a job, with a thread for each of `unfinished` jobs up to the pool's size. A job that
    /// can get no thread ends with an error.
    pub fn submit(&self, submission: Submission, queued: Option<Queued<'_>>, unfinished: usize) {
        let mut open = self.open.borrow_mut();
        let Some(Open { workers, report }) = &mut *open else {
            drop(open);
            return self.submit_after_close(submission, queued);
        };
        let wanted =
            if queued.is_some_and(|it| it.queue.has_own_threads()) { 0 } else { unfinished };
        let submitted = match (workers.grow_to(wanted, || handler(report.clone())), queued) {
            (Err(error), _) => Err((submission, error)),
            (Ok(()), None) => return workers.send(WorkItem::Job(submission)),
            (Ok(()), Some(it)) => it.queue.submit(submission, &self.handle, it.is_write),
        };
        drop(open);
        submitted.unwrap_or_else(|(submission, error)| self.fail(submission, error));
    }

    /// A function that does the job, and reports it as a worker would.
    pub fn as_worker(&self, submission: Submission) -> impl FnOnce() + Send {
        let handle = &self.handle;
        move || submission.run(|id| handle.report(id))
    }

    /// Cancels the jobs that have not begun, finishes the writes, and lets the workers go.
    pub fn close(&self) {
        self.handle.sender().take();
        let Some(Open { workers, .. }) = self.open.take() else { return };
        // All are taken out first, so that no worker begins one while this thread is writing.
        let items = Vec::from_iter(workers.receiver.try_iter());
        self.handle.abandon_waiting_jobs();
        for item in items {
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
        self.handle.report(submission.id);
    }
}

/// What a worker does with each item that it takes.
fn handler(report: Arc<Report>) -> impl FnMut(WorkItem) + Send {
    move |item| match item {
        WorkItem::Job(submission) => submission.run(&*report),
        WorkItem::Queued(work) => work(Thread::Worker),
    }
}
