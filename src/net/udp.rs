//! UDP to await.

use super::{Options, nonblocking};
use crate::io::awaited::Async;
use crate::sys::net::receive_from;
use crate::sys::poll::{AsFd, BorrowedFd};
use socket2::Type;
use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::panic::Location;

/// A UDP socket. For broadcast, multicast and the like, set up one of `std` and take it over.
///
/// ```
/// use phaseloop::net::UdpSocket;
///
/// let socket = UdpSocket::bind("127.0.0.1:0")?;
/// let mut buffer = [0; 16];
/// let (count, _sender) = phaseloop::block_on(async {
///     socket.send_to(b"to myself", socket.local_addr()?).await?;
///     socket.recv_from(&mut buffer).await
/// })??;
/// assert_eq!(&buffer[..count], b"to myself");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct UdpSocket(Async<std::net::UdpSocket>);

impl UdpSocket {
    /// Binds `address`. With port 0, the system picks one.
    #[track_caller]
    pub fn bind(address: impl ToSocketAddrs) -> io::Result<Self> {
        Self::bind_with(address, &Options::new())
    }

    /// Like [`bind`](UdpSocket::bind), with options.
    #[track_caller]
    pub fn bind_with(address: impl ToSocketAddrs, options: &Options) -> io::Result<Self> {
        Self::from_std(options.bind(address, Type::DGRAM)?.into())
    }

    /// Takes over a socket of `std`, and makes it non-blocking.
    #[track_caller]
    pub fn from_std(socket: std::net::UdpSocket) -> io::Result<Self> {
        let socket = Async::named("UdpSocket", Location::caller(), nonblocking(socket)?.into())?;
        Ok(UdpSocket(socket.assume_writable()))
    }

    /// Leaves the loop, and gives back a blocking socket.
    pub fn into_std(self) -> io::Result<std::net::UdpSocket> {
        let socket = self.0.into_inner();
        socket.set_nonblocking(false).map(|()| socket)
    }

    /// The address that it is bound to.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.0.get_ref().local_addr()
    }

    /// Hears only `peer` from now on, and makes it the address of [`send`](UdpSocket::send).
    pub fn connect(&self, peer: SocketAddr) -> io::Result<()> {
        self.0.get_ref().connect(peer)
    }

    /// Sends one datagram to the connected peer.
    pub async fn send(&self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write_with(|socket| socket.send(bytes)).await
    }

    /// Sends one datagram.
    pub async fn send_to(&self, bytes: &[u8], to: SocketAddr) -> io::Result<usize> {
        self.0.write_with(|socket| socket.send_to(bytes, to)).await
    }

    /// Like [`recv_from`](UdpSocket::recv_from), for a connected socket, whose sender is known.
    pub async fn recv(&self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read_with(|socket| receive_from(socket, buffer)).await.map(|(count, _)| count)
    }

    /// Receives one datagram, which may be empty. What does not fit in `buffer` is lost.
    pub async fn recv_from(&self, buffer: &mut [u8]) -> io::Result<(usize, SocketAddr)> {
        self.0.read_with(|socket| receive_from(socket, buffer)).await
    }

    /// Sets whether it keeps its loop alive.
    pub fn set_ref(&self, referenced: bool) {
        self.0.set_ref(referenced);
    }

    /// Whether it keeps its loop alive.
    pub fn has_ref(&self) -> bool {
        self.0.has_ref()
    }
}

impl AsFd for UdpSocket {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
