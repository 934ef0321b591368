//! Bytes that have left one TCP socket, and may not have reached the other.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};

/// Whether it is a TCP socket that has sent bytes which the peer has yet to acknowledge.
#[cfg(target_os = "linux")]
pub(super) fn is_sending(socket: BorrowedFd<'_>) -> bool {
    let unacknowledged = std::mem::offset_of!(libc::tcp_info, tcpi_unacked) / size_of::<u32>();
    option::<16>(socket, libc::IPPROTO_TCP, libc::TCP_INFO).is_ok_and(|it| it[unacknowledged] > 0)
}

#[cfg(not(target_os = "linux"))]
pub(super) fn is_sending(socket: BorrowedFd<'_>) -> bool {
    send_queue_size(socket).is_ok_and(|bytes| bytes > 0)
}

#[cfg(target_os = "linux")]
pub(super) fn send_queue_size(socket: BorrowedFd<'_>) -> io::Result<usize> {
    let mut size: libc::c_int = 0;
    // SAFETY: this request writes one `c_int`.
    super::checked(unsafe { libc::ioctl(socket.as_raw_fd(), libc::TIOCOUTQ, &raw mut size) })?;
    Ok(size as usize)
}

#[cfg(not(target_os = "linux"))]
pub(super) fn send_queue_size(socket: BorrowedFd<'_>) -> io::Result<usize> {
    option(socket, libc::SOL_SOCKET, libc::SO_NWRITE).map(|[bytes]| bytes as usize)
}

/// If it is a TCP socket that is delaying an acknowledgement, sends that now. Until it arrives, the
/// peer holds back its next small write (Nagle's algorithm).
#[cfg(target_os = "linux")]
pub(super) fn acknowledge_now(socket: BorrowedFd<'_>) {
    // On a Unix socket the call just fails.
    let _ = rustix::net::sockopt::set_tcp_quickack(socket, true);
}

/// Other systems have no such call, so the caller waits out the delay.
#[cfg(not(target_os = "linux"))]
pub(super) fn acknowledge_now(_: BorrowedFd<'_>) {}

/// The first `N` words of a socket option.
fn option<const N: usize>(
    socket: BorrowedFd<'_>,
    level: libc::c_int,
    name: libc::c_int,
) -> io::Result<[u32; N]> {
    let (mut words, mut size) = ([0; N], size_of::<[u32; N]>() as libc::socklen_t);
    // SAFETY: the pointer is to `size` writable bytes, and any bytes make valid words.
    super::checked(unsafe {
        libc::getsockopt(socket.as_raw_fd(), level, name, words.as_mut_ptr().cast(), &raw mut size)
    })?;
    Ok(words)
}
