//! Calls on files that `std` lacks, or has for each system apart.

use super::{checked, fd};
use std::fs::File;
use std::io;
use std::os::fd::IntoRawFd;
use std::os::unix::fs::FileExt;
use std::path::Path;

/// One read at the position, into the spare capacity of `bytes`.
pub(crate) fn read_more(file: &File, bytes: &mut Vec<u8>) -> io::Result<usize> {
    fd::read_more(file, bytes)
}

pub(crate) fn is_regular(file: &File) -> bool {
    file.metadata().is_ok_and(|it| it.is_file())
}

/// A FIFO or a terminal has none.
pub(crate) fn has_position(mut file: &File) -> bool {
    io::Seek::stream_position(&mut file).is_ok()
}

/// Whether [`read_cached`] is worth a try on this regular file. Direct I/O has no cache, and would block.
#[cfg(target_os = "linux")]
pub(crate) fn may_read_cached(file: &File) -> bool {
    rustix::fs::fcntl_getfl(file).is_ok_and(|flags| !flags.contains(rustix::fs::OFlags::DIRECT))
}

/// One read at the position, of bytes that the kernel has in memory. It never waits for a disk, and is
/// `WouldBlock` instead. A file system that cannot promise that gives another error.
#[cfg(target_os = "linux")]
pub(crate) fn read_cached(mut file: &File, buffer: &mut [u8]) -> io::Result<usize> {
    use rustix::io::{ReadWriteFlags, preadv2};
    const AT_POSITION: u64 = u64::MAX;
    match preadv2(file, &mut [io::IoSliceMut::new(buffer)], AT_POSITION, ReadWriteFlags::NOWAIT)? {
        // Linux 5.9 and 5.10 can say 0 before the end of the file.
        0 if io::Seek::stream_position(&mut file)? < file.metadata()?.len() => {
            Err(io::ErrorKind::WouldBlock.into())
        }
        count => Ok(count),
    }
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn may_read_cached(_: &File) -> bool {
    false
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn read_cached(_: &File, _: &mut [u8]) -> io::Result<usize> {
    Err(io::ErrorKind::Unsupported.into())
}

/// One read that leaves the position alone.
pub(crate) fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    super::uninterrupted(|| file.read_at(buffer, offset))
}

/// Leaves the position alone.
pub(crate) fn write_all_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    file.write_all_at(bytes, offset)
}

/// Unlike a drop, this reports failure: a network file system may tell of a lost write only now.
pub(crate) fn close(file: File) -> io::Result<()> {
    // SAFETY: we own the descriptor, and give it up here.
    match checked(unsafe { libc::close(file.into_raw_fd()) }) {
        // It is closed all the same.
        Err(error) if error.kind() == io::ErrorKind::Interrupted => Ok(()),
        result => result.map(drop),
    }
}

pub(crate) fn symlink(original: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(original, link)
}
