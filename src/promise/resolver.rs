//! Settling a promise from outside.

use super::Promise;
use super::node::Settler;
use crate::error::{Reason, opaque_debug};
use crate::scheduler::Scheduler;
use std::cell::Cell;
use std::panic::Location;
use std::rc::Rc;

/// Settles the promise of [`Promise::with_resolvers`]. The first call on any clone wins.
///
/// If the last clone is dropped unused, the promise stays pending, and its handlers are dropped. A task
/// that awaits it waits until it is aborted, or its runtime is dropped.
///
/// ```
/// use phaseloop::Promise;
///
/// phaseloop::run(|| {
///     let (promise, resolver) = Promise::with_resolvers();
///     promise.then(|word: &str| println!("{word}"));
///     phaseloop::set_immediate(move || resolver.resolve("later"));
/// })?;
/// # Ok::<(), phaseloop::Error>(())
/// ```
pub struct Resolver<T: 'static> {
    settler: Rc<Cell<Option<Settler<T>>>>,
    scheduler: Rc<Scheduler>,
}

opaque_debug!(Resolver<T>);

impl<T> Clone for Resolver<T> {
    fn clone(&self) -> Self {
        Resolver { settler: self.settler.clone(), scheduler: self.scheduler.clone() }
    }
}

impl<T> Resolver<T> {
    pub(super) fn new(scheduler: Rc<Scheduler>, settler: Settler<T>) -> Self {
        Resolver { settler: Rc::new(Cell::new(Some(settler))), scheduler }
    }

    /// Fulfils the promise.
    pub fn resolve(&self, value: T) {
        self.settle(Ok(value));
    }

    /// Rejects the promise.
    pub fn reject(&self, reason: Reason) {
        self.settle(Err(reason));
    }

    /// Makes the promise follow `other`.
    #[track_caller]
    pub fn adopt(&self, other: Promise<T>) {
        if let Some(settler) = self.settler.take() {
            settler.adopt(&self.scheduler, Location::caller(), other);
        }
    }

    pub(crate) fn settle(&self, result: Result<T, Reason>) {
        if let Some(settler) = self.settler.take() {
            settler.settle(&self.scheduler, result);
        }
    }
}
