//! The handle of a request, and the three ways to take its result.

use super::completion::{Completer, Completion, Withdrawal};
use super::job::JobCell;
use super::outcome::{Address, Outcome};
use super::table::Requests;
use super::unheard::Unheard;
use crate::context::{Bound, Snapshot};
use crate::error::{Reason, opaque_debug};
use crate::phase::queues::Queues;
use crate::pool::{Job, JobQueue, Queued};
use crate::promise::Promise;
use crate::scheduler::{CallSite, Kind, Lookup, current};
use crate::sys;
use crate::task::waker;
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
#[track_caller]
pub fn spawn_blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Request<T> {
    Request::on_pool("spawn_blocking", || Ok(work()))
}

/// Work that has been started and finishes once, such as a file read or a pool job.
///
/// Take its result by [`on_done`](Request::on_done), by [`promise`](Request::promise), or by
/// awaiting it. Until it finishes, it keeps the loop alive. Dropping it cancels no work, unless you
/// ask for that with [`cancel_on_drop`](Request::cancel_on_drop).
///
/// If it is dropped before anyone has asked for its result, and the work fails, that counts as an
/// [unhandled rejection](crate::on_unhandled_rejection). To ignore a failure, call `on_done(drop)`.
///
/// It is `Send`, so that futures which hold it are, but taking the result on another thread panics.
pub struct Request<T> {
    /// `None` only while `on_done` drops the rest.
    outcome: Option<Arc<dyn Outcome<T>>>,
    address: Address,
    /// That of the call which made the request, for its callback. `None` if that is empty.
    context: Option<Snapshot>,
    site: CallSite,
    cancels_on_drop: bool,
    was_awaited: bool,
}

opaque_debug!(Request<T>);

/// Starting one. In each, `name` is for observers.
impl<T: Send + 'static> Request<T> {
    /// Starts `work` on the pool.
    #[track_caller]
    pub(crate) fn on_pool(
        name: &'static str,
        work: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> Self {
        Self::submit(name, None, work)
    }

    /// Starts `work` when `queue` lets it through.
    #[track_caller]
    pub(crate) fn in_queue(
        name: &'static str,
        queue: &Arc<JobQueue>,
        work: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> Self {
        Self::submit(name, Some(Queued { queue, is_write: false }), work)
    }

    /// Like `in_queue`, for work that must be done even if the runtime is dropped first.
    #[track_caller]
    pub(crate) fn write_in_queue(
        name: &'static str,
        queue: &Arc<JobQueue>,
        work: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> Self {
        Self::submit(name, Some(Queued { queue, is_write: true }), work)
    }

    #[track_caller]
    fn submit(
        name: &'static str,
        queued: Option<Queued<'_>>,
        work: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> Self {
        let requests = Requests::current();
        let address = open(&requests, Kind::Job, name);
        let context = Snapshot::capture_if_any();
        let job: Arc<dyn Outcome<T>> = match context.clone() {
            None => JobCell::new(address, work),
            Some(context) => {
                let work = Bound::to(context, work);
                JobCell::new(address, || work.call_once(|work| work()))
            }
        };
        requests.submit(address.key, job.clone(), queued);
        Request::new(job, address, context)
    }

    /// A request that needs no worker, and the means to finish it. It cannot be cancelled.
    #[track_caller]
    pub(crate) fn pending(name: &'static str) -> (Self, Completer<T>) {
        Self::completed_by(name, Completion::new(None))
    }

    /// Like `pending`, for a request that only waits for something. Dropping or cancelling it ends
    /// the wait, and calls `on_withdrawal` to free what the wait holds.
    #[track_caller]
    pub(crate) fn wait(
        name: &'static str,
        on_withdrawal: impl FnOnce(Withdrawal) + Send + 'static,
    ) -> (Self, Completer<T>) {
        let completion = Completion::new(Some(Box::new(on_withdrawal)));
        let (request, completer) = Self::completed_by(name, completion);
        (request.cancel_on_drop(), completer)
    }

    #[track_caller]
    fn completed_by(name: &'static str, completion: Arc<Completion<T>>) -> (Self, Completer<T>) {
        let address = open(&Requests::current(), Kind::Request, name);
        let request = Request::new(completion.clone(), address, Snapshot::capture_if_any());
        (request, Completer { completion, address })
    }

    #[track_caller]
    fn new(outcome: Arc<dyn Outcome<T>>, address: Address, context: Option<Snapshot>) -> Self {
        let (outcome, site) = (Some(outcome), Location::caller());
        Request { outcome, address, context, site, cancels_on_drop: false, was_awaited: false }
    }
}

#[inline]
#[track_caller]
fn open(requests: &Requests, kind: Kind, name: &'static str) -> Address {
    Address {
        loop_id: requests.scheduler().id(),
        key: requests.open(kind, name, Location::caller()),
    }
}

impl<T: Send + 'static> Request<T> {
    /// Calls `f` with the result, in the poll phase, and never before this call has returned.
    #[track_caller]
    pub fn on_done(mut self, f: impl FnOnce(io::Result<T>) + 'static) {
        let (Address { loop_id, key }, outcome) = (self.address, self.outcome.take());
        let Some((requests, outcome)) = Requests::owner(loop_id, "request").zip(outcome) else {
            return;
        };
        let deliver = move || {
            let result = outcome.take();
            // Nothing of the job is left while the callback runs.
            drop(outcome);
            f(result);
        };
        match (self.context.take(), requests.is_open(key)) {
            (None, true) => requests.on_done(key, deliver),
            (Some(context), true) => {
                let deliver = Bound::to(context, deliver);
                requests.on_done(key, || deliver.call_once(|deliver| deliver()));
            }
            // The queue keeps the context in which it is called.
            (context, false) => {
                let site = Location::caller();
                let queue = || {
                    Queues::of(loop_id)
                        .map(|it| it.queue_message("Request::on_done", site, deliver))
                };
                context.unwrap_or_default().run(queue);
            }
        }
    }

    /// The result as a promise. A failure rejects it with the `io::Error`.
    ///
    /// # Panics
    /// If its loop is gone, and no other is running to hold the promise.
    #[track_caller]
    pub fn promise(self) -> Promise<T> {
        let owner = Requests::owner(self.address.loop_id, "request");
        let scheduler = owner.map_or_else(current::get, |requests| requests.scheduler().clone());
        let ((promise, resolver), site) =
            (Promise::with_resolvers_on(scheduler), Location::caller());
        let reason = move |error| Reason::unplaced(error).placed_at(site);
        self.on_done(move |result| resolver.settle(result.map_err(reason)));
        promise
    }

    /// A way to cancel the request, which works after its result has been asked for.
    pub fn canceller(&self) -> Canceller {
        let job: Arc<dyn Job> = self.outcome().clone();
        Canceller { job: Arc::downgrade(&job), address: self.address }
    }

    /// Makes a drop of this request cancel its work, if that has not begun. So a job whose caller
    /// has timed out or gone takes no worker. After `on_done` or `promise`, it has no effect.
    ///
    /// ```
    /// use phaseloop::{spawn_blocking, time::timeout};
    /// use std::time::Duration;
    ///
    /// let answer = phaseloop::block_on(async {
    ///     timeout(Duration::from_secs(30), spawn_blocking(|| 6 * 7).cancel_on_drop()).await
    /// })???;
    /// assert_eq!(answer, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use = "dropping the request now would cancel it"]
    pub fn cancel_on_drop(mut self) -> Self {
        self.cancels_on_drop = true;
        self
    }
}

impl<T> Request<T> {
    fn outcome(&self) -> &Arc<dyn Outcome<T>> {
        self.outcome.as_ref().expect("only `on_done` takes it, and that consumes the request")
    }

    /// Whether a loop is running on this thread, and is not the request's.
    pub(crate) fn belongs_to_another_loop(&self) -> bool {
        current::is_another_running(self.address.loop_id)
    }

    /// Has the running loop take over a pool job's request, wherever the job was started.
    #[cold]
    pub(crate) fn move_to_running_loop(&mut self) {
        let mut address = self.address;
        self.outcome().forward(&mut || {
            address = open(&Requests::current(), Kind::Request, "Request::poll");
            address
        });
        self.address = address;
    }

    #[cold]
    fn report_failure(&mut self, work: Arc<dyn Outcome<T>>) {
        let (address, site, context) = (self.address, self.site, self.context.take());
        Unheard { work, address, site, context }.report_when_done();
    }

    #[cold]
    fn give_up(&self, outcome: &dyn Outcome<T>) {
        if outcome.give_up(self.was_awaited) {
            // At once if it can be: a task may give up many times before the loop turns again.
            let Address { loop_id, key } = self.address;
            Requests::run_on(loop_id, move |requests| requests.close(key));
        }
    }
}

/// Polling it again after its result is an error, not a panic.
impl<T> Future for Request<T> {
    type Output = io::Result<T>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<T>> {
        let this = self.get_mut();
        this.was_awaited = true;
        let mut owner = Requests::owner(this.address.loop_id, "request");
        // A loop that is not running would never say that the job is done, so the running one takes
        // over. That is no help on the virtual clock, where only its own loop can do the job.
        if this.belongs_to_another_loop()
            && owner.as_ref().is_some_and(|parked| !parked.is_simulated())
        {
            this.move_to_running_loop();
            owner = Requests::of(this.address.loop_id);
        }
        match owner {
            Some(requests) if requests.is_open(this.address.key) => {
                let waker = waker::keep(cx.waker());
                requests.on_done(this.address.key, || waker.wake());
                Poll::Pending
            }
            _ => {
                this.context = None;
                Poll::Ready(this.outcome().take())
            }
        }
    }
}

impl<T> Drop for Request<T> {
    #[inline]
    fn drop(&mut self) {
        match self.outcome.take() {
            Some(outcome) if self.cancels_on_drop => self.give_up(&*outcome),
            Some(outcome) if !self.was_awaited => self.report_failure(outcome),
            _ => {}
        }
    }
}

/// Cancels a [`Request`], from any thread.
#[derive(Clone)]
pub struct Canceller {
    job: Weak<dyn Job>,
    address: Address,
}

opaque_debug!(Canceller);

impl Canceller {
    /// Returns true if the work had not begun. It then never will, and the request ends with the
    /// error `ECANCELED`. Work that has begun finishes as usual. A wait for a child process can be
    /// cancelled until it is over.
    pub fn cancel(&self) -> bool {
        let cancelled = self.job.upgrade().is_some_and(|job| job.cancel(sys::cancelled()));
        if cancelled {
            self.address.finish();
        }
        cancelled
    }
}
