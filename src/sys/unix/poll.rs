//! The poll set, which is mio's, and asking about a descriptor's readiness directly.

use super::fd;
use crate::sys::direction::Direction;
use mio::unix::SourceFd;
use mio::{Events, Interest, Token};
pub(crate) use mio::{Waker, event::Event};
use std::io;
pub(crate) use std::os::fd::{AsFd, BorrowedFd, OwnedFd as Duplicate};
use std::os::fd::{AsRawFd, RawFd};
use std::sync::Arc;
use std::time::Duration;

/// Whether a descriptor gives no further event until [`Registry::rearm`] asks for one.
pub(crate) const NEEDS_REARMING: bool = false;

/// Names a descriptor that someone else owns, and keeps open for as long as this is used.
#[derive(Clone)]
pub(crate) struct Descriptor(pub(super) RawFd);

impl Descriptor {
    pub fn of(io: &(impl AsFd + ?Sized)) -> Self {
        Descriptor(io.as_fd().as_raw_fd())
    }
}

pub(crate) struct PollSet {
    poll: mio::Poll,
    /// Those of the last wait.
    events: Events,
    registry: Arc<Registry>,
}

/// A second descriptor of a poll set, which is readable while the set has events.
#[cfg(feature = "tokio")]
pub(crate) type SharedPollSet = mio::Registry;

impl PollSet {
    /// Also gives what other threads need: a waker that ends a wait with the event `token`, and the
    /// registry. One wait takes up to `capacity` events.
    pub fn new(capacity: usize, token: Token) -> io::Result<(Self, Waker, Arc<Registry>)> {
        let (poll, events) = (mio::Poll::new()?, Events::with_capacity(capacity));
        let waker = Waker::new(poll.registry(), token)?;
        let registry = Arc::new(Registry(poll.registry().try_clone()?));
        Ok((PollSet { poll, events, registry: registry.clone() }, waker, registry))
    }

    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    #[inline]
    pub fn wait(&mut self, timeout: Option<Duration>) -> io::Result<()> {
        // macOS refuses a timeout of more than `i32::MAX` seconds.
        #[cfg(not(target_os = "linux"))]
        let timeout = timeout.map(|timeout| timeout.min(crate::sys::LONGEST_SLEEP));
        self.poll.poll(&mut self.events, timeout)
    }

    #[inline]
    pub fn events(&self) -> impl Iterator<Item = &Event> {
        self.events.iter()
    }

    #[cfg(feature = "tokio")]
    pub fn share(&self) -> io::Result<SharedPollSet> {
        self.poll.registry().try_clone()
    }
}

/// What a poll set watches. Any thread may use it.
pub(crate) struct Registry(mio::Registry);

impl Registry {
    /// Watches it for edges in both directions, and for urgent data where that is an event.
    pub fn register(&self, descriptor: &Descriptor, token: Token) -> io::Result<()> {
        let interest = Interest::READABLE | Interest::WRITABLE;
        #[cfg(target_os = "linux")]
        let interest = interest | Interest::PRIORITY;
        self.0.register(&mut SourceFd(&descriptor.0), token, interest)
    }

    /// The system reports every edge by itself.
    pub fn rearm(&self, _: Token, _awaits_room: bool) {}

    /// Call this before it is closed. If a duplicate is open anywhere, a close leaves it watched.
    pub fn deregister(&self, descriptor: &Descriptor, _: Token) {
        // It fails only if the descriptor is not watched, which is the aim.
        let _ = self.0.deregister(&mut SourceFd(&descriptor.0));
    }
}

impl AsFd for Registry {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Succeeds if `io` is ready now, and is `WouldBlock` if not. This turns the poll set's edges into
/// levels, for callers whose own reads and writes the loop does not see.
pub(crate) fn probe(io: &(impl AsFd + ?Sized), direction: Direction) -> io::Result<()> {
    fd::probe(io.as_fd(), if direction == Direction::Read { libc::POLLIN } else { libc::POLLOUT })
}

/// Readies a user's descriptor for the poll set: it must be non-blocking, and have a readiness.
pub(crate) fn adopt(io: &impl AsFd) -> io::Result<()> {
    if cfg!(target_vendor = "apple") {
        refuse_files(io.as_fd())?;
    }
    fd::set_nonblocking(io.as_fd(), true)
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
