//! Blocking work, as the pool sees it.

use crate::error::{Error, catch};
use std::io;
use std::sync::Arc;

/// Blocking work, which keeps its own result.
pub(crate) trait Job: Send + Sync {
    /// Does the work, unless it has been cancelled. Returns whether it did.
    fn run(&self) -> bool;
    /// Ends the job with `error`, unless it has begun. Returns whether it did.
    fn cancel(&self, error: io::Error) -> bool;
    /// Whether it has neither begun nor been cancelled.
    fn is_queued(&self) -> bool;
}

/// Tells the loop that the job with this id is done. Called on the worker.
pub(crate) type Report = dyn Fn(u64) + Send + Sync;

/// A job, and the id by which its loop knows it.
pub(crate) struct Submission {
    pub job: Arc<dyn Job>,
    pub id: u64,
}

impl Submission {
    pub fn run(self, report: impl FnOnce(u64)) {
        let Submission { job, id } = self;
        let ran = job.run();
        // If nobody wants the result, it is dropped here. A `Drop` that panics must not end the worker.
        let _ = catch(|| drop(job));
        if ran {
            report(id);
        }
    }

    /// Drops the work unrun, because its loop is gone. Its request may live on, and gets that error.
    pub fn abandon(self) {
        self.job.cancel(io::Error::other(Error::LoopGone));
    }
}
