//! Calls on files that `std` lacks, or has for each system apart.

use super::fd;
use std::fs::{File, Metadata};
use std::io;
use std::os::fd::AsFd;
#[cfg(target_os = "linux")]
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

/// One read at the position, into the spare capacity of `bytes`.
pub(crate) fn read_more(file: &File, bytes: &mut Vec<u8>) -> io::Result<usize> {
    fd::read_more(file.as_fd(), bytes)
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
    // SAFETY: the call takes no pointer. If it fails, all bits of its result are set.
    unsafe { libc::fcntl(file.as_raw_fd(), libc::F_GETFL) & libc::O_DIRECT == 0 }
}

/// One read at the position, of bytes that the kernel has in memory. It never waits for a disk, and is
/// `WouldBlock` instead. A file system that cannot promise that gives another error.
#[cfg(target_os = "linux")]
pub(crate) fn read_cached(mut file: &File, buffer: &mut [u8]) -> io::Result<usize> {
    use libc::{RWF_NOWAIT, SYS_preadv2, c_long};
    let slice = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
    let [fd, slices, at_position, high_half, flags] =
        [file.as_raw_fd(), 1, -1, 0, RWF_NOWAIT].map(c_long::from);
    // SAFETY: the pointer is to one `iovec`, which describes `buffer`.
    let result = unsafe {
        libc::syscall(SYS_preadv2, fd, &raw const slice, slices, at_position, high_half, flags)
    };
    match fd::counted(result as isize)? {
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
    fd::close(file.into())
}

pub(crate) fn symlink(original: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(original, link)
}

/// Whether both paths lead to one file. Only `first` must exist.
pub(crate) fn is_same_file(first: &Path, second: &Path) -> io::Result<bool> {
    let first = identity(&first.metadata()?);
    Ok(second.metadata().is_ok_and(|second| identity(&second) == first))
}

pub(super) fn identity(file: &Metadata) -> (u64, u64) {
    (file.dev(), file.ino())
}
