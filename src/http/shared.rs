//! What a request shares with its connection and its server.
//!
//! A handler may move its request, or just the body, to any thread. So everything here is `Send`, and
//! nothing here needs a loop.

use event_listener::{Event, EventListener};
use std::fmt;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::task::{Context, Poll, ready};
use std::time::Duration;

/// What one server allows its clients. `Builder` explains each limit.
#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    pub max_header_size: usize,
    pub max_body_size: usize,
    pub max_connections: usize,
    pub header_timeout: Duration,
    pub idle_timeout: Duration,
    pub close_timeout: Duration,
    pub half_close: bool,
}

/// One for each server.
pub(super) struct ServerState {
    pub limits: Limits,
    pub clock: Clock,
    pub closing: Flag,
}

/// One for each connection.
pub(super) struct Client {
    pub server: Arc<ServerState>,
    /// `None` on a Unix socket.
    pub address: Option<SocketAddr>,
    pub disconnected: Flag,
    pub uploads: Uploads,
    /// How many [`Tunnel`]s there are.
    pub tunnels: AtomicUsize,
}

/// What the readers of request bodies tell their connection.
#[derive(Default)]
pub(super) struct Uploads {
    /// The bodies that have neither been read to their end nor been dropped.
    pub open: AtomicUsize,
    /// A reader has had a piece since the connection last cleared this.
    pub has_progressed: AtomicBool,
    /// HTTP/1 only: a reader has begun on the open body.
    pub is_reading: AtomicBool,
    /// HTTP/1 only: the latest request's body was dropped early, so more of it may arrive.
    pub is_abandoned: AtomicBool,
}

/// One for each HTTP/2 stream.
#[derive(Default)]
pub(super) struct StreamState {
    pub cancelled: Flag,
    pub has_responded: AtomicBool,
}

/// Where a request came from.
#[derive(Clone)]
pub(super) struct Origin {
    pub client: Arc<Client>,
    /// `None` for HTTP/1.
    pub stream: Option<Arc<StreamState>>,
}

/// For an error's message.
impl fmt::Display for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.address {
            Some(address) => address.fmt(f),
            None => f.write_str("a Unix socket"),
        }
    }
}

/// Suspends a connection's timeouts, for as long as the application has a stream that it took over.
pub(super) struct Tunnel(Arc<Client>);

impl Tunnel {
    pub fn new(client: Arc<Client>) -> Self {
        client.tunnels.fetch_add(1, Relaxed);
        Tunnel(client)
    }
}

impl Drop for Tunnel {
    fn drop(&mut self) {
        self.0.tunnels.fetch_sub(1, Relaxed);
    }
}

/// Is set once, and can be awaited on any thread.
#[derive(Default)]
pub(super) struct Flag {
    is_set: AtomicBool,
    event: Event,
}

impl Flag {
    pub fn set(&self) {
        if !self.is_set.swap(true, SeqCst) {
            self.event.notify(usize::MAX);
        }
    }

    pub fn is_set(&self) -> bool {
        self.is_set.load(SeqCst)
    }

    pub async fn wait(&self) {
        let listener = self.event.listen();
        if !self.is_set() {
            listener.await;
        }
    }
}

/// The clock of a server's timeouts. It counts the ticks of one repeating timer.
///
/// So a request sets no timer of its own, and a thread with no loop can still time a wait. And however
/// long a callback blocks the loop, that costs the clients only one tick.
pub(super) struct Clock {
    pub period: Duration,
    ticks: AtomicUsize,
    ticked: Event,
}

impl Clock {
    pub fn new(limits: &Limits) -> Self {
        // A timeout is late by up to five ticks.
        let period = limits.header_timeout.min(limits.idle_timeout) / 32;
        let period = period.clamp(Duration::from_millis(1), Duration::from_secs(1));
        Clock { period, ticks: AtomicUsize::new(0), ticked: Event::new() }
    }

    pub fn tick(&self) {
        self.ticks.fetch_add(1, Relaxed);
        self.ticked.notify(usize::MAX);
    }

    /// How many ticks there have been. The count wraps around.
    pub fn now(&self) -> usize {
        self.ticks.load(Relaxed)
    }

    /// Waits for the next tick. The caller keeps `listener` from one call to the next.
    pub fn poll_tick(
        &self,
        cx: &mut Context<'_>,
        listener: &mut Option<EventListener>,
    ) -> Poll<()> {
        ready!(Pin::new(listener.get_or_insert_with(|| self.ticked.listen())).poll(cx));
        *listener = None;
        Poll::Ready(())
    }

    /// Whether a wait that has seen so many ticks is over its limit.
    ///
    /// Two ticks do not count. The first may have come just as the wait began. And one must follow the
    /// limit, since the loop reads its sockets between ticks: that finds any bytes which came in time.
    pub fn is_over(&self, ticks: usize, limit: Duration) -> bool {
        self.period.as_nanos() * ticks.saturating_sub(2) as u128 >= limit.as_nanos().max(1)
    }
}
