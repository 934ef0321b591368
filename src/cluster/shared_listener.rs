//! One listener that all the workers share. Whichever is free first takes the next client.
//!
//! Among several listeners on one port, macOS would give every client to one, and Windows allows no
//! such thing.

use crate::net::{Options, TcpListener};
use std::io;
use std::net::{SocketAddr, ToSocketAddrs};

/// Binds the first free one of `addresses`, and gives `count` duplicates. They belong to no loop yet.
pub(super) fn share(
    addresses: impl ToSocketAddrs,
    options: Options,
    count: usize,
) -> io::Result<(SocketAddr, Vec<std::net::TcpListener>)> {
    let listener = TcpListener::bind_with(addresses, &options)?.into_std()?;
    let duplicates = (0..count).map(|_| listener.try_clone());
    Ok((listener.local_addr()?, duplicates.collect::<io::Result<_>>()?))
}
