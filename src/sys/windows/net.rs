//! What sockets need beyond socket2.

use super::lock;
use socket2::{MaybeUninitSlice, SockAddr, SockRef, Socket, TcpKeepalive};
use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;
use windows_sys::Win32::Foundation::ERROR_BROKEN_PIPE;
use windows_sys::Win32::Networking::WinSock::{WSAECONNABORTED, WSAECONNRESET, WSAENOTCONN};
use windows_sys::Win32::Networking::WinSock::{WSAEMFILE, WSAENETRESET, WSAENOBUFS, WSAESHUTDOWN};

// The crate offers no Unix sockets on Windows. Their code is built all the same, so that it needs no
// `cfg`, and these let it build. Only `stream_pair` is ever used.
pub(crate) type UnixListener = Socket;
pub(crate) type UnixStream = Socket;

pub(crate) fn is_abstract(_: &Path) -> bool {
    false
}

pub(crate) fn file_id(_: &Path) -> io::Result<(u64, u64)> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Windows has no `socketpair`, so this is a TCP connection on loopback.
pub(crate) fn stream_pair() -> io::Result<(UnixStream, UnixStream)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let one = TcpStream::connect_timeout(&listener.local_addr()?, Duration::from_secs(1))?;
    loop {
        let (other, peer) = listener.accept()?;
        // Any process can connect to the port while it is open, and must not get our other end.
        if peer == one.local_addr()? {
            one.set_nodelay(true)?;
            other.set_nodelay(true)?;
            return Ok((one.into(), other.into()));
        }
    }
}

/// Unless its buffer is full, Windows takes a send whole, however large. Without a limit of our
/// own, a writer would not be held back, and a slow reader's progress would not show.
const MAX_SEND: usize = 256 << 10;

pub(crate) fn send(socket: &Socket, bytes: &[u8]) -> io::Result<usize> {
    socket.send(&bytes[..bytes.len().min(MAX_SEND)]).map_err(as_on_unix)
}

pub(crate) fn send_vectored(socket: &Socket, slices: &[IoSlice<'_>]) -> io::Result<usize> {
    let mut remaining = MAX_SEND;
    let within_limit = slices.iter().map_while(|slice| {
        let part = (remaining > 0).then(|| &slice[..slice.len().min(remaining)])?;
        remaining -= part.len();
        Some(IoSlice::new(part))
    });
    socket.send_vectored(&Vec::from_iter(within_limit)).map_err(as_on_unix)
}

/// A write after our own end is a broken pipe, as it is in libuv.
fn as_on_unix(error: io::Error) -> io::Error {
    if error.raw_os_error() == Some(WSAESHUTDOWN) { broken_pipe() } else { error }
}

/// Why the connection has failed, if it has. Windows does not keep a reset as the socket's pending
/// error, but it fails every later send, even one of no bytes.
pub(crate) fn take_failure(socket: &Socket) -> Option<io::Error> {
    let is_failure = |error: &io::Error| {
        matches!(error.raw_os_error(), Some(WSAECONNRESET | WSAECONNABORTED | WSAENETRESET))
    };
    socket.take_error().ok().flatten().or_else(|| socket.send(&[]).err().filter(is_failure))
}

/// Whether the connection has been reset, or has timed out.
pub(crate) fn is_broken(socket: &Socket) -> bool {
    // Windows goes on telling the peer's address after a reset.
    socket.peer_addr().is_err() || take_failure(socket).is_some()
}

/// Checks the `count` that a read gave. Wine 8 gives 0 after a reset, and a stream that was cut short
/// must not pass for a whole one.
pub(crate) fn confirm_end(socket: &Socket, count: usize) -> io::Result<usize> {
    if count == 0 { take_failure(socket).map_or(Ok(0), Err) } else { Ok(count) }
}

/// The settings for a first keep-alive probe after `idle`. Windows sets the interval of the later
/// ones in the same call, and socket2 would pass 0. One second is Windows's own default.
pub(crate) fn keepalive(idle: Duration) -> TcpKeepalive {
    TcpKeepalive::new().with_time(idle).with_interval(Duration::from_secs(1))
}

pub(crate) fn broken_pipe() -> io::Error {
    io::Error::from_raw_os_error(ERROR_BROKEN_PIPE as i32)
}

/// Windows allows that anyway. Its `SO_REUSEADDR` would let a socket take a port that is in use.
pub(crate) fn allow_rebinding(_: &Socket) -> io::Result<()> {
    Ok(())
}

pub(crate) fn allow_sharing(_: &Socket) -> io::Result<()> {
    Err(io::Error::new(io::ErrorKind::Unsupported, "Windows has no SO_REUSEPORT"))
}

/// Whether a non-blocking `connect` only means to say that it has begun.
pub(crate) fn is_in_progress(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::WouldBlock
}

/// Windows first looks for a client and then takes it. If another thread takes it in between, the call
/// can block, even on a non-blocking socket. So the threads that share a listener take turns.
pub(crate) fn accept(listener: &Socket) -> io::Result<(Socket, SockAddr)> {
    static ACCEPTING: Mutex<()> = Mutex::new(());
    let _turn = lock(&ACCEPTING);
    listener.accept()
}

/// Whether `accept` failed because of one client, so that the next may well succeed.
pub(crate) fn is_the_clients_fault(error: &io::Error, _: &Socket) -> bool {
    matches!(error.raw_os_error(), Some(WSAECONNRESET | WSAECONNABORTED | WSAENOTCONN))
}

/// Whether the process or the system is out of sockets or memory, which passes.
pub(crate) fn is_shortage(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(WSAEMFILE | WSAENOBUFS))
}

/// Windows tells how much is on the wire, but not how much waits for the peer's window.
pub(crate) const TELLS_SEND_QUEUE: bool = false;

pub(crate) fn send_queue_size(_: &Socket) -> io::Result<usize> {
    Err(io::Error::new(io::ErrorKind::Unsupported, "Windows does not tell a send queue's size"))
}

/// Receives a datagram as Unix does. What does not fit is lost, with no error. And only a connected
/// socket hears that an earlier datagram could not be delivered.
pub(crate) fn receive_from(
    socket: &UdpSocket,
    buffer: &mut [u8],
) -> io::Result<(usize, SocketAddr)> {
    // SAFETY: the types have one layout, and the system never writes uninitialised bytes.
    let buffer = unsafe { &mut *(std::ptr::from_mut(buffer) as *mut [MaybeUninit<u8>]) };
    loop {
        match SockRef::from(socket).recv_from_vectored(&mut [MaybeUninitSlice::new(buffer)]) {
            Ok((count, flags, sender)) => {
                // The call counts as failed then, and need not have set the count.
                let count = if flags.is_truncated() { buffer.len() } else { count };
                return Ok((count, sender.as_socket().ok_or(io::ErrorKind::InvalidData)?));
            }
            Err(error) if !matches!(error.raw_os_error(), Some(WSAECONNRESET | WSAENETRESET)) => {
                return Err(error);
            }
            Err(_) if socket.peer_addr().is_ok() => {
                return Err(io::ErrorKind::ConnectionRefused.into());
            }
            Err(_) => {}
        }
    }
}
