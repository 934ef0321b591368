//! Everything that differs between operating systems, with a folder for each, as in mio.
//!
//! Each folder offers the same modules, so the rest of the crate names no system. They hold the
//! calls that neither `std`, mio nor socket2 offer, behind safe functions.
#![allow(unsafe_code)]

#[cfg(unix)]
mod unix;
#[cfg(unix)]
pub(crate) use unix::*;

#[cfg(windows)]
mod windows;
#[cfg(windows)]
pub(crate) use windows::*;

// Windows and macOS share these. Linux has no need of them.
#[cfg(not(target_os = "linux"))]
pub(crate) mod folder_events;
#[cfg(not(target_os = "linux"))]
mod thread_reader;
#[cfg(not(target_os = "linux"))]
mod thread_stdin;

mod direction;
#[cfg(feature = "tokio-io")]
mod read_buf;

pub(crate) use direction::Direction;
#[cfg(feature = "tokio-io")]
pub(crate) use read_buf::receive;

use std::io;

/// A longer sleep is cut to this, and the next turn sleeps again.
#[cfg(not(target_os = "linux"))]
const LONGEST_SLEEP: std::time::Duration = std::time::Duration::from_secs(24 * 60 * 60);

/// Makes a call again for as long as signals interrupt it.
pub(crate) fn uninterrupted<R>(mut call: impl FnMut() -> io::Result<R>) -> io::Result<R> {
    loop {
        match call() {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            result => return result,
        }
    }
}

/// One read of a stream socket.
#[inline]
pub(crate) fn read_stream(mut socket: &socket2::Socket, buffer: &mut [u8]) -> io::Result<usize> {
    let count = io::Read::read(&mut socket, buffer)?;
    net::confirm_end(socket, count)
}

/// One call of `read` on the spare capacity of `bytes`, which is zeroed first.
#[cfg(not(target_os = "linux"))]
fn read_zeroed(
    bytes: &mut Vec<u8>,
    read: impl FnOnce(&mut [u8]) -> io::Result<usize>,
) -> io::Result<usize> {
    let filled = bytes.len();
    bytes.resize(bytes.capacity(), 0);
    let count = read(&mut bytes[filled..]);
    bytes.truncate(filled + count.as_ref().unwrap_or(&0));
    count
}
