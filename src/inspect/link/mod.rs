//! A TCP relay through which a test, or the explorer, controls a program's connections.
//!
//! A link works in one of two ways. With no explorer, `relay.rs` copies bytes as they come. Under an
//! explorer, the link joins that run's `Network`, which moves one message at a time.

// A file imports only from the groups above its own.
mod route;

mod sockets;
mod story;
mod waits;

mod connection;

mod gate;

mod network;
mod relay;

pub(super) use network::{Allowance, Cost, Fork, Network, Pilot};

use relay::Relay;
use route::Route;
use std::net::{SocketAddr, ToSocketAddrs};
use std::rc::Rc;
use std::time::Duration;
use std::{fmt, io};

/// Keeps the arithmetic on real times from overflowing.
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 60 * 60);

/// A TCP relay on loopback, in front of a server on this loop or outside it. Give its
/// [address](Link::local_addr) to the client, in place of the server's.
///
/// Bytes pass straight through until the test [holds](Link::hold) or [cuts](Link::cut) them, or lets
/// an [`Explorer`](super::Explorer) vary them. A *message* is what one side has sent by the time that
/// the loop and tokio have nothing more to do. The link knows no protocol.
///
/// While a server outside the loop owes an answer, the virtual clock stands still.
///
/// It keeps no loop alive. Its clones are the same link, and dropping them closes nothing: it lasts
/// until [`close`](Link::close), or until the runtime is dropped.
///
/// ```
/// use phaseloop::inspect::Link;
/// use phaseloop::net::{TcpListener, TcpStream};
/// use phaseloop::{Clock, Runtime, time};
/// use std::time::Duration;
///
/// Runtime::builder().clock(Clock::Virtual).build()?.block_on(async {
///     let listener = TcpListener::bind("127.0.0.1:0")?;
///     let link = Link::to(listener.local_addr()?)?;
///     let client = TcpStream::connect(link.local_addr()).await?;
///     let (server, _) = listener.accept().await?;
///
///     link.hold();
///     client.write_all(b"ping").await?;
///     assert!(time::timeout(Duration::from_secs(60), server.read_chunk()).await.is_err());
///     link.release();
///     assert_eq!(server.read_chunk().await?.unwrap(), b"ping");
///     link.cut();
///     assert!(client.read_chunk().await.is_err());
///     std::io::Result::Ok(())
/// })??;
/// # Ok::<(), phaseloop::Error>(())
/// ```
#[derive(Clone)]
pub struct Link {
    route: Rc<Route>,
    driver: Driver,
}

#[derive(Clone)]
enum Driver {
    Relay(Rc<Relay>),
    /// With the link's index among those of the run.
    Network(Rc<Network>, usize),
}

impl Link {
    /// Listens on a free port of 127.0.0.1, and passes each connection on to `server`. If the server
    /// refuses one, the client's is reset.
    ///
    /// # Errors
    /// If `server` is not an address, or the process is out of descriptors.
    ///
    /// # Panics
    /// If no loop is running on this thread.
    #[track_caller]
    pub fn to(server: impl ToSocketAddrs) -> io::Result<Link> {
        let (route, listener) = Route::open(server)?;
        let route = Rc::new(route);
        let driver = match Network::current() {
            Some((network, pilot)) => {
                let index = network.add(pilot, route.clone(), listener);
                Driver::Network(network, index)
            }
            None => Driver::Relay(Relay::start(route.clone(), listener)?),
        };
        Ok(Link { route, driver })
    }

    /// The address for the client.
    pub fn local_addr(&self) -> SocketAddr {
        self.route.address
    }

    /// Lets no message pass, either way, until [`release`](Link::release). None is lost.
    pub fn hold(&self) {
        self.route.is_held.set(true);
    }

    /// Ends a [`hold`](Link::hold).
    pub fn release(&self) {
        self.route.is_held.set(false);
        if let Driver::Relay(relay) = &self.driver {
            relay.release();
        }
    }

    /// Resets all its connections, at both ends. New ones work.
    pub fn cut(&self) {
        match &self.driver {
            Driver::Relay(relay) => relay.cut(),
            Driver::Network(network, link) => network.cut(*link),
        }
    }

    /// Resets all its connections, and refuses new ones.
    pub fn close(&self) {
        match &self.driver {
            Driver::Relay(relay) => relay.close(),
            Driver::Network(network, link) => network.close(*link),
        }
    }

    /// How long, in real time, the virtual clock waits for a server outside the loop to answer: 2
    /// seconds by default. Many messages get no answer, so after that the clock moves on.
    pub fn set_answer_timeout(&self, timeout: Duration) {
        self.route.answer_timeout.set(timeout.min(LONGEST_WAIT));
    }

    /// How long, in real time, a server must be silent for its answer to count as whole, or as
    /// waiting for a lock: 20 ms by default. Another connection then goes on.
    ///
    /// The link learns each kind of message. It waits longer than this for one that it has not seen
    /// go unanswered, and less for one that it often has.
    pub fn set_silence(&self, silence: Duration) {
        self.route.silence.set(silence.min(LONGEST_WAIT));
    }
}

/// What an [`Explorer`](super::Explorer) varies, from the call on. With no explorer these do nothing.
impl Link {
    /// Varies whose message goes next, within the explorer's [`switches`](super::Explorer::switches).
    /// One message is under way at a time, so the server sees them in the order of the schedule.
    pub fn reorder(&self) {
        self.allow(|it| it.reorders = true);
    }

    /// Up to so many connections are reset: before, amid or after any message, either way.
    pub fn may_cut(&self, connections: usize) {
        self.allow(|it| it.cuts = connections);
    }

    /// Up to so many messages are held for `delay`, on the loop's clock. Those behind them wait too.
    pub fn may_delay(&self, messages: usize, delay: Duration) {
        self.allow(|it| (it.delays, it.delay) = (messages, delay));
    }

    /// Up to so many messages arrive in two pieces: split after the first byte, in the middle, or
    /// before the last byte.
    pub fn may_split(&self, messages: usize) {
        self.allow(|it| it.splits = messages);
    }

    /// Varies nothing from now on, as for the queries with which a test checks the result.
    pub fn pass_through(&self) {
        self.allow(|it| *it = Allowance::default());
    }

    fn allow(&self, change: impl FnOnce(&mut Allowance)) {
        if let Driver::Network(network, link) = &self.driver {
            network.allow(*link, change);
        }
    }
}

impl fmt::Debug for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Link")
            .field("address", &self.route.address)
            .field("server", &self.route.server)
            .finish_non_exhaustive()
    }
}
