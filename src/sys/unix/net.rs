//! What sockets need beyond socket2.

use libc::c_int;
use socket2::{SockAddr, Socket, TcpKeepalive, Type};
use std::io::{self, IoSlice};
use std::net::{SocketAddr, UdpSocket};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
pub(crate) use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::time::Duration;

/// Without the flag, writing to a closed socket kills a process that has not ignored `SIGPIPE`.
pub(crate) fn send(socket: &Socket, bytes: &[u8]) -> io::Result<usize> {
    socket.send_with_flags(bytes, libc::MSG_NOSIGNAL)
}

pub(crate) fn send_vectored(socket: &Socket, slices: &[IoSlice<'_>]) -> io::Result<usize> {
    socket.send_vectored_with_flags(slices, libc::MSG_NOSIGNAL)
}

/// Why the connection has failed, if it has and no call has reported that yet.
pub(crate) fn take_failure(socket: &Socket) -> Option<io::Error> {
    socket.take_error().ok()?
}

/// Whether the connection has been reset, or has timed out.
pub(crate) fn is_broken(socket: &Socket) -> bool {
    socket.peer_addr().is_err()
}

/// Checks the `count` that a read gave. Here 0 always means that the peer has ended.
pub(crate) fn confirm_end(_: &Socket, count: usize) -> io::Result<usize> {
    Ok(count)
}

/// Whether `send_queue_size` works.
pub(crate) const TELLS_SEND_QUEUE: bool = true;

/// The settings for a first keep-alive probe after `idle`. The later ones are as the system likes.
pub(crate) fn keepalive(idle: Duration) -> TcpKeepalive {
    TcpKeepalive::new().with_time(idle)
}

pub(crate) fn broken_pipe() -> io::Error {
    io::Error::from_raw_os_error(libc::EPIPE)
}

pub(crate) fn stream_pair() -> io::Result<(UnixStream, UnixStream)> {
    UnixStream::pair()
}

/// Lets a restarted server bind its port while its old connections are still timing out.
pub(crate) fn allow_rebinding(socket: &Socket) -> io::Result<()> {
    socket.set_reuse_address(true)
}

/// Lets several sockets bind one port at once.
pub(crate) fn allow_sharing(socket: &Socket) -> io::Result<()> {
    socket.set_reuse_port(true)
}

/// If there is no descriptor for the client, it stays in the backlog.
pub(crate) fn accept(listener: &Socket) -> io::Result<(Socket, SockAddr)> {
    // macOS would drop the client, so first see that a descriptor is to be had.
    if cfg!(target_vendor = "apple") {
        drop(listener.try_clone()?);
    }
    listener.accept()
}

/// Whether a non-blocking `connect` only means to say that it has begun.
pub(crate) fn is_in_progress(error: &io::Error) -> bool {
    is_one_of(error, &[libc::EINPROGRESS])
}

/// Whether `accept` failed because of one client, so that the next may well succeed. Linux passes on
/// the network errors of a connection in the backlog, and accept(2) says to try again after these.
pub(crate) fn is_the_clients_fault(error: &io::Error, listener: &Socket) -> bool {
    use libc::{ECONNABORTED, ECONNRESET, EHOSTDOWN, EHOSTUNREACH, ENETDOWN, ENETUNREACH};
    match error.raw_os_error() {
        Some(ECONNABORTED | ECONNRESET | libc::ETIMEDOUT | libc::EPROTO | libc::ENOPROTOOPT) => {
            true
        }
        Some(EHOSTDOWN | EHOSTUNREACH | ENETDOWN | ENETUNREACH) => true,
        #[cfg(target_os = "linux")]
        Some(libc::ENONET) => true,
        // A socket of the wrong type says this too, and would say it for ever.
        Some(libc::EOPNOTSUPP) => listener.r#type().is_ok_and(|kind| kind == Type::STREAM),
        _ => false,
    }
}

/// Whether the process or the system is out of descriptors or memory, which passes.
pub(crate) fn is_shortage(error: &io::Error) -> bool {
    is_one_of(error, &[libc::EMFILE, libc::ENFILE, libc::ENOBUFS, libc::ENOMEM, libc::ENOSPC])
}

/// Whether a Unix socket's path is in Linux's abstract namespace, which has no files.
pub(crate) fn is_abstract(path: &Path) -> bool {
    path.as_os_str().as_bytes().starts_with(&[0])
}

/// Tells a file from a later one at the same path, for as long as the first is in use.
pub(crate) fn file_id(path: &Path) -> io::Result<(u64, u64)> {
    path.symlink_metadata().map(|file| (file.dev(), file.ino()))
}

/// How much was written to `socket` that its peer has not acknowledged. A FIN counts as one byte.
pub(crate) fn send_queue_size(socket: &Socket) -> io::Result<usize> {
    super::in_flight::send_queue_size(socket.as_fd())
}

/// Receives a datagram. What does not fit is lost.
pub(crate) fn receive_from(
    socket: &UdpSocket,
    buffer: &mut [u8],
) -> io::Result<(usize, SocketAddr)> {
    socket.recv_from(buffer)
}

fn is_one_of(error: &io::Error, codes: &[c_int]) -> bool {
    error.raw_os_error().is_some_and(|code| codes.contains(&code))
}

#[cfg(test)]
mod tests {
    use super::*;
    use socket2::Domain;

    #[test]
    fn accept_is_retried_after_a_network_error_but_not_after_one_that_would_repeat() {
        let [stream, datagram] =
            [Type::STREAM, Type::DGRAM].map(|kind| Socket::new(Domain::IPV4, kind, None).unwrap());
        let retries =
            |code, socket| is_the_clients_fault(&io::Error::from_raw_os_error(code), socket);
        for code in [libc::ENETDOWN, libc::ENOPROTOOPT, libc::EOPNOTSUPP, libc::ECONNABORTED] {
            assert!(retries(code, &stream), "{code}");
        }
        assert!(!retries(libc::EOPNOTSUPP, &datagram));
        assert!(!retries(libc::EINVAL, &stream) && !retries(libc::EMFILE, &stream));
    }
}
