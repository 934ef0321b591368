//! The two kinds of reaction: a link, which settles the next promise, and a bare subscription.

use super::Promise;
use super::node::{Node, Reaction, Settler, Tail};
use crate::context::{Snapshot, label};
use crate::error::{Reason, catch};
use crate::scheduler::{CallSite, Scheduler, current};
use std::cell::Cell;
use std::panic::Location;
use std::rc::Rc;

/// What a handler does with the next promise.
pub(super) enum Step<U> {
    Settle(Result<U, Reason>),
    Adopt(Promise<U>),
}

/// The context that a `then` has captured. `()` stands for the empty one, and takes no memory.
trait LinkContext: 'static {
    fn get(&self) -> Option<&Snapshot>;
}

impl LinkContext for () {
    fn get(&self) -> Option<&Snapshot> {
        None
    }
}

impl LinkContext for Snapshot {
    fn get(&self) -> Option<&Snapshot> {
        Some(self)
    }
}

/// Lives in the promise that it settles, so that a link is one allocation, whatever it captures.
struct Handler<F, C>(Cell<Option<(F, C, CallSite)>>);

impl<F, C: LinkContext> Tail for Handler<F, C> {
    fn discard(&self) {
        if let Some((handler, context, _)) = self.0.take() {
            context.get().cloned().unwrap_or_default().run(|| drop(handler));
        }
    }
}

impl<T: 'static, U: 'static, F, C> Reaction<T> for Node<U, Handler<F, C>>
where
    F: FnOnce(Result<T, Reason>) -> Step<U> + 'static,
    C: LinkContext,
{
    fn trigger(self: Rc<Self>, scheduler: &Rc<Scheduler>, source: Rc<Node<T>>) {
        let Some((handler, context, site)) = self.tail.0.take() else { return };
        // Observers must see the label of the `then`, and not that of whoever settles the promise.
        let own_label = || label::enter(context.get().and_then(Snapshot::label));
        let _labelled = scheduler.is_observed().then(own_label);
        self.tail.0.set(Some((handler, context, site)));
        let settler = Settler::new(self);
        scheduler.queue_promise_job("promise handler", site, move || {
            let Some((handler, context, site)) = settler.node().tail.0.take() else { return };
            // The context lasts through the settling, so that an unhandled rejection has it too.
            let _entered = context.get().map(|context| context.clone().enter());
            let step = catch(|| handler(source.outcome())).unwrap_or_else(|panic| {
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
    #[track_caller]
    pub(super) fn link<U: 'static>(
        self,
        handler: impl FnOnce(Result<T, Reason>) -> Step<U> + 'static,
    ) -> Promise<U> {
        match Snapshot::capture_if_any() {
            None => self.attach_link((), handler),
            Some(context) => self.attach_link(context, handler),
        }
    }

    #[track_caller]
    fn attach_link<U: 'static>(
        self,
        context: impl LinkContext,
        handler: impl FnOnce(Result<T, Reason>) -> Step<U> + 'static,
    ) -> Promise<U> {
        let next = Node::new(Handler(Cell::new(Some((handler, context, Location::caller())))));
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

/// Passes one promise's outcome to another, in the context of the adoption.
struct Forward<T: 'static>(Cell<Option<Settler<T>>>, Snapshot);

impl<T> Subscriber<T> for Forward<T> {
    fn receive(&self, outcome: Result<T, Reason>) {
        if let Some(settler) = self.0.take() {
            self.1.run(|| settler.settle(&current::get(), outcome));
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
        let forward = Forward(Cell::new(Some(self)), Snapshot::capture());
        scheduler.queue_promise_job("promise adoption", site, move || {
            other.subscribe("adopted promise", site, forward);
        });
    }
}
