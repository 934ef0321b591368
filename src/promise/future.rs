//! From a promise to a future, and back.

use super::Promise;
use super::link::Subscriber;
use super::node::Settler;
use crate::error::{Reason, opaque_debug};
use crate::scheduler::{Lookup, current};
use crate::task::cell::{Ending, Sink, Task};
use crate::task::{Tasks, waker};
use std::cell::Cell;
use std::panic::Location;
use std::pin::Pin;
use std::rc::{Rc, Weak};
use std::task::{Context, Poll, Waker};

impl<T: 'static> Promise<T> {
    /// Calls a JavaScript async function: `future` runs at once, up to its first `await`.
    ///
    /// ```
    /// use phaseloop::Promise;
    ///
    /// phaseloop::run(|| {
    ///     Promise::from_async(async {
    ///         println!("first");
    ///         let word = Promise::resolve("third").await?;
    ///         println!("{word}");
    ///         Ok(())
    ///     });
    ///     println!("second");
    /// })?;
    /// # Ok::<(), phaseloop::Error>(())
    /// ```
    #[track_caller]
    pub fn from_async(future: impl Future<Output = Result<T, Reason>> + 'static) -> Self {
        let (promise, settler) = Self::pending(current::get());
        let task = Task::new(future, Settles(Cell::new(Some(settler))));
        let tasks = Tasks::current();
        let key = tasks.insert("Promise::from_async", Location::caller(), task, false);
        if !promise.scheduler.is_gone() {
            tasks.poll(key);
        }
        promise
    }
}

/// Settles a promise with the result of a task.
struct Settles<T: 'static>(Cell<Option<Settler<T>>>);

impl<T> Sink<Result<T, Reason>> for Settles<T> {
    fn receive(&self, ending: Ending<Result<T, Reason>>) {
        let Some(settler) = self.0.take() else { return };
        match ending {
            Ending::Returned(result) => settler.settle(&current::get(), result),
            Ending::Panicked(panic) => {
                settler.settle(&current::get(), Err(Reason::from_panic(panic)))
            }
            Ending::Cancelled => {}
        }
    }
}

impl<T: 'static> IntoFuture for Promise<T> {
    type Output = Result<T, Reason>;
    type IntoFuture = PromiseFuture<T>;

    #[track_caller]
    fn into_future(self) -> PromiseFuture<T> {
        let awaiter = Rc::new(Awaiter { outcome: Cell::new(None), waker: Cell::new(None) });
        self.subscribe("await", Location::caller(), Rc::downgrade(&awaiter));
        PromiseFuture(awaiter)
    }
}

/// An awaited [`Promise`]. It takes one hop, even if the promise has settled already.
#[must_use = "a future does nothing until it is awaited"]
pub struct PromiseFuture<T>(Rc<Awaiter<T>>);

opaque_debug!(PromiseFuture<T>);

struct Awaiter<T> {
    outcome: Cell<Option<Result<T, Reason>>>,
    waker: Cell<Option<Waker>>,
}

impl<T: 'static> Subscriber<T> for Weak<Awaiter<T>> {
    fn receive(&self, outcome: Result<T, Reason>) {
        let waker = self.upgrade().and_then(|awaiter| {
            awaiter.outcome.set(Some(outcome));
            awaiter.waker.take()
        });
        // `await` takes one microtask in JavaScript, and this is it. A wake would queue a second.
        if let Some(waker) = waker {
            waker::resume(waker);
        }
    }

    fn is_wanted(&self) -> bool {
        self.strong_count() > 0
    }
}

impl<T> Future for PromiseFuture<T> {
    type Output = Result<T, Reason>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        if let Some(outcome) = self.0.outcome.take() {
            return Poll::Ready(outcome);
        }
        self.0.waker.set(Some(waker::keep(cx.waker())));
        Poll::Pending
    }
}
