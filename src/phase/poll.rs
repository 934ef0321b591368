//! The descriptors that the poll phase watches, and what is known of each.
//!
//! mio reports edges, and only once. So a descriptor counts as ready from its event until a call
//! answers `WouldBlock`, however many turns pass in between.

use super::table::{Key, Table};
use mio::unix::SourceFd;
use mio::{Events, Interest, Token};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::rc::Rc;
use std::task::Waker;
use std::time::Duration;

/// The token of the descriptor that other threads use to end a sleep.
pub(crate) const DOORBELL: Token = Token(usize::MAX);

/// Reads (or writes) that one descriptor gets between two polls, as in libuv.
const FAIR_SHARE: u8 = 32;

const EVENTS_PER_POLL: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    Read,
    Write,
}

/// The callback-style owner of a descriptor.
pub(crate) trait Handler {
    /// Called in the poll phase, after an event or when it has asked for another visit.
    fn ready(self: Rc<Self>);
    /// The runtime is being dropped: close the descriptor and drop the listeners, unrun.
    fn abandon(&self);
}

pub(crate) enum Owner {
    Handler(Rc<dyn Handler>),
    /// The tasks that wait, by direction.
    Tasks(Box<[Vec<Waker>; 2]>),
}

pub(crate) struct Source {
    pub owner: Owner,
    /// By direction.
    ready: [bool; 2],
    /// The peer is done or gone. No further edge will say so.
    hung_up: bool,
    referenced: bool,
    /// Whether a visit is in the poll phase's queue.
    pub queued: bool,
    /// Calls made, by direction, since the poll numbered `round`.
    spent: [u8; 2],
    round: u8,
}

/// Whether to make a system call now.
#[derive(PartialEq)]
pub(crate) enum Permit {
    Granted,
    NotReady,
    /// Ready, but it has had its share until the next poll.
    Later,
}

impl Source {
    #[inline]
    pub fn is_ready(&self, direction: Direction) -> bool {
        self.ready[direction as usize]
    }

    #[inline]
    pub fn set_ready(&mut self, direction: Direction, ready: bool) {
        self.ready[direction as usize] = ready;
    }

    pub fn has_hung_up(&self) -> bool {
        self.hung_up
    }

    fn record(&mut self, event: &mio::event::Event) {
        // Closed and failed are not results, only reasons to try.
        let hung_up = event.is_read_closed() || event.is_error();
        self.hung_up |= hung_up;
        self.ready[Direction::Read as usize] |= event.is_readable() || hung_up;
        self.ready[Direction::Write as usize] |=
            event.is_writable() || event.is_write_closed() || event.is_error();
    }

    fn has_audience(&self) -> bool {
        match &self.owner {
            Owner::Handler(_) => true,
            Owner::Tasks(waiting) => (0..2).any(|way| self.ready[way] && !waiting[way].is_empty()),
        }
    }
}

pub(crate) struct Poller {
    /// `None` once the runtime has been dropped.
    poll: Option<mio::Poll>,
    events: Events,
    sources: Table<Source>,
    referenced: usize,
    /// Counts polls. When it wraps, an idle descriptor may start a turn with part of its share spent.
    round: u8,
}

impl Poller {
    pub fn new(poll: mio::Poll) -> Self {
        let events = Events::with_capacity(EVENTS_PER_POLL);
        Poller { poll: Some(poll), events, sources: Table::default(), referenced: 0, round: 0 }
    }

    /// Watches `fd` in both directions, for good: edges make a change of interest unnecessary.
    /// It starts with no task waiting.
    pub fn register(&mut self, fd: BorrowedFd<'_>) -> io::Result<Key> {
        let poll =
            self.poll.as_ref().ok_or_else(|| io::Error::other(crate::error::Error::LoopGone))?;
        let key = self.sources.insert(Source {
            owner: Owner::Tasks(Box::default()),
            ready: [false; 2],
            hung_up: false,
            referenced: true,
            queued: false,
            spent: [0; 2],
            round: self.round,
        });
        let (token, both) =
            (Token(key.to_bits() as usize), Interest::READABLE | Interest::WRITABLE);
        if let Err(error) = poll.registry().register(&mut SourceFd(&fd.as_raw_fd()), token, both) {
            self.sources.remove(key);
            return Err(error);
        }
        self.referenced += 1;
        Ok(key)
    }

    pub fn registry(&self) -> Option<&mio::Registry> {
        self.poll.as_ref().map(mio::Poll::registry)
    }

    pub fn remove(&mut self, key: Key) -> Option<Source> {
        self.set_ref(key, false);
        self.sources.remove(key)
    }

    #[inline]
    pub fn source(&mut self, key: Key) -> Option<&mut Source> {
        self.sources.get_mut(key)
    }

    /// Counts a call against the descriptor's share, if it may be made.
    #[inline]
    pub fn permit(&mut self, key: Key, direction: Direction) -> Permit {
        let source = self.sources.get_mut(key).filter(|source| source.is_ready(direction));
        let Some(source) = source else { return Permit::NotReady };
        if source.round != self.round {
            (source.round, source.spent) = (self.round, [0; 2]);
        }
        let spent = &mut source.spent[direction as usize];
        if *spent == FAIR_SHARE {
            return Permit::Later;
        }
        *spent += 1;
        Permit::Granted
    }

    /// Returns whether that changed anything.
    pub fn set_ref(&mut self, key: Key, referenced: bool) -> bool {
        let source = self.sources.get_mut(key).filter(|source| source.referenced != referenced);
        let Some(source) = source else { return false };
        source.referenced = referenced;
        self.referenced = if referenced { self.referenced + 1 } else { self.referenced - 1 };
        true
    }

    #[inline]
    pub fn keeps_alive(&self) -> bool {
        self.referenced > 0
    }

    /// Waits for events and records them. `visit` hears of each descriptor that is now due a visit.
    #[inline]
    pub fn wait(
        &mut self,
        timeout: Option<Duration>,
        mut visit: impl FnMut(Key),
    ) -> io::Result<()> {
        if self.sources.is_empty() && timeout == Some(Duration::ZERO) {
            return Ok(());
        }
        let Some(poll) = &mut self.poll else { return Ok(()) };
        self.round = self.round.wrapping_add(1);
        match poll.poll(&mut self.events, timeout) {
            // A signal ends the sleep early, and the next turn works out a new timeout.
            Err(error) if error.kind() == io::ErrorKind::Interrupted => return Ok(()),
            result => result?,
        }
        for event in &self.events {
            let key = Key::from_bits(event.token().0 as u64);
            let Some(source) = self.sources.get_mut(key) else { continue };
            source.record(event);
            if !source.queued && source.has_audience() {
                source.queued = true;
                visit(key);
            }
        }
        Ok(())
    }

    pub fn take_all(&mut self) -> Vec<Source> {
        self.referenced = 0;
        self.sources.take_all()
    }

    pub fn close(&mut self) {
        self.poll = None;
    }
}

/// Call this before closing `fd`: if a duplicate is open somewhere, closing alone leaves it watched.
pub(crate) fn deregister(registry: &mio::Registry, fd: BorrowedFd<'_>) {
    // It fails only if `fd` is not watched, which is the aim.
    let _ = registry.deregister(&mut SourceFd(&fd.as_raw_fd()));
}
