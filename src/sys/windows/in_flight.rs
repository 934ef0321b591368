//! Bytes that have left one TCP socket, and may not have reached the other.

use std::os::windows::io::AsRawSocket;
use std::ptr;
use windows_sys::Win32::Networking::WinSock::{SIO_TCP_INFO, TCP_INFO_v0, WSAIoctl};

/// Whether it is a TCP socket that has sent bytes which the peer has yet to acknowledge.
pub(super) fn is_sending(socket: &impl AsRawSocket) -> bool {
    let (version, mut info, mut filled) = (0_u32, TCP_INFO_v0::default(), 0);
    // SAFETY: each pointer is to as many bytes as its length says, and the call is not overlapped.
    let result = unsafe {
        WSAIoctl(
            socket.as_raw_socket() as usize,
            SIO_TCP_INFO,
            (&raw const version).cast(),
            size_of_val(&version) as u32,
            (&raw mut info).cast(),
            size_of_val(&info) as u32,
            &raw mut filled,
            ptr::null_mut(),
            None,
        )
    };
    result == 0 && info.BytesInFlight > 0
}
