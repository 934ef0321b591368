//! The sockets under a server, TCP or Unix, and what the kernel can tell about them.

use crate::net::{TcpListener, TcpStream, UnixListener, UnixStream};
use socket2::SockRef;
use std::io;
use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4};
use std::task::{Context, Poll};
use std::time::Duration;

/// Stands for the address of a client on a Unix socket.
pub(super) const NO_ADDRESS: SocketAddr =
    SocketAddr::V4(SocketAddrV4::new(Ipv4Addr::UNSPECIFIED, 0));

pub(super) enum Listener {
    Tcp(TcpListener),
    #[cfg_attr(not(unix), expect(dead_code))]
    Unix(UnixListener),
}

impl Listener {
    /// `None` for a Unix socket.
    pub fn local_addr(&self) -> io::Result<Option<SocketAddr>> {
        match self {
            Listener::Tcp(listener) => listener.local_addr().map(Some),
            Listener::Unix(_) => Ok(None),
        }
    }

    pub fn set_ref(&self, referenced: bool) {
        match self {
            Listener::Tcp(listener) => listener.set_ref(referenced),
            Listener::Unix(listener) => listener.set_ref(referenced),
        }
    }

    pub fn has_ref(&self) -> bool {
        match self {
            Listener::Tcp(listener) => listener.has_ref(),
            Listener::Unix(listener) => listener.has_ref(),
        }
    }

    pub fn poll_accept(&self, cx: &mut Context<'_>) -> Poll<io::Result<(Socket, SocketAddr)>> {
        match self {
            Listener::Tcp(tcp) => tcp.poll_accept(cx).map_ok(|(it, peer)| (Socket::Tcp(it), peer)),
            Listener::Unix(unix) => {
                unix.poll_accept(cx).map_ok(|it| (Socket::Unix(it), NO_ADDRESS))
            }
        }
    }

    /// Takes one connection from the backlog now, whatever the loop has seen of it. It needs no loop.
    pub fn accept_now(&self) -> io::Result<Backlogged> {
        let listener = match self {
            Listener::Tcp(listener) => SockRef::from(listener),
            Listener::Unix(listener) => SockRef::from(listener),
        };
        let (socket, peer) = crate::sys::net::accept(&listener)?;
        Ok(Backlogged { socket, peer: peer.as_socket() })
    }
}

/// A connection that has been accepted, and belongs to no loop yet.
pub(super) struct Backlogged {
    socket: socket2::Socket,
    peer: Option<SocketAddr>,
}

impl Backlogged {
    #[allow(clippy::useless_conversion, reason = "only Unix has its own type for a Unix socket")]
    pub fn join_loop(self) -> io::Result<(Socket, SocketAddr)> {
        Ok(match self.peer {
            Some(peer) => (Socket::Tcp(TcpStream::from_std(self.socket.into())?), peer),
            None => (Socket::Unix(UnixStream::from_std(self.socket.into())?), NO_ADDRESS),
        })
    }
}

/// A connection's socket. The server keeps a clone beside the stream that it reads and writes,
/// because a handshake may bury that stream under TLS.
#[derive(Clone)]
pub(super) enum Socket {
    Tcp(TcpStream),
    Unix(UnixStream),
}

impl Socket {
    fn options(&self) -> SockRef<'_> {
        match self {
            Socket::Tcp(stream) => stream.into(),
            Socket::Unix(stream) => stream.into(),
        }
    }

    /// Whether the client has sent bytes that we have not read, even if the loop has yet to see them.
    pub fn has_unread_bytes(&self) -> bool {
        let size = match self {
            Socket::Tcp(stream) => stream.receive_queue_size(),
            Socket::Unix(stream) => stream.receive_queue_size(),
        };
        matches!(size, Ok(1..))
    }

    /// How much the kernel has taken from us that the client has not taken from the kernel.
    pub fn send_queue_size(&self) -> usize {
        let size = match self {
            Socket::Tcp(stream) => stream.send_queue_size(),
            Socket::Unix(stream) => stream.send_queue_size(),
        };
        size.unwrap_or(0)
    }

    /// Whether closing now would lose nothing that can still be delivered.
    pub fn has_delivered(&self) -> bool {
        // A Unix socket writes straight into the queue of its peer. TCP's FIN counts as one byte.
        matches!(self, Socket::Unix(_)) || self.send_queue_size() <= 1 || self.is_broken()
    }

    /// Is ready once the client has ended its side or reset the connection, even behind unread bytes.
    pub fn poll_hang_up(&self, cx: &mut Context<'_>) -> Poll<()> {
        match self {
            Socket::Tcp(stream) => stream.poll_hang_up(cx).map(drop),
            Socket::Unix(stream) => stream.poll_hang_up(cx).map(drop),
        }
    }

    /// Whether the connection has been reset, or has timed out in the kernel.
    pub fn is_broken(&self) -> bool {
        crate::sys::net::is_broken(&self.options())
    }

    /// Sets whether closing the socket, even by the death of this process, resets the connection.
    pub fn set_reset_on_close(&self, resets: bool) {
        // This fails only on a connection that is broken already.
        let _ = self.options().set_linger(resets.then_some(Duration::ZERO));
    }

    /// Has the kernel probe a client that is silent for `idle`, unless the listener has seen to that.
    pub fn ensure_keepalive(&self, idle: Duration) {
        if let Socket::Tcp(stream) = self
            && matches!(self.options().keepalive(), Ok(false))
        {
            let _ = stream.set_keepalive(Some(idle));
        }
    }
}
