//! Asking the system for events, and dispatching them.

use super::source::{Condition, FAIR_SHARE, Handler, Owner, Source};
use crate::containers::{Callback, Key, Table, Trimmer, WaitId, briefly};
use crate::error::Error;
use crate::phase::queues::Queues;
use crate::scheduler::{CallSite, Event, Kind, Part, Scheduler, Sweep, Work, lookup};
use crate::sys::poll::{NEEDS_REARMING, PollSet, Registry, Waker};
use mio::Token;
use std::cell::{Cell, RefCell};
use std::io;
use std::rc::Rc;
use std::sync::{Arc, Weak};
use std::time::Duration;

/// The token of the event by which other threads end a sleep. It is the key of no descriptor.
const WAKER: Token = Token(usize::MAX);

const EVENTS_PER_POLL: usize = 1024;
const READ_BUFFER: usize = 64 << 10;

pub(crate) struct Reactor {
    scheduler: Rc<Scheduler>,
    queues: Rc<Queues>,
    /// `None` once the runtime has been dropped.
    poll: RefCell<Option<PollSet>>,
    registry: Weak<Registry>,
    sources: RefCell<Table<Source>>,
    /// Counts the polls. A descriptor's fair share is renewed with each.
    round: Cell<u32>,
    last_wait_id: Cell<WaitId>,
    /// Only the virtual clock asks for this: whether bytes may be on their way.
    is_used: Cell<bool>,
    /// tokio waits on the poll set, beside its own sockets.
    is_shared: Cell<bool>,
    /// A timeout has expired. Before it is reported, tokio may deliver the results that are ready.
    wants_catch_up: Cell<bool>,
    /// Lent to each read in turn, so that an idle connection holds no buffer.
    read_buffer: Cell<Option<Box<[u8]>>>,
}

lookup!(Reactor);

pub(super) fn work(key: Key) -> Work {
    Work::new(Kind::Descriptor, key.to_bits())
}

/// What the loop calls.
impl Reactor {
    /// Also gives what other threads need: a way to end its sleep, and its registry.
    pub fn new_poll_set() -> io::Result<(PollSet, Waker, Arc<Registry>)> {
        PollSet::new(EVENTS_PER_POLL, WAKER)
    }

    pub fn new(
        scheduler: Rc<Scheduler>,
        queues: Rc<Queues>,
        poll: PollSet,
        registry: &Arc<Registry>,
    ) -> Rc<Self> {
        Rc::new(Reactor {
            scheduler,
            queues,
            poll: RefCell::new(Some(poll)),
            registry: Arc::downgrade(registry),
            sources: RefCell::default(),
            round: Cell::new(0),
            last_wait_id: Cell::new(0),
            is_used: Cell::new(false),
            is_shared: Cell::new(false),
            wants_catch_up: Cell::new(false),
            read_buffer: Cell::default(),
        })
    }

    pub fn scheduler(&self) -> &Rc<Scheduler> {
        &self.scheduler
    }

    pub fn queues(&self) -> &Rc<Queues> {
        &self.queues
    }

    /// Takes the events that there are now. With no descriptor, that needs no system call.
    #[inline]
    pub fn poll_now(self: &Rc<Self>) -> io::Result<()> {
        if self.sources.borrow().is_empty() { Ok(()) } else { self.poll(Some(Duration::ZERO)) }
    }

    /// Like `poll_now`, and goes on while the system has more events than one call can take.
    pub fn poll_all(self: &Rc<Self>) -> io::Result<()> {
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
    pub fn may_have_more(&self) -> bool {
        let poll = self.poll.borrow();
        poll.as_ref().is_some_and(|poll| poll.events().count() >= EVENTS_PER_POLL)
    }

    /// Waits for events, records them, and queues their dispatches.
    pub fn poll(self: &Rc<Self>, timeout: Option<Duration>) -> io::Result<()> {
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
    pub fn begin_round(&self) {
        self.round.set(self.round.get().wrapping_add(1));
    }

    /// The poll set, for a guest to wait on.
    #[cfg(feature = "tokio")]
    pub fn share_poll_set(&self) -> io::Result<crate::sys::poll::SharedPollSet> {
        self.is_shared.set(true);
        let poll = self.poll.borrow();
        poll.as_ref().ok_or(io::Error::other(Error::LoopGone))?.share()
    }

    /// Asks the next poll phase to let tokio deliver the results that are ready. Returns false if
    /// there is no tokio.
    pub(super) fn request_catch_up(&self) -> bool {
        self.wants_catch_up.set(true);
        self.is_shared.get()
    }

    #[cfg(feature = "tokio")]
    pub fn take_catch_up_request(&self) -> bool {
        self.wants_catch_up.take()
    }

    /// Whether a call has been made on any descriptor since `set_used(false)`.
    pub fn was_used(&self) -> bool {
        self.is_used.get()
    }

    /// Whether bytes that the crate's sockets have sent are still under way. It is known only on
    /// the virtual clock.
    pub fn is_sending(&self) -> bool {
        self.registry.upgrade().is_some_and(|registry| registry.is_sending())
    }

    pub fn set_used(&self, is_used: bool) {
        self.is_used.set(is_used);
    }

    /// Every handler of the type `H`. It looks at all descriptors.
    pub fn handlers<H: Handler>(&self) -> Vec<Rc<H>> {
        let of_type = |source: &mut Source| {
            let Owner::Handler(handler) = &source.owner else { return None };
            handler.clone().unwrapped().unwrap_or_else(|| handler.clone()).downcast().ok()
        };
        self.sources.borrow_mut().values_mut().filter_map(of_type).collect()
    }

    pub fn close(&self) {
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
    /// Adds a source. `register` puts its descriptor in the poll set, under the given token.
    pub(super) fn insert(
        &self,
        name: &'static str,
        site: CallSite,
        register: impl FnOnce(&Registry, Token) -> io::Result<()>,
    ) -> io::Result<Key> {
        let registry = self.registry.upgrade().ok_or_else(|| io::Error::other(Error::LoopGone))?;
        let key = self.sources.borrow_mut().insert(Source::new(site));
        register(&registry, key.token())
            .inspect_err(|_| drop(self.sources.borrow_mut().remove(key)))?;
        self.scheduler.add_reference();
        self.scheduler.report_created(work(key), name, site);
        Ok(key)
    }

    pub(super) fn remove(&self, key: Key) {
        let Some(source) = briefly(&self.sources, |sources| sources.remove(key)) else { return };
        if source.referenced {
            self.scheduler.remove_reference();
        }
        self.scheduler.report(|| Event::Released(work(key)));
    }

    pub(super) fn registry(&self) -> &Weak<Registry> {
        &self.registry
    }

    /// The descriptor has stopped being ready. Some systems must be asked for its next event.
    pub(super) fn rearm(&self, key: Key) {
        if NEEDS_REARMING
            && let Some(is_writable) = self.with_source(key, |it| it.holds(Condition::Writable))
            && let Some(registry) = self.registry.upgrade()
        {
            registry.rearm(key.token(), !is_writable);
        }
    }

    /// `None` if the key is stale, because the descriptor has been closed.
    #[inline]
    pub(super) fn with_source<R>(&self, key: Key, f: impl FnOnce(&mut Source) -> R) -> Option<R> {
        self.sources.borrow_mut().get_mut(key).map(f)
    }

    pub(super) fn round(&self) -> u32 {
        self.round.get()
    }

    pub(super) fn next_wait_id(&self) -> WaitId {
        self.last_wait_id.set(self.last_wait_id.get() + 1);
        self.last_wait_id.get()
    }

    #[inline(always)]
    pub(super) fn queue_dispatch(self: &Rc<Self>, key: Key, source: &mut Source) {
        if !std::mem::replace(&mut source.is_queued, true) {
            let reactor = self.clone();
            self.queues.queue_dispatch(Callback::new(move || reactor.dispatch(key)));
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
        self.scheduler.run_as(work(key), || match handler {
            Some(handler) => handler.on_ready(),
            None => self.wake_waiting_tasks(key),
        });
    }

    /// Wakes no more tasks than the descriptor can serve in one turn. To wake them all, only for
    /// most to wait again, would cost the square of their number.
    fn wake_waiting_tasks(self: &Rc<Self>, key: Key) {
        let mut shares = [FAIR_SHARE; 3];
        let mut next = |source: &mut Source| {
            let waker = source.pop_ready_waiter(&mut shares);
            if waker.is_none() && source.needs_dispatch() {
                self.queue_dispatch(key, source);
            }
            waker
        };
        while let Some(Some(waker)) = self.with_source(key, &mut next) {
            waker.wake();
        }
    }
}

impl Part for Reactor {
    fn describe_references(&self, add: &mut dyn FnMut(String)) {
        for source in self.sources.borrow_mut().values_mut().filter(|it| it.referenced) {
            add(format!("a socket or descriptor from {}", source.site));
        }
    }

    fn trim(&self, trimmer: &mut Trimmer) {
        trimmer.visit(&mut *self.sources.borrow_mut());
    }

    fn sweep(&self, sweep: &mut Sweep) {
        sweep.each(briefly(&self.sources, Table::take_all), |source| {
            if let Owner::Handler(handler) = source.owner {
                handler.abandon();
            }
        });
    }
}
