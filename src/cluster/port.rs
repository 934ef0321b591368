//! Several listeners on one port. Linux deals the connections out evenly among them.

use crate::net::{Options, TcpListener};
use socket2::{Domain, Socket, Type};
use std::io;
use std::net::{SocketAddr, ToSocketAddrs};

/// Binds `count` listeners to the first free one of `addresses`. They belong to no loop yet.
pub(super) fn share(
    addresses: impl ToSocketAddrs,
    options: Options,
    count: usize,
) -> io::Result<(SocketAddr, Vec<std::net::TcpListener>)> {
    let allows_sharing = options == options.clone().reuse_port(true);
    let mut free = Err(io::Error::new(io::ErrorKind::InvalidInput, "no address to bind"));
    for address in addresses.to_socket_addrs()? {
        free = free.or_else(|_| {
            probe(address, allows_sharing).map_err(|error| cannot_bind(address, &error))
        });
    }
    let (address, options) = (free?, options.reuse_port(true));
    let listeners = (0..count).map(|_| TcpListener::bind_with(address, &options)?.into_std());
    Ok((address, listeners.collect::<io::Result<_>>()?))
}

/// Finds out whether `address` is free, and turns port 0 into a real one. Unless the user asks for
/// `SO_REUSEPORT`, it is left off: a second cluster would quietly take half of the first one's clients.
fn probe(address: SocketAddr, allows_sharing: bool) -> io::Result<SocketAddr> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    socket.set_reuse_address(true)?;
    socket.set_reuse_port(allows_sharing && address.port() != 0)?;
    socket.bind(&address.into())?;
    std::net::TcpListener::from(socket).local_addr()
}

/// In the words of [`TcpListener::bind`].
fn cannot_bind(address: SocketAddr, cause: &io::Error) -> io::Error {
    io::Error::new(cause.kind(), format!("cannot bind {address}: {cause}"))
}
