//! Calls on any descriptor.

use super::checked;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};

pub(crate) fn set_nonblocking(fd: BorrowedFd<'_>, nonblocking: bool) -> io::Result<()> {
    let flag = libc::c_int::from(nonblocking);
    // SAFETY: `fd` is open, and FIONBIO reads one int through the pointer.
    checked(unsafe { libc::ioctl(fd.as_raw_fd(), libc::FIONBIO, &raw const flag) }).map(drop)
}

/// Succeeds if `fd` has one of `events` (or has failed or hung up) right now; else `WouldBlock`.
pub(crate) fn probe(fd: BorrowedFd<'_>, events: libc::c_short) -> io::Result<()> {
    let mut query = libc::pollfd { fd: fd.as_raw_fd(), events, revents: 0 };
    // SAFETY: the pointer is to one `pollfd`, and the count says one.
    match checked(unsafe { libc::poll(&raw mut query, 1, 0) })? {
        0 => Err(io::ErrorKind::WouldBlock.into()),
        _ => Ok(()),
    }
}
