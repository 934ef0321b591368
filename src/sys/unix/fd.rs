//! Calls on any descriptor.

use super::{checked, uninterrupted};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, IntoRawFd, OwnedFd};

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

/// Blocks until `fd` has one of `events`, or has failed or hung up.
pub(crate) fn wait(fd: BorrowedFd<'_>, events: libc::c_short) -> io::Result<()> {
    let mut query = libc::pollfd { fd: fd.as_raw_fd(), events, revents: 0 };
    // SAFETY: the pointer is to one `pollfd`, and the count says one.
    uninterrupted(|| checked(unsafe { libc::poll(&raw mut query, 1, -1) })).map(drop)
}

/// macOS refuses a longer read or write, and Linux cuts it short.
const MAX_TRANSFER: usize = libc::c_int::MAX as usize - 1;

/// One read into the spare capacity of `bytes`, which need not be zeroed first.
pub(crate) fn read_more(fd: BorrowedFd<'_>, bytes: &mut Vec<u8>) -> io::Result<usize> {
    let spare = bytes.spare_capacity_mut();
    let (start, room) = (spare.as_mut_ptr().cast(), spare.len().min(MAX_TRANSFER));
    // SAFETY: `start` points to `room` writable bytes.
    let count = uninterrupted(|| counted(unsafe { libc::read(fd.as_raw_fd(), start, room) }))?;
    // SAFETY: the kernel has filled `count` bytes, which is at most the spare capacity.
    unsafe { bytes.set_len(bytes.len() + count) };
    Ok(count)
}

/// One write, which may be short.
pub(crate) fn write(fd: BorrowedFd<'_>, bytes: &[u8]) -> io::Result<usize> {
    let (start, length) = (bytes.as_ptr().cast(), bytes.len().min(MAX_TRANSFER));
    // SAFETY: `start` points to `length` readable bytes.
    uninterrupted(|| counted(unsafe { libc::write(fd.as_raw_fd(), start, length) }))
}

pub(crate) fn close(fd: OwnedFd) -> io::Result<()> {
    // SAFETY: we own the descriptor, and give it up here.
    match checked(unsafe { libc::close(fd.into_raw_fd()) }) {
        // It is closed all the same.
        Err(error) if error.kind() == io::ErrorKind::Interrupted => Ok(()),
        result => result.map(drop),
    }
}

pub(super) fn counted(result: isize) -> io::Result<usize> {
    usize::try_from(result).map_err(|_| io::Error::last_os_error())
}
