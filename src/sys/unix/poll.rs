//! The poll set, which is mio's, and asking about a descriptor's readiness directly.

use super::{fd, in_flight};
use crate::sys::direction::Direction;
use mio::unix::SourceFd;
use mio::{Events, Interest, Token};
pub(crate) use mio::{Waker, event::Event};
use rustix::event::PollFlags;
use std::collections::BTreeMap;
use std::io;
pub(crate) use std::os::fd::{AsFd, BorrowedFd, OwnedFd as Duplicate};
use std::os::fd::{AsRawFd, RawFd};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// Whether a descriptor gives no further event until [`Registry::rearm`] asks for one.
pub(crate) const NEEDS_REARMING: bool = false;

pub(crate) struct PollSet {
    poll: mio::Poll,
    /// Those of the last wait.
    events: Events,
}

/// A second descriptor of a poll set, which is readable while the set has events.
#[cfg(feature = "tokio")]
pub(crate) type SharedPollSet = Duplicate;

impl PollSet {
    /// Also gives what other threads need: a waker that ends a wait with the event `token`, and the
    /// registry. One wait takes up to `capacity` events.
    pub fn new(capacity: usize, token: Token) -> io::Result<(Self, Waker, Arc<Registry>)> {
        let (poll, events) = (mio::Poll::new()?, Events::with_capacity(capacity));
        let waker = Waker::new(poll.registry(), token)?;
        let registry =
            Arc::new(Registry { mio: poll.registry().try_clone()?, tracked: Mutex::default() });
        Ok((PollSet { poll, events }, waker, registry))
    }

    pub fn wait(&mut self, timeout: Option<Duration>) -> io::Result<()> {
        // macOS refuses a timeout of more than `i32::MAX` seconds.
        #[cfg(not(target_os = "linux"))]
        let timeout = timeout.map(|timeout| timeout.min(crate::sys::LONGEST_SLEEP));
        self.poll.poll(&mut self.events, timeout)
    }

    pub fn events(&self) -> impl Iterator<Item = &Event> {
        self.events.iter()
    }

    #[cfg(feature = "tokio")]
    pub fn share(&self) -> io::Result<SharedPollSet> {
        self.poll.registry().as_fd().try_clone_to_owned()
    }
}

/// What a poll set watches. Any thread may use it.
pub(crate) struct Registry {
    mio: mio::Registry,
    /// The sockets that [`is_sending`](Registry::is_sending) looks at. Each is open while it is here.
    tracked: Mutex<BTreeMap<Token, RawFd>>,
}

impl Registry {
    /// Watches `fd` for edges in both directions, and for urgent data where that is an event.
    ///
    /// # Safety
    /// If `is_tracked`, `fd` must stay open until it has been deregistered.
    pub unsafe fn register(
        &self,
        fd: BorrowedFd<'_>,
        token: Token,
        is_tracked: bool,
    ) -> io::Result<()> {
        let interest = Interest::READABLE | Interest::WRITABLE;
        #[cfg(target_os = "linux")]
        let interest = interest | Interest::PRIORITY;
        self.mio.register(&mut SourceFd(&fd.as_raw_fd()), token, interest)?;
        if is_tracked {
            self.tracked().insert(token, fd.as_raw_fd());
        }
        Ok(())
    }

    /// The system reports every edge by itself.
    pub fn rearm(&self, _: Token, _awaits_writable: bool) {}

    /// A close alone would leave it watched, if a duplicate of it is open anywhere.
    pub fn deregister(&self, fd: BorrowedFd<'_>, token: Token) {
        self.tracked().remove(&token);
        // This fails only if the descriptor is not watched, which is the aim.
        let _ = self.mio.deregister(&mut SourceFd(&fd.as_raw_fd()));
    }

    /// Whether a tracked socket has sent bytes that have not been acknowledged. It first has each
    /// acknowledge what it has received.
    pub fn is_sending(&self) -> bool {
        let tracked = self.tracked();
        // SAFETY: a socket is open until it is deregistered, and that takes the lock which we hold.
        let mut sockets = tracked.values().map(|&fd| unsafe { BorrowedFd::borrow_raw(fd) });
        sockets.clone().for_each(in_flight::acknowledge_now);
        sockets.any(in_flight::is_sending)
    }

    fn tracked(&self) -> MutexGuard<'_, BTreeMap<Token, RawFd>> {
        self.tracked.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl AsFd for Registry {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.mio.as_fd()
    }
}

/// Succeeds if `io` is ready now, and is `WouldBlock` if not. This turns the poll set's edges into
/// levels, for callers whose own reads and writes the loop does not see.
pub(crate) fn probe(io: &(impl AsFd + ?Sized), direction: Direction) -> io::Result<()> {
    fd::probe(io.as_fd(), if direction == Direction::Read { PollFlags::IN } else { PollFlags::OUT })
}

/// Readies a user's descriptor for the poll set: it must be non-blocking, and have a readiness.
pub(crate) fn adopt(io: &impl AsFd) -> io::Result<()> {
    if cfg!(target_vendor = "apple") {
        refuse_files(io.as_fd())?;
    }
    fd::set_nonblocking(io)
}

/// macOS would watch a regular file or a FIFO, and never report its end.
fn refuse_files(fd: BorrowedFd<'_>) -> io::Result<()> {
    use std::os::unix::fs::{FileTypeExt, MetadataExt};
    let file = std::fs::File::from(fd.try_clone_to_owned()?).metadata()?;
    // There, a pipe differs from a FIFO in having no name.
    if file.is_file() || file.file_type().is_fifo() && file.nlink() > 0 {
        let message = "macOS cannot poll a regular file or a FIFO: use `fs::File`";
        return Err(io::Error::new(io::ErrorKind::Unsupported, message));
    }
    Ok(())
}
