//! Putting a descriptor into mio's poll set, and asking about its readiness directly.

use super::fd;
use crate::sys::direction::Direction;
use mio::unix::SourceFd;
use mio::{Interest, Registry, Token};
use std::io;
pub(crate) use std::os::fd::{AsFd, BorrowedFd};
use std::os::fd::{AsRawFd, RawFd};

/// Names a descriptor that someone else owns, and keeps open for as long as this is used.
#[derive(Clone, Copy)]
pub(crate) struct Descriptor(pub(super) RawFd);

impl Descriptor {
    pub fn of(io: &(impl AsFd + ?Sized)) -> Self {
        Descriptor(io.as_fd().as_raw_fd())
    }

    /// Watches it for edges in both directions, and for urgent data where that is an event.
    pub fn register(self, registry: &Registry, token: Token) -> io::Result<()> {
        let interest = Interest::READABLE | Interest::WRITABLE;
        #[cfg(target_os = "linux")]
        let interest = interest | Interest::PRIORITY;
        registry.register(&mut SourceFd(&self.0), token, interest)
    }

    /// Call this before it is closed. If a duplicate is open anywhere, a close leaves it watched.
    pub fn deregister(self, registry: &Registry) {
        // It fails only if the descriptor is not watched, which is the aim.
        let _ = registry.deregister(&mut SourceFd(&self.0));
    }
}

/// Succeeds if `io` is ready now, and is `WouldBlock` if not. This turns the poll set's edges into
/// levels, for callers whose own reads and writes the loop does not see.
pub(crate) fn probe(io: &(impl AsFd + ?Sized), direction: Direction) -> io::Result<()> {
    fd::probe(io.as_fd(), if direction == Direction::Read { libc::POLLIN } else { libc::POLLOUT })
}

pub(crate) fn set_nonblocking(io: &impl AsFd) -> io::Result<()> {
    fd::set_nonblocking(io.as_fd(), true)
}
