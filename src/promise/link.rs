//! The two kinds of reaction: a link, which settles the next promise, and a bare subscription.

use super::Promise;
use super::node::{Node, Reaction, Settler, Tail};
use crate::context::{Snapshot, label};
use crate::error::{Reason, catch};
use crate::scheduler::{CallSite, Scheduler, current};
use std::cell::Cell;
use std::panic::Location;
use std::rc::Rc;
use std::sync::Arc;

/// What a handler does with the next promise.
pub(super) enum Step<U> {
    Settle(Result<U, Reason>),
    Adopt(Promise<U>),
}

/// Lives in the promise that it settles, so that a link is one allocation, whatever it captures.
/// `L` gives the label of the context that the handler will run in.
struct Handler<F, L>(Cell<Option<(F, CallSite)>>, L);

impl<F, L> Tail for Handler<F, L> {
    fn discard(&self) {
        self.0.take();
    }
}

impl<T: 'static, U: 'static, F, L> Reaction<T> for Node<U, Handler<F, L>>
where
    F: FnOnce(Result<T, Reason>) -> Step<U> + 'static,
    L: Fn() -> Option<Arc<str>> + 'static,
{
    fn trigger(self: Rc<Self>, scheduler: &Rc<Scheduler>, source: Rc<Node<T>>) {
        let Some((run, site)) = self.tail.0.take() else { return };
        self.tail.0.set(Some((run, site)));
        // Observers must see the label of the `then`, and not that of whoever settles the promise.
        let _labelled = scheduler.is_observed().then(|| label::enter(self.tail.1()));
        let settler = Settler::new(self);
        scheduler.queue_promise_job("promise handler", site, move || {
            let Some((run, site)) = settler.node().tail.0.take() else { return };
            let step = catch(|| run(source.outcome())).unwrap_or_else(|panic| {
                Step::Settle(Err(Reason::from_panic(panic).placed_at(site)))
            });
            match step {
                Step::Settle(result) => settler.erase().settle(&current::get(), result),
                Step::Adopt(other) => settler.erase().adopt(&current::get(), site, other),
            }
        });
    }

    fn abandon(self: Rc<Self>) {
        drop(Settler::new(self));
    }
}

/// A reaction that takes the outcome in a job of its own, but is not itself a promise.
pub(super) trait Subscriber<T>: 'static {
    fn receive(&self, outcome: Result<T, Reason>);

    fn is_wanted(&self) -> bool {
        true
    }
}

struct Subscription<S> {
    subscriber: S,
    name: &'static str,
    site: CallSite,
}

impl<T: 'static, S: Subscriber<T>> Reaction<T> for Subscription<S> {
    fn trigger(self: Rc<Self>, scheduler: &Rc<Scheduler>, source: Rc<Node<T>>) {
        scheduler.queue_promise_job(self.name, self.site, move || {
            self.subscriber.receive(source.outcome())
        });
    }

    fn is_wanted(&self) -> bool {
        self.subscriber.is_wanted()
    }
}

impl<T: 'static> Promise<T> {
    #[inline]
    #[track_caller]
    pub(super) fn link<U: 'static>(
        self,
        handler: impl FnOnce(Result<T, Reason>) -> Step<U> + 'static,
    ) -> Promise<U> {
        // Two cases, so that a link needs no room for a context unless there is one.
        match Snapshot::capture_if_any() {
            None => self.attach_link(|| None, handler),
            Some(context) => {
                let label = label::current();
                self.attach_link(
                    move || label.clone(),
                    move |outcome| context.run(|| handler(outcome)),
                )
            }
        }
    }

    #[inline]
    #[track_caller]
    fn attach_link<U: 'static>(
        self,
        label: impl Fn() -> Option<Arc<str>> + 'static,
        handler: impl FnOnce(Result<T, Reason>) -> Step<U> + 'static,
    ) -> Promise<U> {
        let next = Node::new(Handler(Cell::new(Some((handler, Location::caller()))), label));
        self.node.attach(&self.scheduler, next.clone());
        Promise { node: next, scheduler: self.scheduler }
    }

    pub(super) fn subscribe(
        self,
        name: &'static str,
        site: CallSite,
        subscriber: impl Subscriber<T>,
    ) {
        self.node.attach(&self.scheduler, Rc::new(Subscription { subscriber, name, site }));
    }
}

/// Passes one promise's outcome to another.
struct Forward<T: 'static>(Cell<Option<Settler<T>>>);

impl<T> Subscriber<T> for Forward<T> {
    fn receive(&self, outcome: Result<T, Reason>) {
        if let Some(settler) = self.0.take() {
            settler.settle(&current::get(), outcome);
        }
    }
}

impl<T> Settler<T> {
    /// As in ECMAScript, one job attaches to `other`, and a second passes its outcome on.
    pub fn adopt(self, scheduler: &Rc<Scheduler>, site: CallSite, other: Promise<T>) {
        if Rc::ptr_eq(self.node(), &other.node) {
            let cycle = Reason::unplaced("a promise cannot adopt itself").placed_at(site);
            return self.settle(scheduler, Err(cycle));
        }
        let forward = Forward(Cell::new(Some(self)));
        scheduler.queue_promise_job("promise adoption", site, move || {
            other.subscribe("adopted promise", site, forward);
        });
    }
}
