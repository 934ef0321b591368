//! Where a link leads, and the settings that apply with or without an explorer.

use socket2::{Domain, Socket, Type};
use std::cell::Cell;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, ToSocketAddrs};
use std::panic::Location;
use std::time::Duration;

const DEFAULT_SILENCE: Duration = Duration::from_millis(20);

/// Above the second that PostgreSQL takes to report a deadlock.
const DEFAULT_ANSWER_TIMEOUT: Duration = Duration::from_secs(2);

const BACKLOG: i32 = 4096;

pub(super) struct Route {
    /// The link's own address.
    pub address: SocketAddr,
    pub server: SocketAddr,
    /// The line that made the link.
    pub site: &'static Location<'static>,
    pub is_held: Cell<bool>,
    pub silence: Cell<Duration>,
    pub answer_timeout: Cell<Duration>,
}

impl Route {
    /// Also gives the link's listener, which is non-blocking and belongs to no loop.
    #[track_caller]
    pub fn open(server: impl ToSocketAddrs) -> io::Result<(Route, TcpListener)> {
        let socket = Socket::new(Domain::IPV4, Type::STREAM, None)?;
        socket.bind(&SocketAddr::from((Ipv4Addr::LOCALHOST, 0)).into())?;
        socket.listen(BACKLOG)?;
        socket.set_nonblocking(true)?;
        let listener = TcpListener::from(socket);
        let route = Route {
            address: listener.local_addr()?,
            server: resolve(server)?,
            site: Location::caller(),
            is_held: Cell::new(false),
            silence: Cell::new(DEFAULT_SILENCE),
            answer_timeout: Cell::new(DEFAULT_ANSWER_TIMEOUT),
        };
        Ok((route, listener))
    }

    /// How long to wait for bytes that will probably come, though nothing says that they must.
    pub fn long_silence(&self) -> Duration {
        self.silence.get().max(self.answer_timeout.get() / 4)
    }
}

/// The one address to connect to. Of several, as `localhost` has, it prefers IPv4.
fn resolve(server: impl ToSocketAddrs) -> io::Result<SocketAddr> {
    let none = || io::Error::new(io::ErrorKind::InvalidInput, "no address to link to");
    let mut address = server.to_socket_addrs()?.min_by_key(SocketAddr::is_ipv6).ok_or_else(none)?;
    // A listener's own address may be unspecified, and not every system can connect to that.
    match address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        _ => {}
    }
    Ok(address)
}
