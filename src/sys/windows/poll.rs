//! The poll set: mio's, which has the sockets, and the notices beside it.

pub(crate) use super::descriptor::{AsFd, BorrowedFd, Duplicate};
use super::lock;
pub(crate) use super::registry::Registry;
use crate::sys::direction::Direction;
use mio::{Events, Token};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

/// A socket gives no further event until [`Registry::rearm`] asks for one.
pub(crate) const NEEDS_REARMING: bool = true;

/// Any thread may use it, to end the poll set's wait.
pub(crate) type Waker = Arc<mio::Waker>;

pub(crate) struct PollSet {
    shared: SharedPollSet,
    /// Those of the last wait.
    events: Vec<Event>,
}

/// Lets another thread do the waiting. What it finds is reported by the owner's next wait.
#[derive(Clone)]
pub(crate) struct SharedPollSet {
    /// The waiter, unless someone has taken it, and the news of its return.
    home: Arc<(Mutex<Option<Waiter>>, Condvar)>,
    pub(super) registry: Arc<Registry>,
}

/// Whoever has this may wait for events.
pub(super) struct Waiter {
    poll: mio::Poll,
    buffer: Events,
    found: Vec<Event>,
}

/// It has the methods of mio's event. A notice is ready in both directions.
pub(crate) enum Event {
    Socket(mio::event::Event),
    Notice(Token),
}

impl PollSet {
    pub fn new(capacity: usize, token: Token) -> io::Result<(Self, Waker, Arc<Registry>)> {
        let poll = mio::Poll::new()?;
        let waker = Arc::new(mio::Waker::new(poll.registry(), token)?);
        let registry = Arc::new(Registry::new(poll.registry().try_clone()?, waker.clone()));
        let waiter = Waiter { poll, buffer: Events::with_capacity(capacity), found: Vec::new() };
        let home = Arc::new((Mutex::new(Some(waiter)), Condvar::new()));
        let shared = SharedPollSet { home, registry: registry.clone() };
        Ok((PollSet { shared, events: Vec::new() }, waker, registry))
    }

    pub fn wait(&mut self, timeout: Option<Duration>) -> io::Result<()> {
        let (mut waiter, registry) = (self.shared.take(), &self.shared.registry);
        let outcome = waiter.wait(registry, timeout);
        self.events.clear();
        self.events.append(&mut waiter.found);
        self.shared.give_back(waiter);
        let raised = std::mem::take(&mut *lock(&registry.raised.tokens));
        self.events.extend(raised.into_iter().map(Event::Notice));
        outcome
    }

    pub fn events(&self) -> impl Iterator<Item = &Event> {
        self.events.iter()
    }

    #[cfg(feature = "tokio")]
    pub fn share(&self) -> io::Result<SharedPollSet> {
        Ok(self.shared.clone())
    }
}

impl SharedPollSet {
    /// Only the owner's thread takes the waiter. If it has lent it out, this ends that wait.
    pub(super) fn take(&self) -> Waiter {
        let (home, returned) = &*self.home;
        let mut home = lock(home);
        loop {
            if let Some(waiter) = home.take() {
                return waiter;
            }
            let _ = self.registry.raised.waker.wake();
            home = returned.wait(home).unwrap_or_else(PoisonError::into_inner);
        }
    }

    /// Whether nobody has the waiter.
    #[cfg(feature = "tokio")]
    pub(super) fn is_home(&self) -> bool {
        lock(&self.home.0).is_some()
    }

    pub(super) fn give_back(&self, waiter: Waiter) {
        *lock(&self.home.0) = Some(waiter);
        self.home.1.notify_one();
    }
}

impl Waiter {
    pub fn wait(&mut self, registry: &Registry, timeout: Option<Duration>) -> io::Result<()> {
        // To arm a socket, mio may have to cancel its earlier request. It sends the new one only in the
        // poll after that, so one poll alone could miss what is ready now.
        if registry.has_rearmed.swap(false, Relaxed) {
            self.poll(Some(Duration::ZERO))?;
        }
        self.poll(if self.found.is_empty() { timeout } else { Some(Duration::ZERO) })
    }

    fn poll(&mut self, timeout: Option<Duration>) -> io::Result<()> {
        // Windows takes a timeout of 50 days for none at all.
        let timeout = timeout.map(|timeout| timeout.min(crate::sys::LONGEST_SLEEP));
        self.poll.poll(&mut self.buffer, timeout)?;
        self.found.extend(self.buffer.iter().cloned().map(Event::Socket));
        Ok(())
    }
}

impl Event {
    pub fn token(&self) -> Token {
        match self {
            Event::Socket(event) => event.token(),
            Event::Notice(token) => *token,
        }
    }

    pub fn is_readable(&self) -> bool {
        self.of_socket().is_none_or(mio::event::Event::is_readable)
    }

    pub fn is_writable(&self) -> bool {
        self.of_socket().is_none_or(mio::event::Event::is_writable)
    }

    pub fn is_read_closed(&self) -> bool {
        self.of_socket().is_some_and(mio::event::Event::is_read_closed)
    }

    pub fn is_write_closed(&self) -> bool {
        self.of_socket().is_some_and(mio::event::Event::is_write_closed)
    }

    pub fn is_error(&self) -> bool {
        self.of_socket().is_some_and(mio::event::Event::is_error)
    }

    /// Urgent data needs no care here: arming a socket that still has bytes gives a new event.
    pub fn is_priority(&self) -> bool {
        false
    }

    fn of_socket(&self) -> Option<&mio::event::Event> {
        if let Event::Socket(event) = self { Some(event) } else { None }
    }
}

/// Succeeds if the socket `io` is ready now, and is `WouldBlock` if not.
pub(crate) fn probe(io: &(impl AsFd + ?Sized), direction: Direction) -> io::Result<()> {
    let socket = io.as_fd().socket().ok_or(io::ErrorKind::Unsupported)?;
    let events = if direction == Direction::Read { PollFlags::RDNORM } else { PollFlags::WRNORM };
    match poll(&mut [PollFd::new(&socket, events)], Some(&Timespec::default()))? {
        0 => Err(io::ErrorKind::WouldBlock.into()),
        _ => Ok(()),
    }
}
