//! A server's connections, and their timeouts.
//!
//! A timeout must be the client's fault. So at each tick of the server's clock, a connection asks whom
//! it is waiting for, and counts the tick only if that is the client:
//!
//! | the connection | the tick counts |
//! |---|---|
//! | has made progress since the last tick, or carries a tunnel | no |
//! | has sent bytes that the client has not taken | unless the client has taken some more |
//! | has a handler at work, a response's stream, or an open upload | no |
//! | has nothing to do | yes |
//!
//! Our writes do not show that a client reads: Linux buffers megabytes, and takes more only when a
//! third of them has gone. The size of its send queue does show it.
//!
//! Two waits are timed elsewhere, on the same clock, because they fail one request and not the whole
//! connection: an upload's wait for its next piece, and an HTTP/2 response's wait for window.

use super::shared::{Client, Clock, Flag, Limits, ServerState, Uploads};
use super::wire::{Socket, Traffic, Wire};
use crate::events::EventEmitter;
use crate::time::{Sleep, sleep};
use crate::{Reason, next_tick, set_interval};
use hyper::http::Extensions;
use slab::Slab;
use std::cell::{Cell, OnceCell, RefCell};
use std::io::{self, Write};
use std::net::SocketAddr;
use std::panic::{AssertUnwindSafe, Location, catch_unwind, resume_unwind};
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

/// The open connections of one server.
pub(super) struct Connections {
    pub state: Arc<ServerState>,
    /// The line that started the server, for observers.
    pub site: &'static Location<'static>,
    pub errors: EventEmitter<Reason>,
    open: RefCell<Slab<Rc<Connection>>>,
    emptied: EventEmitter<()>,
    is_ticking: Cell<bool>,
}

impl Connections {
    #[track_caller]
    pub fn new(limits: Limits) -> Rc<Self> {
        let state = ServerState { limits, clock: Clock::new(&limits), closing: Flag::default() };
        Rc::new(Connections {
            state: Arc::new(state),
            site: Location::caller(),
            errors: EventEmitter::new(),
            open: RefCell::default(),
            emptied: EventEmitter::new(),
            is_ticking: Cell::new(false),
        })
    }

    pub fn count(&self) -> usize {
        self.open.borrow().len()
    }

    /// Lists one more connection and starts its timeouts, unless the server is full.
    pub fn admit(self: &Rc<Self>, socket: Socket, address: Option<SocketAddr>) -> Option<Entry> {
        if self.count() >= self.state.limits.max_connections {
            return None;
        }
        if !self.is_ticking.replace(true) {
            self.clone().tick_until_empty();
        }
        let connection = Rc::new(Connection::new(self.clone(), socket, address));
        let key = self.open.borrow_mut().insert(connection.clone());
        Some(Entry { connection, key })
    }

    /// The clock stops with the last connection, so that an idle server never wakes.
    fn tick_until_empty(self: Rc<Self>) {
        let timer = set_interval(self.state.clock.period, move |timer| {
            self.state.clock.tick();
            self.for_each(Connection::tick);
            let mut open = self.open.borrow_mut();
            if open.len() < open.capacity() / 4 {
                open.shrink_to_fit();
            }
            if open.is_empty() {
                self.is_ticking.set(false);
                timer.clear();
            }
        });
        timer.set_ref(false);
    }

    /// Asks each connection to end after the requests that have reached it.
    pub fn close(&self) {
        self.for_each(Connection::wake);
        self.state.closing.set();
    }

    pub fn abort_all(&self) {
        self.for_each(|connection| connection.stop(Stop::Abort));
    }

    pub async fn emptied(&self) {
        while self.count() > 0 {
            self.emptied.next_event().await;
        }
    }

    /// Tells the error listeners, and returns whether there were any. A listener's panic is raised
    /// again in a callback of its own, so that it does not cost a client its answer.
    pub fn emit(&self, error: &Reason) -> bool {
        catch_unwind(AssertUnwindSafe(|| self.errors.emit(error))).unwrap_or_else(|panic| {
            next_tick(|| resume_unwind(panic));
            true
        })
    }

    /// Tells the error listeners, or standard error if there are none.
    pub fn report(&self, error: &Reason) {
        if !self.emit(error) {
            // Unlike `eprintln!`, this does not panic when nobody reads the log any more.
            let _ = writeln!(io::stderr(), "http server: {error}");
        }
    }

    fn for_each(&self, mut f: impl FnMut(&Connection)) {
        self.open.borrow().iter().for_each(|(_, connection)| f(connection));
    }
}

/// The server goes with its runtime, and a task on another thread may be waiting to hear of it.
impl Drop for Connections {
    fn drop(&mut self) {
        self.state.closing.set();
    }
}

/// A connection's place in the list, which its task holds. Dropping it ends the connection.
pub(super) struct Entry {
    pub connection: Rc<Connection>,
    key: usize,
}

impl Drop for Entry {
    fn drop(&mut self) {
        let Connection { server, wire, client, .. } = &*self.connection;
        wire.close();
        client.disconnected.set();
        server.open.borrow_mut().remove(self.key);
        if server.count() == 0 {
            server.emptied.emit(&());
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    /// The connection is new, or part of an HTTP/1 head has come. The header timeout applies, and more
    /// bytes do not restart it. In the other stages, the idle timeout applies.
    Head,
    Serving,
    /// hyper has finished, and the connection is being closed.
    Lingering,
}

/// Why a connection's task must stop serving.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Stop {
    /// The client has sent no request in time. It can still be told so.
    Timeout,
    /// The client takes nothing more, or the server's deadline has passed. Nothing is waited for.
    Abort,
}

/// One connection, as its task, its exchanges and the clock all see it.
pub(super) struct Connection {
    pub server: Rc<Connections>,
    pub client: Arc<Client>,
    pub socket: Socket,
    pub wire: Wire,
    /// What a handshake has given for each request.
    pub extensions: OnceCell<Extensions>,
    /// The connection's task, from its first poll on.
    pub task: OnceCell<Waker>,
    pub stop: Cell<Option<Stop>>,
    /// The requests whose handler or response body is still there.
    pub exchanges: Cell<usize>,
    /// A response has begun whose end only the close will mark, so an early close must be a reset.
    pub is_close_delimited: Cell<bool>,
    stage: Cell<Stage>,
    is_blocked: Cell<bool>,
    has_progressed: Cell<bool>,
    /// How many ticks in a row have counted against the client.
    waited: Cell<usize>,
    /// How many bytes the client must take to have every response. Later ones only answer its pings.
    due: Cell<u64>,
    /// How many bytes the client had taken at the last look.
    delivered: Cell<i64>,
    has_keepalive: Cell<bool>,
}

impl Connection {
    fn new(server: Rc<Connections>, socket: Socket, address: Option<SocketAddr>) -> Self {
        let client = Client {
            server: server.state.clone(),
            address,
            disconnected: Flag::default(),
            uploads: Uploads::default(),
            tunnels: AtomicUsize::new(0),
        };
        Connection {
            server,
            client: Arc::new(client),
            socket,
            wire: Wire::default(),
            extensions: OnceCell::new(),
            task: OnceCell::new(),
            stop: Cell::new(None),
            exchanges: Cell::new(0),
            is_close_delimited: Cell::new(false),
            stage: Cell::new(Stage::Head),
            is_blocked: Cell::new(false),
            has_progressed: Cell::new(false),
            waited: Cell::new(0),
            due: Cell::new(0),
            delivered: Cell::new(0),
            has_keepalive: Cell::new(false),
        }
    }

    pub fn limits(&self) -> &Limits {
        &self.server.state.limits
    }

    pub fn is_server_closing(&self) -> bool {
        self.server.state.closing.is_set()
    }

    pub fn has_upload(&self) -> bool {
        self.client.uploads.open.load(Relaxed) > 0
    }

    pub fn has_tunnel(&self) -> bool {
        self.client.tunnels.load(Relaxed) > 0
    }

    pub fn stage(&self) -> Stage {
        self.stage.get()
    }

    /// A new stage restarts the timeout.
    pub fn set_stage(&self, stage: Stage) {
        if self.stage.replace(stage) != stage {
            self.waited.set(0);
        }
    }

    /// A request or a response has moved on, which restarts the timeout.
    pub fn note_progress(&self) {
        self.has_progressed.set(true);
    }

    pub fn set_blocked(&self, is_blocked: bool) {
        if self.is_blocked.replace(is_blocked) && !is_blocked {
            self.note_progress();
        }
    }

    /// Sends what hyper has written. It must follow every poll of hyper.
    pub fn flush(&self, cx: &mut Context<'_>) -> io::Result<Traffic> {
        self.wire.flush(cx).inspect(|traffic| self.set_blocked(traffic.is_blocked))
    }

    /// Whether the client has taken the first `count` bytes, and the stream has capacity for more.
    /// This asks the kernel.
    pub fn has_delivered(&self, count: u64) -> bool {
        !self.is_blocked.get() && self.count_delivered() >= count as i64
    }

    /// Whether a tick has seen that the client has every response.
    pub fn is_known_delivered(&self) -> bool {
        let is_behind = self.is_blocked.get() || self.delivered.get() < self.due.get() as i64;
        !is_behind && !self.has_progressed.get()
    }

    /// Exact once the send queue is empty. Until then it is too low, and may be negative, since the
    /// queue also counts the overhead of TLS or of a Unix socket.
    fn count_delivered(&self) -> i64 {
        self.wire.total_sent() as i64 - self.socket.send_queue_size().unwrap_or(0) as i64
    }

    fn tick(&self) {
        let waited = if self.is_waiting_for_client() { self.waited.get() + 1 } else { 0 };
        self.waited.set(waited);
        let ServerState { limits, clock, closing } = &*self.server.state;
        let is_head = self.stage() == Stage::Head;
        if clock.is_over(waited, if is_head { limits.header_timeout } else { limits.idle_timeout })
        {
            self.waited.set(0);
            self.stop(if self.is_known_delivered() { Stop::Timeout } else { Stop::Abort });
        } else if closing.is_set() || self.client.disconnected.is_set() {
            // The task may be waiting for an upload or a tunnel to end, and those do not wake it.
            self.wake();
        }
    }

    /// The table at the top of this file.
    fn is_waiting_for_client(&self) -> bool {
        let is_serving = self.stage() != Stage::Lingering;
        let has_uploaded = self.client.uploads.has_progressed.swap(false, Relaxed);
        if is_serving && self.has_tunnel() {
            self.probe_for_client();
            self.note_progress();
        }
        if self.has_progressed.take() || has_uploaded {
            self.due.set(self.wire.total_sent());
            return false;
        }
        if !self.is_known_delivered() {
            let delivered = self.count_delivered();
            return self.delivered.replace(delivered) == delivered;
        }
        let has_work = match self.exchanges.get() {
            0 => self.has_upload(),
            // Under `half_close`, a client that has ended its side may well have left.
            _ => !self.client.disconnected.is_set(),
        };
        if is_serving && has_work {
            self.probe_for_client();
            return false;
        }
        true
    }

    /// While no timeout runs, only TCP's keep-alive probes can find a client that has vanished.
    fn probe_for_client(&self) {
        if !self.has_keepalive.replace(true) {
            self.socket.ensure_keepalive(self.limits().idle_timeout);
        }
    }

    fn stop(&self, reason: Stop) {
        if self.stop.get() < Some(reason) {
            self.stop.set(Some(reason));
        }
        self.wake();
    }

    /// A task that has not started yet will be polled anyway.
    fn wake(&self) {
        self.task.get().into_iter().for_each(Waker::wake_by_ref);
    }

    /// How long a closing server waits for one more request. A client that was active a moment ago may
    /// have sent one already, and could not know whether the close had lost it.
    pub fn request_grace(&self) -> Duration {
        let is_dormant = self.server.state.clock.is_over(self.waited.get(), Duration::from_secs(2));
        Duration::from_millis(if is_dormant { 1 } else { 250 })
    }
}

/// A closing server's last wait for a client that has no request under way.
#[derive(Default)]
pub(super) struct Grace(Option<Sleep>);

impl Grace {
    /// Is ready once `length` has passed, and no bytes of the client's wait to be read.
    pub fn poll(&mut self, cx: &mut Context<'_>, socket: &Socket, length: Duration) -> Poll<()> {
        loop {
            ready!(Pin::new(self.0.get_or_insert_with(|| sleep(length))).poll(cx));
            self.cancel();
            if !socket.has_unread_bytes() {
                return Poll::Ready(());
            }
        }
    }

    pub fn cancel(&mut self) {
        self.0 = None;
    }
}
