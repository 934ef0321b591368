//! Bytes that have left one TCP socket, and may not have reached the other.

use super::poll::Descriptor;
use std::io;

/// Whether it is a TCP socket that has sent bytes which the peer has yet to acknowledge.
#[cfg(target_os = "linux")]
pub(crate) fn is_sending(socket: &Descriptor) -> bool {
    // SAFETY: a `tcp_info` is all integers.
    let info = unsafe { option::<libc::tcp_info>(socket, libc::IPPROTO_TCP, libc::TCP_INFO) };
    // For a listener, the same field counts the clients in its backlog.
    const LISTENING: u8 = 10;
    info.is_ok_and(|info| info.tcpi_unacked > 0 && info.tcpi_state != LISTENING)
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn is_sending(socket: &Descriptor) -> bool {
    unacknowledged(socket).is_ok_and(|bytes| bytes > 0)
}

/// The size of the socket's send queue.
#[cfg(not(target_os = "linux"))]
pub(super) fn unacknowledged(socket: &Descriptor) -> io::Result<usize> {
    // SAFETY: the type is an integer.
    unsafe { option::<libc::c_int>(socket, libc::SOL_SOCKET, libc::SO_NWRITE) }
        .map(|bytes| bytes as usize)
}

/// If it is a TCP socket that is delaying an acknowledgement, sends that now. Until it arrives, the
/// peer holds back its next small write (Nagle's algorithm).
#[cfg(target_os = "linux")]
pub(crate) fn acknowledge_now(socket: &Descriptor) {
    let (on, size): (libc::c_int, _) = (1, size_of::<libc::c_int>() as libc::socklen_t);
    // SAFETY: the pointer is to `size` readable bytes. On any other descriptor the call just fails.
    unsafe {
        libc::setsockopt(
            socket.0,
            libc::IPPROTO_TCP,
            libc::TCP_QUICKACK,
            (&raw const on).cast(),
            size,
        )
    };
}

/// Other systems have no such call, so the caller waits out the delay.
#[cfg(not(target_os = "linux"))]
pub(crate) fn acknowledge_now(_: &Descriptor) {}

/// # Safety
/// Any bytes must make a valid `T`.
unsafe fn option<T>(socket: &Descriptor, level: libc::c_int, name: libc::c_int) -> io::Result<T> {
    let (mut value, mut size) =
        (std::mem::MaybeUninit::<T>::zeroed(), size_of::<T>() as libc::socklen_t);
    // SAFETY: the pointer is to `size` writable bytes.
    let result = unsafe {
        libc::getsockopt(socket.0, level, name, value.as_mut_ptr().cast(), &raw mut size)
    };
    // SAFETY: every byte is zero or the kernel's, and the caller allows any.
    super::checked(result).map(|_| unsafe { value.assume_init() })
}
