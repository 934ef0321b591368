//! Which of a run's own sockets go through a link. Any other makes a search incomplete.

use crate::observe::{Event, Kind, Work};
use foldhash::{HashMap, HashSet};
use std::net::SocketAddr;

#[derive(Default)]
pub(super) struct Sockets {
    /// Each descriptor that the loop has had, with its address and its peer's if it is a TCP socket.
    own: HashMap<Work, Option<(SocketAddr, Option<SocketAddr>)>>,
    /// The addresses of the links' sockets, both those that listen and those that connect.
    pub of_links: HashSet<SocketAddr>,
    /// Where the links' clients have connected from.
    pub clients: HashSet<SocketAddr>,
    pub servers: HashSet<SocketAddr>,
}

impl Sockets {
    pub fn observe(&mut self, event: &Event) {
        match *event {
            Event::Created { work, .. } if work.kind() == Kind::Descriptor => {
                self.own.insert(work, None);
            }
            Event::Addressed { work, local, peer } => {
                self.own.insert(work, Some((local, peer)));
            }
            _ => {}
        }
    }

    /// Whether the loop has had a descriptor that leads anywhere but to a link.
    pub fn any_bypass_links(&self) -> bool {
        let is_behind_link = |local: SocketAddr| {
            let is_served = |server: &SocketAddr| {
                server.port() == local.port()
                    && (server.ip() == local.ip() || local.ip().is_unspecified())
            };
            self.servers.iter().any(is_served)
        };
        let is_linked = |addresses: &Option<_>| match *addresses {
            Some((_, Some(SocketAddr::V6(peer)))) => {
                let ip = std::net::IpAddr::V6(*peer.ip()).to_canonical();
                self.of_links.contains(&(ip, peer.port()).into())
            }
            Some((_, Some(peer))) => self.of_links.contains(&peer),
            Some((local, None)) => self.clients.contains(&local) || is_behind_link(local),
            None => false,
        };
        !self.own.values().all(is_linked)
    }

    /// Whether a link has had a client that is not one of the loop's own sockets.
    pub fn any_foreign_client(&self) -> bool {
        let own = HashSet::from_iter(self.own.values().flatten().map(|(local, _)| *local));
        !self.clients.is_subset(&own)
    }
}
