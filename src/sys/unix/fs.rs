//! Calls on files that `std` lacks, or has for each system apart.

use super::fd;
use std::fs::{File, Metadata};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

/// One read at the position, into the spare capacity of `bytes`.
pub(crate) fn read_more(file: &File, bytes: &mut Vec<u8>) -> io::Result<usize> {
    fd::read_more(file.as_fd(), bytes)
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
