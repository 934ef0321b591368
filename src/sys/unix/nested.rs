//! The loop's poll set, as one of the descriptors that tokio watches.

use super::poll::SharedPollSet;
use std::io;
use std::os::fd::OwnedFd;
use std::task::{Context, Poll};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

/// Has the tokio runtime that the caller has entered watch `fd` for reading.
pub(in crate::sys) fn watch_in_tokio(fd: OwnedFd) -> io::Result<AsyncFd<OwnedFd>> {
    // SAFETY: an `OwnedFd` keeps one descriptor open until it is dropped.
    Ok(unsafe { AsyncFd::register_with_interest(fd, Interest::READABLE) }?)
}

pub(crate) struct ReadinessInTokio(AsyncFd<OwnedFd>);

impl ReadinessInTokio {
    /// Joins the tokio runtime that the caller has entered.
    pub fn new(poll_set: SharedPollSet) -> io::Result<Self> {
        watch_in_tokio(poll_set).map(ReadinessInTokio)
    }

    pub fn poll_readable(&self, cx: &mut Context<'_>) -> Poll<()> {
        self.0.poll_read_ready(cx).map(drop)
    }

    /// Calls `take_events` if tokio has seen that there are some. It says whether any may be left.
    pub fn if_readable(&self, take_events: impl FnOnce() -> io::Result<bool>) -> io::Result<()> {
        // `WouldBlock` is how tokio is told that the descriptor is no longer readable.
        let take =
            |_: &OwnedFd| take_events()?.then_some(()).ok_or(io::ErrorKind::WouldBlock.into());
        match self.0.try_io(Interest::READABLE, take) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(()),
            result => result,
        }
    }
}
