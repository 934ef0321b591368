//! TCP, Unix and UDP sockets, in two styles on one readiness primitive.
//!
//! | | by callback, as in Node | by `await` |
//! |---|---|---|
//! | listen | [`Server`] | [`TcpListener`], [`UnixListener`] |
//! | stream | [`Socket`] | [`TcpStream`], [`UnixStream`] |
//! | UDP | [`DatagramSocket`] | [`UdpSocket`] |
//!
//! An open socket keeps its loop alive, unless it is unreferenced. The await-style sockets are `Send`
//! and `Sync`, and belong to a loop as [`Async`](crate::io::Async) does.
//!
//! Listening resolves a host name on the spot, as `std` does. Connecting resolves it on the pool.

mod address;
mod callbacks;
pub(crate) mod connect;
mod datagram;
mod linger;
mod listener;
pub(crate) mod listening;
mod options;
mod origin;
mod server;
mod socket;
mod stream;
mod udp;

pub use address::ToAddress;
pub use datagram::DatagramSocket;
pub use listener::TcpListener;
pub use options::Options;
pub use server::Server;
pub use socket::{Socket, pipeline};
pub use stream::TcpStream;
pub use udp::UdpSocket;

#[cfg(unix)]
pub use {listener::UnixListener, stream::UnixStream};
// Elsewhere they are not offered. They are still built, so that the code they share needs no `cfg`.
#[cfg(not(unix))]
pub(crate) use {listener::UnixListener, stream::UnixStream};

use socket2::{Domain, SockAddr, Type};
use std::io;
use std::net::SocketAddr;

/// A socket of any family, in non-blocking mode.
type Raw = socket2::Socket;

fn open(domain: Domain, kind: Type) -> io::Result<Raw> {
    nonblocking(Raw::new(domain, kind, None)?)
}

fn nonblocking(socket: impl Into<Raw>) -> io::Result<Raw> {
    let socket = socket.into();
    socket.set_nonblocking(true)?;
    Ok(socket)
}

fn internet(address: SockAddr) -> io::Result<SocketAddr> {
    address.as_socket().ok_or_else(no_ip_address)
}

fn no_ip_address() -> io::Error {
    io::Error::new(io::ErrorKind::Unsupported, "a Unix socket has no IP address")
}

fn not_open() -> io::Error {
    io::Error::new(io::ErrorKind::NotConnected, "the socket is not open")
}

/// An `io::Error` cannot be cloned.
fn copy_of(error: &io::Error) -> io::Error {
    let rebuilt = || io::Error::new(error.kind(), error.to_string());
    error.raw_os_error().map_or_else(rebuilt, io::Error::from_raw_os_error)
}
