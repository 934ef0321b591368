//! Reading into tokio's buffer, which is the same on every system.

use socket2::Socket;
use std::io;

/// Reads straight into the unfilled part of `buf`, which need not be initialised.
pub(crate) fn receive(socket: &Socket, buf: &mut tokio::io::ReadBuf<'_>) -> io::Result<usize> {
    // SAFETY: `recv` never writes uninitialised bytes.
    let count = socket.recv(unsafe { buf.unfilled_mut() })?;
    // SAFETY: `recv` has initialised that many.
    unsafe { buf.assume_init(count) };
    buf.advance(count);
    super::net::confirm_end(socket, count)
}
