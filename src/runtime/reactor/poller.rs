//! Asking the system for events, and dispatching them.

use super::source::{Condition, FAIR_SHARE, Owner, Source};
use crate::containers::{Callback, Key, Table, Visit, WaitId};
use crate::error::Error;
use crate::runtime::borrow::briefly;
use crate::runtime::observer::{CallSite, Event, Kind, Work};
use crate::runtime::scheduler::Scheduler;
use crate::runtime::sweep::Sweep;
use crate::sys::poll::{Bell, Descriptor, NEEDS_REARMING, PollSet, Registry};
use mio::Token;
use std::cell::{Cell, RefCell};
use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

/// The token of the event by which other threads end a sleep. It is the key of no descriptor.
const BELL: Token = Token(usize::MAX);

const EVENTS_PER_POLL: usize = 1024;
const READ_BUFFER: usize = 64 << 10;

pub(crate) struct Reactor {
    pub(super) scheduler: Rc<Scheduler>,
    /// `None` once the runtime has been dropped.
    poll: RefCell<Option<PollSet>>,
    sources: RefCell<Table<Source>>,
    /// How many of the sources keep the loop alive.
    referenced: Cell<usize>,
    /// Counts the polls. A descriptor's fair share is renewed with each.
    round: Cell<u32>,
    last_wait_id: Cell<WaitId>,
    /// Only the virtual clock asks for this: whether bytes may be on their way.
    is_used: Cell<bool>,
    /// Lent to each read in turn, so that an idle connection holds no buffer.
    read_buffer: Cell<Option<Box<[u8]>>>,
}

#[inline]
pub(super) fn work(key: Key) -> Work {
    Work::new(Kind::Descriptor, key.to_bits())
}

/// A descriptor's name in the poll set.
pub(in crate::runtime) fn token(key: Key) -> Token {
    Token(key.to_bits() as usize)
}

/// What the loop calls.
impl Reactor {
    /// Also gives what other threads need: a way to end its sleep, and its registry.
    pub(in crate::runtime) fn new(
        scheduler: Rc<Scheduler>,
    ) -> io::Result<(Rc<Self>, Bell, Arc<Registry>)> {
        let (poll, bell, registry) = PollSet::new(EVENTS_PER_POLL, BELL)?;
        let reactor = Reactor {
            scheduler,
            poll: RefCell::new(Some(poll)),
            sources: RefCell::default(),
            referenced: Cell::new(0),
            round: Cell::new(0),
            last_wait_id: Cell::new(0),
            is_used: Cell::new(false),
            read_buffer: Cell::default(),
        };
        Ok((Rc::new(reactor), bell, registry))
    }

    /// Takes the events that there are now. With no descriptor, that needs no system call.
    #[inline]
    pub(in crate::runtime) fn poll_now(self: &Rc<Self>) -> io::Result<()> {
        if self.sources.borrow().is_empty() { Ok(()) } else { self.poll(Some(Duration::ZERO)) }
    }

    /// Like `poll_now`, and goes on while the system has more events than one call can take.
    pub(in crate::runtime) fn poll_all(self: &Rc<Self>) -> io::Result<()> {
        let enough = self.sources.borrow().len() / EVENTS_PER_POLL + 1;
        for _ in 0..enough {
            self.poll_now()?;
            if !self.may_have_more() {
                break;
            }
        }
        Ok(())
    }

    /// Whether the last poll filled its buffer, and so may have left events with the system.
    pub(in crate::runtime) fn may_have_more(&self) -> bool {
        let poll = self.poll.borrow();
        poll.as_ref().is_some_and(|poll| poll.events().count() >= EVENTS_PER_POLL)
    }

    /// Waits for events, records them, and queues their dispatches.
    pub(in crate::runtime) fn poll(self: &Rc<Self>, timeout: Option<Duration>) -> io::Result<()> {
        let Some(poll) = &mut *self.poll.borrow_mut() else { return Ok(()) };
        self.begin_round();
        match poll.wait(timeout) {
            // A signal ends the sleep early, and the next turn works out a new timeout.
            Err(error) if error.kind() == io::ErrorKind::Interrupted => return Ok(()),
            result => result?,
        }
        let mut sources = self.sources.borrow_mut();
        for event in poll.events() {
            let key = Key::from_bits(event.token().0 as u64);
            if let Some(source) = sources.get_mut(key) {
                source.record(event);
                if source.needs_dispatch() {
                    self.queue_dispatch(key, source);
                }
            }
        }
        Ok(())
    }

    /// Renews each descriptor's fair share.
    #[inline]
    pub(in crate::runtime) fn begin_round(&self) {
        self.round.set(self.round.get().wrapping_add(1));
    }

    /// The poll set, for a guest to wait on.
    #[cfg(feature = "tokio")]
    pub(in crate::runtime) fn share_poll_set(&self) -> io::Result<crate::sys::poll::SharedPollSet> {
        let poll = self.poll.borrow();
        poll.as_ref().ok_or(io::Error::other(Error::LoopGone))?.share()
    }

    /// Every descriptor, if a call has been made on any of them since this was last asked.
    pub(in crate::runtime) fn descriptors_if_used(&self) -> Vec<Descriptor> {
        if !self.is_used.take() {
            return Vec::new();
        }
        self.sources.borrow_mut().values_mut().map(|source| source.descriptor.clone()).collect()
    }

    #[inline]
    pub(in crate::runtime) fn note_use(&self) {
        self.is_used.set(true);
    }

    #[inline]
    pub(in crate::runtime) fn keeps_alive(&self) -> bool {
        self.referenced.get() > 0
    }

    #[inline]
    pub(in crate::runtime) fn visit_containers(&self, visit: &mut impl Visit) {
        visit(&mut *self.sources.borrow_mut());
    }

    pub(in crate::runtime) fn sweep(&self, sweep: &mut Sweep) {
        self.referenced.set(0);
        sweep.each(briefly(&self.sources, Table::take_all), |source| {
            if let Owner::Handler(handler) = source.owner {
                handler.abandon();
            }
        });
    }

    pub(in crate::runtime) fn close(&self) {
        self.poll.take();
    }

    #[inline]
    pub fn with_read_buffer<R>(&self, use_it: impl FnOnce(&mut [u8]) -> R) -> R {
        // It is taken out, so that a use inside a use gets a buffer of its own.
        let mut buffer = self.read_buffer.take().unwrap_or_else(|| vec![0; READ_BUFFER].into());
        let result = use_it(&mut buffer);
        self.read_buffer.set(Some(buffer));
        result
    }
}

/// What a registration calls.
impl Reactor {
    pub(super) fn insert(
        &self,
        name: &'static str,
        site: CallSite,
        descriptor: Descriptor,
    ) -> io::Result<Key> {
        let key = self.sources.borrow_mut().insert(Source::new(descriptor.clone()));
        let registered = match &*self.poll.borrow() {
            Some(poll) => poll.registry().register(&descriptor, token(key)),
            None => Err(io::Error::other(Error::LoopGone)),
        };
        registered.inspect_err(|_| drop(self.sources.borrow_mut().remove(key)))?;
        self.count_reference(true);
        self.scheduler.observers.report_created(work(key), name, site);
        Ok(key)
    }

    pub(super) fn remove(&self, key: Key) -> Option<Source> {
        let source = briefly(&self.sources, |sources| sources.remove(key))?;
        if source.referenced {
            self.count_reference(false);
        }
        self.scheduler.observers.report(|| Event::Released(work(key)));
        Some(source)
    }

    pub(super) fn deregister(&self, key: Key, descriptor: &Descriptor) {
        if let Some(poll) = &*self.poll.borrow() {
            poll.registry().deregister(descriptor, token(key));
        }
    }

    /// The descriptor has stopped being ready. Some systems must be asked for its next event.
    #[inline]
    pub(super) fn rearm(&self, key: Key) {
        if NEEDS_REARMING
            && let Some(is_writable) = self.with_source(key, |it| it.holds(Condition::Writable))
            && let Some(poll) = &*self.poll.borrow()
        {
            poll.registry().rearm(token(key), !is_writable);
        }
    }

    pub(super) fn count_reference(&self, gained: bool) {
        self.referenced.set(if gained {
            self.referenced.get() + 1
        } else {
            self.referenced.get() - 1
        });
    }

    /// `None` if the key is stale, because the descriptor has been closed.
    #[inline]
    pub(super) fn with_source<R>(&self, key: Key, f: impl FnOnce(&mut Source) -> R) -> Option<R> {
        self.sources.borrow_mut().get_mut(key).map(f)
    }

    #[inline]
    pub(super) fn round(&self) -> u32 {
        self.round.get()
    }

    #[inline]
    pub(super) fn next_wait_id(&self) -> WaitId {
        self.last_wait_id.set(self.last_wait_id.get() + 1);
        self.last_wait_id.get()
    }

    #[inline]
    pub(super) fn queue_dispatch(self: &Rc<Self>, key: Key, source: &mut Source) {
        if !std::mem::replace(&mut source.is_queued, true) {
            let reactor = self.clone();
            self.scheduler.queue_dispatch(Callback::new(move || reactor.dispatch(key)));
        }
    }

    fn dispatch(self: &Rc<Self>, key: Key) {
        let found = self.with_source(key, |source| {
            source.is_queued = false;
            match &source.owner {
                Owner::Handler(handler) => Some(handler.clone()),
                Owner::Tasks(_) => None,
            }
        });
        // An earlier callback of this phase may have closed the descriptor.
        let Some(handler) = found else { return };
        self.scheduler.observers.run(work(key), || match handler {
            Some(handler) => handler.on_ready(),
            None => self.wake_waiting_tasks(key),
        });
    }

    /// Wakes no more tasks than the descriptor can serve in one turn. To wake them all, only for
    /// most to wait again, would cost the square of their number.
    fn wake_waiting_tasks(self: &Rc<Self>, key: Key) {
        for condition in Condition::ALL {
            let oldest = |source: &mut Source| {
                if source.holds(condition) { source.waiting_for(condition)?.pop() } else { None }
            };
            let wakers = (0..FAIR_SHARE).map_while(|_| self.with_source(key, oldest).flatten());
            wakers.for_each(|waker| waker.wake());
        }
        self.with_source(key, |source| {
            if source.needs_dispatch() {
                self.queue_dispatch(key, source);
            }
        });
    }
}
