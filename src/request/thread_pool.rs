//! A pool of threads apart from the loop's own.

use super::handle::Request;
use crate::pool::{JobQueue, Threads};
use std::fmt;
use std::sync::Arc;

/// Threads of their own for one kind of blocking work, such as a database driver's.
///
/// Its jobs take no worker from the loop's pool, so however slow they are, file calls and name lookups
/// go on. Jobs begin in order. Clones share the threads, and any number of loops may use them.
///
/// The threads start as they are needed, and end once every clone has been dropped and the jobs are
/// done. The jobs of a runtime that has been dropped do not begin. On the virtual clock, jobs run on
/// the loop's thread, as all others do there.
///
/// ```
/// use phaseloop::{ThreadPool, time::timeout};
/// use std::time::Duration;
///
/// let driver = ThreadPool::new(8);
/// let rows = phaseloop::block_on(async {
///     let query = driver.spawn(|| vec!["a row"]).cancel_on_drop();
///     timeout(Duration::from_secs(30), query).await
/// })???;
/// assert_eq!(rows, ["a row"]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct ThreadPool(Arc<JobQueue>);

impl ThreadPool {
    /// A pool that runs up to `threads` jobs at a time. It needs no loop yet.
    ///
    /// # Panics
    /// If `threads` is zero.
    #[must_use]
    #[track_caller]
    pub fn new(threads: usize) -> Self {
        assert!(threads > 0, "a `ThreadPool` needs at least 1 thread");
        ThreadPool(JobQueue::new(threads, Threads::Own))
    }

    /// Like [`spawn_blocking`](crate::spawn_blocking), on this pool.
    ///
    /// # Panics
    /// If no loop is running on this thread.
    #[track_caller]
    pub fn spawn<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Request<T> {
        Request::in_queue("ThreadPool::spawn", &self.0, || Ok(work()))
    }
}

impl fmt::Debug for ThreadPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ThreadPool").field("threads", &self.0.concurrency()).finish()
    }
}
