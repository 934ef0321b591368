//! A descriptor's entry in the reactor, as the handle that owns the descriptor sees it.

use super::reactor::{Reactor, work};
use super::source::{Condition, Handler, Owner, Source};
use crate::containers::{Key, WaitId, WaitList};
use crate::context::{Snapshot, run_callback};
use crate::phase::queues::Queues;
use crate::scheduler::{Event, Scheduler, Work};
use crate::sys::Direction;
use std::any::Any;
use std::io;
use std::rc::Rc;
use std::task::{Poll, Waker};

/// One watched descriptor: its key, its readiness, and who waits for it.
///
/// It keeps the loop alive until it is closed or unreferenced. It does not own the descriptor:
/// `registered.rs` has the types that do. Once it is closed, or its runtime has been dropped, every
/// method finds nothing to do.
#[derive(Clone)]
pub(crate) struct Registration {
    pub(super) reactor: Rc<Reactor>,
    pub(super) key: Key,
}

/// Its life.
impl Registration {
    /// For a handle that is `Send`, and so can keep only the key.
    pub fn from_key(reactor: &Rc<Reactor>, key: Key) -> Self {
        Registration { reactor: reactor.clone(), key }
    }

    pub fn key(&self) -> Key {
        self.key
    }

    /// Its identity for observers.
    pub fn work(&self) -> Work {
        work(self.key)
    }

    pub fn scheduler(&self) -> &Rc<Scheduler> {
        self.reactor.scheduler()
    }

    pub fn queues(&self) -> &Queues {
        self.reactor.queues()
    }

    /// The handler will run in the caller's context.
    pub fn set_handler(&self, handler: Rc<dyn Handler>) {
        let handler = match Snapshot::capture_if_any() {
            Some(context) => Rc::new(InContext { handler, context }),
            None => handler,
        };
        // The earlier owner is dropped here, where the reactor is not borrowed.
        let mut owner = Owner::Handler(handler);
        self.with_source(|source| std::mem::swap(&mut source.owner, &mut owner));
    }

    /// Makes `on_ready` the handler. If it owns the descriptor, closing this closes that too.
    pub fn on_ready(&self, on_ready: impl Fn(&Registration) + 'static) {
        self.set_handler(Rc::new(ClosureHandler { registration: self.clone(), on_ready }));
    }

    pub fn set_ref(&self, referenced: bool) {
        let before = self.with_source(|it| std::mem::replace(&mut it.referenced, referenced));
        if before == Some(!referenced) {
            self.scheduler().count_reference(referenced);
            self.scheduler().report(|| Event::Referenced { work: self.work(), referenced });
        }
    }

    pub fn has_ref(&self) -> bool {
        self.with_source(|source| source.referenced).unwrap_or(false)
    }

    pub fn is_open(&self) -> bool {
        self.with_source(|_| ()).is_some()
    }

    /// Makes no further dispatch, and drops the handler.
    pub fn close(&self) {
        self.reactor.remove(self.key);
    }

    #[inline]
    fn with_source<R>(&self, f: impl FnOnce(&mut Source) -> R) -> Option<R> {
        self.reactor.with_source(self.key, f)
    }
}

/// Its readiness.
impl Registration {
    /// Makes a system call, if the descriptor is ready for it and has not had its share of this
    /// turn. After `Pending`, there will be a dispatch when it is worth trying again.
    #[inline]
    pub fn attempt<R>(
        &self,
        direction: Direction,
        call: impl FnMut() -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        let may_call = |source: &mut Source| {
            if !source.holds(direction.into()) {
                return false;
            }
            let is_within_share = source.spend(direction, self.reactor.round());
            if !is_within_share {
                self.reactor.queue_dispatch(self.key, source);
            }
            is_within_share
        };
        if self.with_source(may_call) == Some(true) {
            self.attempt_now(direction, call)
        } else {
            Poll::Pending
        }
    }

    /// Makes a system call, whatever is known of the descriptor.
    #[inline]
    pub fn attempt_now<R>(
        &self,
        direction: Direction,
        mut call: impl FnMut() -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        self.reactor.set_used(true);
        loop {
            match call() {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    self.set_ready(direction, false);
                    self.reactor.rearm(self.key);
                    return Poll::Pending;
                }
                result => return Poll::Ready(result),
            }
        }
    }

    pub fn set_ready(&self, direction: Direction, ready: bool) {
        self.with_source(|source| source.set(direction.into(), ready));
    }

    /// Call this when a read of a TCP socket has not filled its buffer.
    pub fn note_short_read(&self) {
        self.with_source(Source::note_short_read);
        self.reactor.rearm(self.key);
    }

    pub fn is_ready(&self, direction: Direction) -> bool {
        self.with_source(|source| source.holds(direction.into())).unwrap_or(false)
    }

    pub fn has_hung_up(&self) -> bool {
        self.with_source(|source| source.holds(Condition::HungUp)).unwrap_or(false)
    }

    /// Asks for a dispatch in the next poll phase, event or not.
    pub fn request_dispatch(&self) {
        self.with_source(|source| self.reactor.queue_dispatch(self.key, source));
    }
}

/// Its waiters. A dispatch wakes them once their condition holds, and that ends their wait.
impl Registration {
    /// Adds a wait, or renews the `earlier` one. Its owner must cancel it if it gives up.
    pub fn wait(&self, condition: Condition, earlier: Option<WaitId>, waker: Waker) -> WaitId {
        // Whichever waker is left here is dropped after the borrow has ended.
        let (mut spare, new_id) = (Some(waker), self.reactor.next_wait_id());
        let id = self.with_source(|source| {
            let list = wait_list(source, condition)?;
            if let Some(queued) = earlier.and_then(|id| list.get_mut(id)) {
                std::mem::swap(queued, spare.as_mut()?);
                return earlier;
            }
            list.push(new_id, spare.take()?, false);
            None
        });
        id.flatten().unwrap_or(new_id)
    }

    pub fn cancel_wait(&self, condition: Condition, id: WaitId) {
        self.with_source(|source| source.waiting_for(condition)?.remove(id));
    }

    /// Adds a wait that nobody will cancel. Returns those that it evicts, for the caller to wake.
    #[must_use]
    pub fn wait_anonymously(&self, condition: Condition, waker: Waker) -> Option<Vec<Waker>> {
        let (mut spare, id) = (Some(waker), self.reactor.next_wait_id());
        self.with_source(|source| {
            let list = wait_list(source, condition)?;
            if list.is_empty() {
                list.push(id, spare.take()?, true);
                return None;
            }
            let waker = spare.take_if(|waker| !list.has_anonymous(waker))?;
            let evicted = list.evict(self.reactor.round());
            list.push(id, waker, true);
            Some(evicted)
        })?
    }

    /// Ends every wait, and returns the wakers.
    pub fn take_waiters(&self) -> Vec<Waker> {
        let mut wakers = Vec::new();
        for condition in Condition::ALL {
            let oldest = || self.with_source(|source| source.waiting_for(condition)?.pop())?;
            wakers.extend(std::iter::from_fn(oldest));
        }
        wakers
    }
}

fn wait_list(source: &mut Source, condition: Condition) -> Option<&mut WaitList> {
    if let Owner::Tasks(lists) = &mut source.owner {
        lists.get_or_insert_default();
    }
    source.waiting_for(condition)
}

struct ClosureHandler<F> {
    registration: Registration,
    on_ready: F,
}

impl<F: Fn(&Registration) + 'static> Handler for ClosureHandler<F> {
    fn on_ready(self: Rc<Self>) {
        (self.on_ready)(&self.registration);
    }
}

struct InContext {
    handler: Rc<dyn Handler>,
    context: Snapshot,
}

impl Handler for InContext {
    fn on_ready(self: Rc<Self>) {
        run_callback(self.context.clone(), || self.handler.clone().on_ready());
    }

    fn abandon(&self) {
        self.context.run(|| self.handler.abandon());
    }

    fn unwrapped(self: Rc<Self>) -> Option<Rc<dyn Any>> {
        Some(self.handler.clone())
    }
}
