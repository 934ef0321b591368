//! Where to connect: an address, or a name that the pool must look up first.

use crate::dns;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4, SocketAddrV6};

/// What a connection can be made to. It is `std`'s `ToSocketAddrs` without the blocking: a socket
/// address, a slice of them, `"host:port"`, or a pair of a host and a port.
pub trait ToAddress: Sealed {}

impl<T: Sealed + ?Sized> ToAddress for T {}

pub trait Sealed {
    fn target(&self) -> Target;
}

#[derive(Debug)]
pub enum Target {
    Known(Vec<SocketAddr>),
    Named(String, u16),
    Malformed(String),
}

impl Target {
    pub(super) async fn resolve(self) -> io::Result<Vec<SocketAddr>> {
        match self {
            Target::Known(addresses) => Ok(addresses),
            Target::Named(host, port) => {
                dns::start_lookup(move || Ok(dns::resolve(&host, port)?.collect())).await
            }
            Target::Malformed(text) => {
                let message = format!("{text:?} is not an address of the form HOST:PORT");
                Err(io::Error::new(io::ErrorKind::InvalidInput, message))
            }
        }
    }
}

macro_rules! known {
    ($($address:ty),+) => {$(
        impl Sealed for $address {
            fn target(&self) -> Target {
                Target::Known(vec![SocketAddr::from(*self)])
            }
        }
    )+};
}

known!(SocketAddr, SocketAddrV4, SocketAddrV6, (IpAddr, u16), (Ipv4Addr, u16), (Ipv6Addr, u16));

impl Sealed for [SocketAddr] {
    fn target(&self) -> Target {
        Target::Known(self.to_vec())
    }
}

impl Sealed for (&str, u16) {
    fn target(&self) -> Target {
        let (host, port) = *self;
        host.parse()
            .map_or_else(|_| Target::Named(host.into(), port), |ip: IpAddr| (ip, port).target())
    }
}

impl Sealed for (String, u16) {
    fn target(&self) -> Target {
        (self.0.as_str(), self.1).target()
    }
}

impl Sealed for str {
    fn target(&self) -> Target {
        if let Ok(address) = self.parse::<SocketAddr>() {
            return address.target();
        }
        match self.rsplit_once(':').map(|(host, port)| (host, port.parse::<u16>())) {
            Some((host, Ok(port))) => (host, port).target(),
            _ => Target::Malformed(self.into()),
        }
    }
}

impl Sealed for String {
    fn target(&self) -> Target {
        self.as_str().target()
    }
}

impl<T: Sealed + ?Sized> Sealed for &T {
    fn target(&self) -> Target {
        T::target(self)
    }
}
