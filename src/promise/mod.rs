//! Promises, whose handlers run in the same order as ECMAScript's.
//!
//! A promise is a `Node`: its state, and the *reactions* that wait for it to settle. Settling it
//! queues one microtask, a *job*, for each reaction, and so does attaching one afterwards. So a
//! handler never runs inside the call that attached or triggered it. Each job between two events
//! is a *hop*, and the number of hops decides the order.
//!
//! `then` and its kin make a *link*: a new node that is also a reaction to the old one, and holds
//! the handler. Its job calls the handler, and settles the new node with the result.
//!
//! What always holds:
//! - A pending promise has one `Settler`. If that is dropped unused, the promise is *abandoned*:
//!   nothing can settle it, so its reactions are dropped, and in turn those of their promises.
//! - A promise points only to those after it in its chain, so a chain forms no cycle.
//! - Neither settling nor dropping a chain recurses, so its length is not limited by the stack.

mod combine;
mod future;
mod link;
mod node;
mod resolver;
mod unwind;

use crate::error::{Reason, opaque_debug};
use crate::scheduler::{Scheduler, current};
pub use combine::AggregateError;
pub use future::PromiseFuture;
use link::Step;
use node::{Node, Settler};
pub use resolver::Resolver;
use std::rc::Rc;

/// A value that will be there later, or a [`Reason`] why not. Its handlers run as microtasks.
///
/// Methods consume the promise, so `T` need not be `Clone`, and a single consumer gets the value
/// itself. Clone the promise to attach more than one handler. A handler that panics rejects the
/// promise that its method returned, and a rejection that nobody handles ends the run with an error.
///
/// ```
/// use phaseloop::Promise;
///
/// phaseloop::run(|| {
///     Promise::resolve("21")
///         .try_then(|text| Ok(text.parse::<u32>()?))
///         .then(|number| println!("{}", number * 2))
///         .catch(|reason| eprintln!("not a number: {reason}"));
/// })?;
/// # Ok::<(), phaseloop::Error>(())
/// ```
///
/// # Panics
/// The functions that make a promise panic if no loop is running on this thread.
pub struct Promise<T> {
    node: Rc<Node<T>>,
    scheduler: Rc<Scheduler>,
}

opaque_debug!(Promise<T>);

impl<T: Clone> Clone for Promise<T> {
    fn clone(&self) -> Self {
        self.node.allow_copies();
        Promise { node: self.node.clone(), scheduler: self.scheduler.clone() }
    }
}

impl<T: 'static> Promise<T> {
    /// A fulfilled promise.
    #[track_caller]
    pub fn resolve(value: T) -> Self {
        Self::settled(current::get(), Ok(value))
    }

    /// A rejected promise.
    #[track_caller]
    pub fn reject(reason: Reason) -> Self {
        Self::settled(current::get(), Err(reason))
    }

    /// A pending promise, and the means to settle it.
    #[track_caller]
    pub fn with_resolvers() -> (Self, Resolver<T>) {
        Self::with_resolvers_on(current::get())
    }

    pub(crate) fn with_resolvers_on(scheduler: Rc<Scheduler>) -> (Self, Resolver<T>) {
        let (promise, settler) = Self::pending(scheduler.clone());
        (promise, Resolver::new(scheduler, settler))
    }

    /// Maps the value. A rejection passes through.
    #[track_caller]
    pub fn then<U: 'static>(self, f: impl FnOnce(T) -> U + 'static) -> Promise<U> {
        self.link(|result| Step::Settle(result.map(f)))
    }

    /// Like [`then`](Promise::then), for a handler that can fail.
    #[track_caller]
    pub fn try_then<U: 'static>(
        self,
        f: impl FnOnce(T) -> Result<U, Reason> + 'static,
    ) -> Promise<U> {
        self.link(|result| Step::Settle(result.and_then(f)))
    }

    /// Like [`then`](Promise::then), for a handler that returns a promise.
    #[track_caller]
    pub fn and_then<U: 'static>(self, f: impl FnOnce(T) -> Promise<U> + 'static) -> Promise<U> {
        self.link(|result| match result {
            Ok(value) => Step::Adopt(f(value)),
            Err(reason) => Step::Settle(Err(reason)),
        })
    }

    /// Turns a rejection into a value. A value passes through.
    #[track_caller]
    pub fn catch(self, f: impl FnOnce(Reason) -> T + 'static) -> Self {
        self.link(|result| Step::Settle(Ok(result.unwrap_or_else(f))))
    }

    /// Like [`catch`](Promise::catch), for a handler that can fail.
    #[track_caller]
    pub fn try_catch(self, f: impl FnOnce(Reason) -> Result<T, Reason> + 'static) -> Self {
        self.link(|result| Step::Settle(result.or_else(f)))
    }

    /// Like [`catch`](Promise::catch), for a handler that returns a promise.
    #[track_caller]
    pub fn or_else(self, f: impl FnOnce(Reason) -> Self + 'static) -> Self {
        self.link(|result| match result {
            Ok(value) => Step::Settle(Ok(value)),
            Err(reason) => Step::Adopt(f(reason)),
        })
    }

    /// Runs `f` either way, and passes the outcome on, two hops later than `then` would.
    #[track_caller]
    pub fn finally(self, f: impl FnOnce() + 'static) -> Self {
        self.link(|result| {
            f();
            Step::Adopt(Self::settled(current::get(), result))
        })
    }

    /// Handles both outcomes in one hop: JavaScript's `then(a, b)`.
    #[track_caller]
    pub fn then_settled<U: 'static>(
        self,
        f: impl FnOnce(Result<T, Reason>) -> Result<U, Reason> + 'static,
    ) -> Promise<U> {
        self.link(|result| Step::Settle(f(result)))
    }

    fn pending(scheduler: Rc<Scheduler>) -> (Self, Settler<T>) {
        let node: Rc<Node<T>> = Node::new(());
        (Promise { node: node.clone(), scheduler }, Settler::new(node))
    }

    fn settled(scheduler: Rc<Scheduler>, result: Result<T, Reason>) -> Self {
        let (promise, settler) = Self::pending(scheduler);
        settler.settle(&promise.scheduler, result);
        promise
    }
}
