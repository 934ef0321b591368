//! Work that finishes once, with one type for callbacks, promises and `await`.

mod job;

use crate::containers::Key;
use crate::error::{Error, Reason, opaque_debug};
use crate::pool::{Job, Lane};
use crate::promise::Promise;
use crate::runtime::observer::Kind;
use crate::runtime::{LoopId, Message};
use crate::runtime::{current, waker};
use job::{JobCell, Outcome};
use std::io;
use std::panic::Location;
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll};

/// Runs `work` on the thread pool. If it panics, the request ends with an error.
///
/// ```
/// phaseloop::run(|| {
///     phaseloop::spawn_blocking(|| (1..=20_u64).product::<u64>())
///         .on_done(|result| println!("20! = {}", result.unwrap()));
/// })?;
/// # Ok::<(), phaseloop::Error>(())
/// ```
///
/// # Panics
/// If no loop is running on this thread.
#[inline]
#[track_caller]
pub fn spawn_blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Request<T> {
    Request::on_pool("spawn_blocking", None, || Ok(work()))
}

/// Work that has been started and finishes once, such as a file read or a pool job.
///
/// Take its result by [`on_done`](Request::on_done), by [`promise`](Request::promise), or by
/// awaiting it. Until it finishes, it keeps the loop alive. Dropping it cancels nothing.
///
/// It is `Send`, so that futures which hold it are, but taking the result on another thread panics.
pub struct Request<T> {
    job: Arc<dyn Outcome<T>>,
    loop_id: LoopId,
    key: Key,
}

opaque_debug!(Request<T>);

impl<T: Send + 'static> Request<T> {
    /// Starts `work` on the pool, in `lane` if one is given. `name` is for observers.
    #[inline]
    #[track_caller]
    pub(crate) fn on_pool(
        name: &'static str,
        lane: Option<&Arc<Lane>>,
        work: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> Self {
        let core = current::get();
        let key = core.requests.open(Kind::Job, name, Location::caller());
        let job = JobCell::queued(core.id, work);
        core.requests.submit(key, job.clone(), lane);
        Request { job, loop_id: core.id, key }
    }

    /// A request that needs no worker, and the means to finish it.
    #[track_caller]
    pub(crate) fn pending(name: &'static str) -> (Self, Completer<T>) {
        let core = current::get();
        let (loop_id, key) = (core.id, core.requests.open(Kind::Request, name, Location::caller()));
        let job = JobCell::running(loop_id);
        (Request { job: job.clone(), loop_id, key }, Completer { job, loop_id, key })
    }

    /// Calls `f` with the result, in the poll phase, and never before this call has returned.
    #[inline]
    #[track_caller]
    pub fn on_done(self, f: impl FnOnce(io::Result<T>) + 'static) {
        let Some(core) = current::owner(self.loop_id, "request") else { return };
        let job = self.job;
        let deliver = move || f(result_of(job));
        if core.requests.is_open(self.key) {
            core.requests.on_done(self.key, deliver);
        } else {
            core.scheduler.queue_message("Request::on_done", Location::caller(), deliver);
        }
    }

    /// The result as a promise. A failure rejects it with the `io::Error`.
    ///
    /// # Panics
    /// If its loop is gone, and no other is running to hold the promise.
    #[track_caller]
    pub fn promise(self) -> Promise<T> {
        let core = current::owner(self.loop_id, "request").unwrap_or_else(current::get);
        let ((promise, resolver), place) = (Promise::with_resolvers_on(core), Location::caller());
        let reason = move |error| Reason::unplaced(error).placed_at(place);
        self.on_done(move |result| resolver.settle(result.map_err(reason)));
        promise
    }

    /// A way to cancel the request, which works after its result has been asked for.
    pub fn canceller(&self) -> Canceller {
        let job: Arc<dyn Job> = self.job.clone();
        Canceller { job: Arc::downgrade(&job), loop_id: self.loop_id, key: self.key }
    }
}

/// Consumes the job, so that nothing of it is left while the callback runs.
fn result_of<T>(job: Arc<dyn Outcome<T>>) -> io::Result<T> {
    job.take().unwrap_or_else(|| Err(io::Error::other(Error::LoopGone)))
}

impl<T> Future for Request<T> {
    type Output = io::Result<T>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<T>> {
        match current::owner(self.loop_id, "request") {
            Some(core) if core.requests.is_open(self.key) => {
                let waker = waker::keep(cx.waker());
                core.requests.on_done(self.key, || waker.wake());
                Poll::Pending
            }
            _ => Poll::Ready(result_of(self.job.clone())),
        }
    }
}

/// Cancels a [`Request`], from any thread.
#[derive(Clone)]
pub struct Canceller {
    job: Weak<dyn Job>,
    loop_id: LoopId,
    key: Key,
}

opaque_debug!(Canceller);

impl Canceller {
    /// Returns true if the work had not begun. It then never will, and the request ends with the
    /// error `ECANCELED`. Work that has begun finishes as usual.
    pub fn cancel(&self) -> bool {
        let error = || io::Error::from_raw_os_error(libc::ECANCELED);
        let cancelled = self.job.upgrade().is_some_and(|job| job.cancel(error()));
        if cancelled {
            let _ = self.loop_id.send(Message::Finished(self.key));
        }
        cancelled
    }
}

type NoWork<T> = fn() -> io::Result<T>;

/// Finishes a [`Request::pending`], from any thread. Dropped unused, it fails the request.
pub(crate) struct Completer<T> {
    job: Arc<JobCell<T, NoWork<T>>>,
    loop_id: LoopId,
    key: Key,
}

impl<T> Completer<T> {
    pub fn complete(self, result: io::Result<T>) {
        self.job.finish(result);
    }
}

impl<T> Drop for Completer<T> {
    fn drop(&mut self) {
        let _ = self.loop_id.send(Message::Finished(self.key));
    }
}
