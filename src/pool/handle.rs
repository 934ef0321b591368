//! What a job that waits in a queue knows of the pool that it was given to.

use super::job::{Report, Submission};
use crossbeam_channel::Sender;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};

/// What a pool's channel carries.
pub(super) enum WorkItem {
    Job(Submission),
    /// A job whose queue has let it through. It also lets the next one through when it is done.
    Queued(Box<dyn FnOnce(Thread) + Send>),
}

/// Which kind of thread has a job in hand.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Thread {
    Worker,
    /// The one that is dropping the runtime. It must never run a job that could block for ever.
    Closing,
}

pub(super) struct PoolHandle {
    /// Weak, because it holds one of the loop's descriptors, and this may outlive the loop.
    report: Weak<Report>,
    /// `None` once the pool has closed. A send holds the lock, so none can follow the close.
    sender: Mutex<Option<Sender<WorkItem>>>,
    writes: Mutex<Writes>,
    writes_ended: Condvar,
}

#[derive(Default)]
struct Writes {
    pending: usize,
    /// Notifying costs a system call, so it is done only when the closing thread waits.
    is_awaited: bool,
}

/// Holds up the close of a pool until it is dropped.
pub(super) struct PendingWrite(Arc<PoolHandle>);

impl PoolHandle {
    pub fn new(sender: Sender<WorkItem>, report: Weak<Report>) -> Arc<Self> {
        let (sender, writes, writes_ended) =
            (Some(sender).into(), Mutex::default(), Condvar::new());
        Arc::new(PoolHandle { report, sender, writes, writes_ended })
    }

    /// Tells the loop, if it is still there, that a job has its result.
    pub fn report(&self, id: u64) {
        if let Some(report) = self.report.upgrade() {
            report(id);
        }
    }

    pub fn sender(&self) -> MutexGuard<'_, Option<Sender<WorkItem>>> {
        self.sender.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_closed(&self) -> bool {
        self.sender().is_none()
    }

    /// Whether other work waits for a worker.
    pub fn has_backlog(&self) -> bool {
        self.sender().as_ref().is_some_and(|sender| !sender.is_empty())
    }

    pub fn begin_write(self: &Arc<Self>) -> PendingWrite {
        self.writes().pending += 1;
        PendingWrite(self.clone())
    }

    /// Blocks until no [`PendingWrite`] is left.
    pub fn wait_for_writes(&self) {
        let mut writes = self.writes();
        writes.is_awaited = true;
        drop(self.writes_ended.wait_while(writes, |writes| writes.pending > 0));
    }

    fn writes(&self) -> MutexGuard<'_, Writes> {
        self.writes.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for PendingWrite {
    fn drop(&mut self) {
        let mut writes = self.0.writes();
        writes.pending -= 1;
        if writes.pending == 0 && writes.is_awaited {
            self.0.writes_ended.notify_all();
        }
    }
}
