//! What a job that waits in a queue knows of the pool that it was given to.

use super::job::{Report, Submission};
use crossbeam_channel::Sender;
use std::collections::HashMap;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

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
    /// The queues in which jobs of this pool have had to wait, by their addresses.
    queues: Mutex<HashMap<usize, Weak<dyn Backlog>>>,
}

/// Jobs that wait for their turn, and may belong to several pools.
pub(super) trait Backlog: Send + Sync {
    /// Drops the waiting jobs of a pool that has closed, but for its writes.
    fn abandon_jobs_of(&self, pool: &Arc<PoolHandle>);
}

#[derive(Default)]
struct Writes {
    to_files: usize,
    to_streams: usize,
    /// The close has given up on the streams.
    has_stalled: bool,
    /// Notifying costs a system call, so it is done only when the closing thread waits.
    is_awaited: bool,
}

/// How long a close waits for the next write to a pipe or terminal, whose reader may have stalled.
const STALL_TIMEOUT: Duration = Duration::from_millis(500);

/// Holds up the close of a pool until it is dropped.
pub(super) struct PendingWrite {
    pool: Arc<PoolHandle>,
    may_stall: bool,
}

impl PoolHandle {
    pub fn new(sender: Sender<WorkItem>, report: Weak<Report>) -> Arc<Self> {
        let (sender, writes, writes_ended) =
            (Some(sender).into(), Mutex::default(), Condvar::new());
        Arc::new(PoolHandle { report, sender, writes, writes_ended, queues: Mutex::default() })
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

    /// Notes that a job of this pool waits in `queue`.
    pub fn note_waiting_in(&self, queue: Weak<dyn Backlog>) {
        let mut queues = self.queues();
        if queues.len() == queues.capacity() {
            queues.retain(|_, queue| queue.strong_count() > 0);
            // Double the capacity, so that the cleanup's cost is amortised.
            let live = queues.len();
            queues.reserve(live);
        }
        queues.insert(queue.as_ptr().addr(), queue);
    }

    /// Drops the jobs that wait in queues. The job ahead of them could block for ever.
    pub fn abandon_waiting_jobs(self: &Arc<Self>) {
        let queues = std::mem::take(&mut *self.queues());
        queues.values().filter_map(Weak::upgrade).for_each(|queue| queue.abandon_jobs_of(self));
    }

    pub fn begin_write(self: &Arc<Self>, may_stall: bool) -> PendingWrite {
        *self.writes().count(may_stall) += 1;
        PendingWrite { pool: self.clone(), may_stall }
    }

    /// Blocks until no [`PendingWrite`] is left, but for those that have stalled.
    pub fn wait_for_writes(&self) {
        let mut writes = self.writes();
        writes.is_awaited = true;
        let waited = self.writes_ended.wait_while(writes, |writes| writes.to_files > 0);
        writes = waited.unwrap_or_else(PoisonError::into_inner);
        while writes.to_streams > 0 && !writes.has_stalled {
            let before = writes.to_streams;
            let is_same = |writes: &mut Writes| writes.to_streams == before;
            let waited = self.writes_ended.wait_timeout_while(writes, STALL_TIMEOUT, is_same);
            writes = waited.unwrap_or_else(PoisonError::into_inner).0;
            writes.has_stalled = writes.to_streams == before;
        }
    }

    fn queues(&self) -> MutexGuard<'_, HashMap<usize, Weak<dyn Backlog>>> {
        self.queues.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn writes(&self) -> MutexGuard<'_, Writes> {
        self.writes.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Writes {
    fn count(&mut self, may_stall: bool) -> &mut usize {
        if may_stall { &mut self.to_streams } else { &mut self.to_files }
    }
}

impl PendingWrite {
    pub fn may_stall(&self) -> bool {
        self.may_stall
    }

    pub fn note_may_stall(&mut self) {
        *self = self.pool.begin_write(true);
    }
}

impl Drop for PendingWrite {
    fn drop(&mut self) {
        let mut writes = self.pool.writes();
        *writes.count(self.may_stall) -= 1;
        if writes.is_awaited {
            self.pool.writes_ended.notify_all();
        }
    }
}
