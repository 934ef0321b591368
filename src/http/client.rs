//! What a request knows of the client at the other end. It may be used on any thread.

use super::latch::Latch;
use super::socket::NO_ADDRESS;
use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;

/// Shared by all the requests of one connection.
pub(super) struct Client {
    pub address: SocketAddr,
    pub disconnected: Latch,
    /// The server's own, shared by all of its connections.
    pub closing: Arc<Latch>,
}

/// For an error's message.
impl fmt::Display for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.address == NO_ADDRESS { f.write_str("a Unix socket") } else { self.address.fmt(f) }
    }
}
