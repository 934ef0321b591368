//! Everything that differs between operating systems, with a folder for each, as in mio.
//!
//! The calls here are those that `std`, mio and socket2 lack. They go through rustix, and through
//! libc or windows-sys where rustix lacks them too.
//!
//! # What a port provides
//!
//! | module | items |
//! |---|---|
//! | the root | `cancelled` |
//! | `poll` | `PollSet`, `Registry`, `Waker`, `Event`, `AsFd`, `BorrowedFd`, `Duplicate`, `probe`, `NEEDS_REARMING` |
//! | `notice` | `Notice`, an event that one thread raises and a poll set reports. Linux needs none. |
//! | `nested` | `ReadinessInTokio`, the loop's poll set as something that tokio can wait for |
//! | `net` | sending, receiving and accepting; socket options; the sizes of a socket's queues; which errors pass |
//! | `fs` | `read_more`, `read_at`, `write_all_at`, `read_cached`, `is_regular`, `has_position`, `symlink`, `close` |
//! | `stdio` | `OutputStream`, `outputs_are_joined`, `InputHandle`, `duplicate_input`, `probe_input`, `read_input` |
//! | `child` | `Pipes`, `take_pipes`, `is_flushed`, `ExitNotice`, `exit_notice`, `after_exit` |
//! | `signal` | the numbers and their `name`s, `catch`, `release`, `notifier`, `take_caught`, `send`, `send_to_group` |
//!
//! `alarm`, `clock` and `watch` work on any system, and each has a version of its own for Linux. A port's
//! public items, such as Unix sockets, are in `src/os`.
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
mod thread_reader;
#[cfg(not(target_os = "linux"))]
mod thread_stdin;

#[cfg(feature = "tokio")]
pub(crate) mod alarm;
pub(crate) mod clock;
mod direction;
#[cfg(feature = "tokio-io")]
mod read_buf;
pub(crate) mod watch;

pub(crate) use direction::Direction;
#[cfg(feature = "tokio-io")]
pub(crate) use read_buf::receive;

use std::io;
use std::net::SocketAddr;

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

/// A TCP socket's own address, and its peer's if it is connected. `None` for any other descriptor.
pub(crate) fn tcp_addresses(fd: poll::BorrowedFd<'_>) -> Option<(SocketAddr, Option<SocketAddr>)> {
    #[cfg(windows)]
    let fd = fd.socket()?;
    let socket = socket2::SockRef::from(&fd);
    socket.r#type().ok().filter(|kind| *kind == socket2::Type::STREAM)?;
    let peer = socket.peer_addr().ok().and_then(|peer| peer.as_socket());
    Some((socket.local_addr().ok()?.as_socket()?, peer))
}

/// One read of a stream socket.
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
