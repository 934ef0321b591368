//! Calls on files that `std` lacks, or has for each system apart.

use super::checked;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::windows::fs::{symlink_dir, symlink_file};
use std::os::windows::io::IntoRawHandle;
use std::path::Path;
use windows_sys::Win32::Foundation::CloseHandle;

/// One read at the position, into the spare capacity of `bytes`.
pub(crate) fn read_more(mut file: &File, bytes: &mut Vec<u8>) -> io::Result<usize> {
    crate::sys::read_zeroed(bytes, |spare| file.read(spare))
}

/// To `std`, a pipe is a file too.
pub(crate) fn is_regular(file: &File) -> bool {
    is_on_disk(file) && file.metadata().is_ok_and(|it| it.is_file())
}

/// A seek does not tell, because it can succeed on a pipe.
pub(crate) fn has_position(file: &File) -> bool {
    is_on_disk(file)
}

/// Windows has no read that promises not to wait for a disk.
pub(crate) fn may_read_cached(_: &File) -> bool {
    false
}

pub(crate) fn read_cached(_: &File, _: &mut [u8]) -> io::Result<usize> {
    Err(io::ErrorKind::Unsupported.into())
}

/// One read that leaves the position alone.
pub(crate) fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    at_offset(file, offset, |mut file| file.read(buffer))
}

/// Leaves the position alone.
pub(crate) fn write_all_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    at_offset(file, offset, |mut file| file.write_all(bytes))
}

/// Every read and write moves the position here, so it is put back. A file's jobs run one at a time,
/// and none sees it in between.
fn at_offset<R>(
    mut file: &File,
    offset: u64,
    call: impl FnOnce(&File) -> io::Result<R>,
) -> io::Result<R> {
    if !has_position(file) {
        return Err(io::ErrorKind::NotSeekable.into());
    }
    let position = file.stream_position()?;
    file.seek(SeekFrom::Start(offset))?;
    let outcome = call(file);
    file.seek(SeekFrom::Start(position)).and(outcome)
}

/// Unlike a drop, this reports failure.
pub(crate) fn close(file: File) -> io::Result<()> {
    // SAFETY: we own the handle, and give it up here.
    checked(unsafe { CloseHandle(file.into_raw_handle()) })
}

/// Windows has one kind of link for folders and one for files. A missing original counts as a file.
pub(crate) fn symlink(original: &Path, link: &Path) -> io::Result<()> {
    let target = link.parent().unwrap_or(Path::new("")).join(original);
    if target.is_dir() { symlink_dir(original, link) } else { symlink_file(original, link) }
}

fn is_on_disk(file: &File) -> bool {
    winapi_util::file::typ(file).is_ok_and(|it| it.is_disk())
}
