//! Socket options that must be chosen before a socket is bound or connected.

use super::{Raw, open};
use crate::error::Context;
use crate::sys::net::{allow_rebinding, allow_sharing, keepalive};
use socket2::{Domain, Type};
use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::time::Duration;

/// The kernel lowers this to its own limit, `somaxconn`.
const DEFAULT_BACKLOG: u32 = 4096;

/// Linux refuses a longer time before the first keep-alive probe. The limit holds on every system,
/// so that a program's settings mean the same everywhere.
const MAX_KEEPALIVE: Duration = Duration::from_secs(32_767);

/// Settings for the `_with` constructors. A listener's connections inherit them.
///
/// ```
/// use phaseloop::net::{Options, TcpListener};
///
/// let listener = TcpListener::bind_with("127.0.0.1:0", &Options::new().nodelay(true))?;
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Options {
    backlog: u32,
    reuse_port: bool,
    nodelay: bool,
    keepalive: Option<Duration>,
}

impl Default for Options {
    fn default() -> Self {
        Options { backlog: DEFAULT_BACKLOG, reuse_port: false, nodelay: false, keepalive: None }
    }
}

impl Options {
    /// A backlog of 4096, and everything else off.
    pub fn new() -> Self {
        Self::default()
    }

    /// How many connections may wait to be accepted.
    pub fn backlog(self, backlog: u32) -> Self {
        Options { backlog, ..self }
    }

    /// Lets several sockets bind one port (`SO_REUSEPORT`). Linux shares the traffic among them.
    /// Windows has no such thing, so binding is `Unsupported` there.
    pub fn reuse_port(self, reuse_port: bool) -> Self {
        Options { reuse_port, ..self }
    }

    /// Sends small writes at once (`TCP_NODELAY`).
    pub fn nodelay(self, nodelay: bool) -> Self {
        Options { nodelay, ..self }
    }

    /// Probes a TCP peer that has been silent for `idle`, which counts in seconds, and is kept
    /// between 1 and 32,767 of them.
    pub fn keepalive(self, idle: Duration) -> Self {
        Options { keepalive: Some(idle), ..self }
    }

    pub(super) fn listen(&self, socket: &Raw) -> io::Result<()> {
        socket.listen(self.backlog.try_into().unwrap_or(i32::MAX))
    }

    pub(super) fn open(&self, address: SocketAddr, kind: Type) -> io::Result<Raw> {
        let socket = open(Domain::for_address(address), kind)?;
        if self.reuse_port {
            allow_sharing(&socket)?;
        }
        if kind == Type::STREAM {
            self.apply_to_tcp(&socket)?;
        }
        Ok(socket)
    }

    fn apply_to_tcp(&self, socket: &Raw) -> io::Result<()> {
        if self.nodelay {
            socket.set_tcp_nodelay(true)?;
        }
        self.keepalive.map_or(Ok(()), |idle| set_keepalive(socket, Some(idle)))
    }

    /// Binds the first of the addresses that works. A stream socket also starts to listen.
    pub(super) fn bind(&self, addresses: impl ToSocketAddrs, kind: Type) -> io::Result<Raw> {
        let bind = |address: SocketAddr| {
            let socket = self.open(address, kind)?;
            if kind == Type::STREAM {
                allow_rebinding(&socket)?;
            }
            socket.bind(&address.into())?;
            if kind == Type::STREAM {
                self.listen(&socket)?;
            }
            Ok(socket)
        };
        let mut outcome = Err(io::Error::new(io::ErrorKind::InvalidInput, "no address to bind"));
        for address in addresses.to_socket_addrs()? {
            outcome = outcome.or_else(|_| bind(address).or_cannot(format_args!("bind {address}")));
        }
        outcome
    }
}

pub(super) fn set_keepalive(socket: &Raw, idle: Option<Duration>) -> io::Result<()> {
    let Some(idle) = idle else { return socket.set_keepalive(false) };
    socket.set_tcp_keepalive(&keepalive(idle.clamp(Duration::from_secs(1), MAX_KEEPALIVE)))
}
