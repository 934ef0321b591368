//! Calls on any descriptor.

use rustix::buffer::spare_capacity;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use std::io;
use std::os::fd::AsFd;

pub(crate) fn set_nonblocking(fd: impl AsFd) -> io::Result<()> {
    Ok(rustix::io::ioctl_fionbio(fd, true)?)
}

/// Succeeds if `fd` has one of `events` right now, or has failed or hung up. Else it is `WouldBlock`.
pub(crate) fn probe(fd: impl AsFd, events: PollFlags) -> io::Result<()> {
    match poll(&mut [PollFd::new(&fd, events)], Some(&Timespec::default()))? {
        0 => Err(io::ErrorKind::WouldBlock.into()),
        _ => Ok(()),
    }
}

/// Blocks until `fd` has one of `events`, or has failed or hung up.
pub(crate) fn wait(fd: impl AsFd, events: PollFlags) -> io::Result<()> {
    Ok(retry_on_intr(|| poll(&mut [PollFd::new(&fd, events)], None)).map(drop)?)
}

/// One read into the spare capacity of `bytes`, which need not be zeroed first.
pub(crate) fn read_more(fd: impl AsFd, bytes: &mut Vec<u8>) -> io::Result<usize> {
    if bytes.len() == bytes.capacity() {
        return Ok(0);
    }
    Ok(retry_on_intr(|| rustix::io::read(&fd, spare_capacity(bytes)))?)
}

/// One write, which may be short.
pub(crate) fn write(fd: impl AsFd, bytes: &[u8]) -> io::Result<usize> {
    Ok(retry_on_intr(|| rustix::io::write(&fd, bytes))?)
}
