//! One port for all the workers.
//!
//! Linux deals connections out evenly among several listeners on one port. macOS would give them all
//! to one, and Windows allows no such thing. There, the workers share one listener.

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
    if !cfg!(target_os = "linux") {
        let listener = TcpListener::bind_with(addresses, &options)?.into_std()?;
        let duplicates = (0..count).map(|_| listener.try_clone());
        return Ok((listener.local_addr()?, duplicates.collect::<io::Result<_>>()?));
    }
    let sharing = options.clone().reuse_port(true);
    let bind_all = |mut address: SocketAddr| {
        // With `SO_REUSEPORT` alone, a second cluster would quietly take half of the first's clients.
        if options != sharing || address.port() == 0 {
            address = probe(address).map_err(|error| cannot_bind(address, &error))?;
        }
        let listeners = (0..count).map(|_| TcpListener::bind_with(address, &sharing)?.into_std());
        Ok((address, listeners.collect::<io::Result<_>>()?))
    };
    let none = Err(io::Error::new(io::ErrorKind::InvalidInput, "no address to bind"));
    addresses.to_socket_addrs()?.fold(none, |bound, address| bound.or_else(|_| bind_all(address)))
}

/// Finds out whether `address` is free, and turns port 0 into a real one.
fn probe(address: SocketAddr) -> io::Result<SocketAddr> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    socket.set_reuse_address(true)?;
    socket.bind(&address.into())?;
    std::net::TcpListener::from(socket).local_addr()
}

/// In the words of [`TcpListener::bind`].
fn cannot_bind(address: SocketAddr, cause: &io::Error) -> io::Error {
    io::Error::new(cause.kind(), format!("cannot bind {address}: {cause}"))
}
