//! The readiness of any descriptor, by `await` ([`Async`]) and by callback ([`Watcher`]): libuv's
//! `uv_poll`. The crate's sockets stand on the same thing.
//!
//! Regular files and `/dev/null` have no readiness, and are refused: use [`fs`](crate::fs) for them.

mod awaited;
mod watcher;

pub use awaited::Async;
pub use futures_io::{AsyncRead, AsyncWrite};
pub use watcher::{Interest, Watcher};

use crate::phase::poll::Direction;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};

/// Asks the system afresh. This turns the poller's edges into levels, for callers whose own reads
/// and writes we do not see.
fn probe(fd: BorrowedFd<'_>, direction: Direction) -> io::Result<()> {
    let events = if direction == Direction::Read { libc::POLLIN } else { libc::POLLOUT };
    crate::sys::fd::probe(fd, events)
}

pub(crate) fn set_nonblocking(io: &impl AsFd) -> io::Result<()> {
    crate::sys::fd::set_nonblocking(io.as_fd(), true)
}
