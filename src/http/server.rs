//! A server's life: accepting connections, starting a task for each, and closing.

use super::connection::{Connection, Connections, Entry, Grace};
use super::exchange::{Handler, poll_caught};
use super::linger::{self, Ending};
use super::shared::Limits;
use super::wire::{Socket, Transport};
use super::{http1, http2};
use crate::events::AbortController;
use crate::net::{TcpListener, TcpStream};
use crate::time::{sleep, timeout};
use crate::{Promise, Reason, spawn};
use hyper::http::Extensions;
use std::cell::RefCell;
use std::future::poll_fn;
use std::net::SocketAddr;
use std::pin::Pin;
use std::rc::{Rc, Weak};
use std::task::{Context, Poll};
use std::time::Duration;
use std::{fmt, io};

/// So that an error which repeats cannot make the loop spin.
const PAUSE_AFTER_ACCEPT_ERROR: Duration = Duration::from_millis(100);

/// The most that `close` takes from the backlog, which a flood could refill for ever.
const MAX_BACKLOG: usize = 65_536;

/// How long a closing server lets a handshake go on, which takes a few round trips.
const HANDSHAKE_GRACE: Duration = Duration::from_secs(1);

/// A running server for HTTP/1.1 and HTTP/2. It keeps the loop alive until it has closed or is
/// unreferenced; dropping the handle does neither.
///
/// Each request goes to the handler. If that panics or returns an error, the client gets a 500, or
/// the status of a [`BodyError`](super::BodyError), and the server goes on.
#[derive(Clone)]
pub struct Server {
    /// `None` on a Unix socket.
    address: Option<SocketAddr>,
    /// Owned by the server's task, so that it goes with the runtime.
    port: Weak<RefCell<Port>>,
    /// Weak too, so that an error listener may hold its server.
    connections: Weak<Connections>,
    closing: AbortController,
    closed: Promise<()>,
}

/// Where new connections come from.
enum Port {
    Open(Listener),
    /// What was in the backlog at the close, until the server's task has started it.
    Closed(Vec<Accepted>),
}

type Accepted = io::Result<(Socket, Option<SocketAddr>)>;

pub(super) type Handshake =
    Rc<dyn Fn(TcpStream) -> Pin<Box<dyn Future<Output = io::Result<Opened>>>>>;

/// What a handshake gives.
pub(super) struct Opened {
    pub stream: Box<dyn Transport>,
    pub extensions: Extensions,
}

impl Server {
    #[track_caller]
    pub(super) fn start(
        listener: Listener,
        limits: Limits,
        handshake: Option<Handshake>,
        handler: impl Handler,
    ) -> io::Result<Self> {
        let address = listener.local_addr()?;
        let port = Rc::new(RefCell::new(Port::Open(listener)));
        let (connections, closing) = (Connections::new(limits), AbortController::new());
        let (stop, (closed, resolver)) = (closing.signal(), Promise::with_resolvers());
        let server = Server {
            address,
            port: Rc::downgrade(&port),
            connections: Rc::downgrade(&connections),
            closing,
            closed,
        };
        let handler = Rc::new(handler);
        // The closure hides the caller's line, so that tools do not take this for the program's task.
        let spawn_here = |task| spawn(task);
        let task = spawn_here(async move {
            let start = |accepted: Accepted| match accepted {
                Ok((socket, peer)) => {
                    if let Some(entry) = connections.admit(socket, peer) {
                        spawn(serve(entry, handshake.clone(), handler.clone())).set_ref(false);
                    }
                }
                Err(error) => connections.report(&Reason::from(error).context("accept")),
            };
            let _ = stop.guard(accept_for_ever(&port, &start)).await;
            if let Port::Closed(backlog) = port.replace(Port::Closed(Vec::new())) {
                backlog.into_iter().for_each(start);
            }
            drop((handshake, handler));
            if timeout(limits.close_timeout, connections.emptied()).await.is_err() {
                connections.abort_all();
                connections.emptied().await;
            }
            resolver.resolve(());
        });
        // It is the sockets that say whether the loop stays alive, and not the tasks that serve them.
        task.set_ref(false);
        Ok(server)
    }

    /// The address that it listens on, with the real port if it was given port 0.
    ///
    /// # Errors
    /// Only if it listens on a Unix socket.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        let is_unix = || io::Error::new(io::ErrorKind::Unsupported, "it listens on a Unix socket");
        self.address.ok_or_else(is_unix)
    }

    /// How many connections are open, upgraded ones included.
    pub fn connections(&self) -> usize {
        self.connections.upgrade().map_or(0, |connections| connections.count())
    }

    /// Adds a listener for the errors and panics of handlers and of response bodies, for failed
    /// handshakes, and for failures to accept. Without one, all but the handshakes are written to
    /// standard error.
    ///
    /// The message begins with the request and its peer, as in `GET /notes from 10.0.0.7:51234: …`.
    /// [`Reason::downcast_ref`] finds the original error.
    pub fn on_error(&self, listener: impl FnMut(&Reason) + 'static) {
        if let Some(connections) = self.connections.upgrade() {
            // Only the server's tasks report, so a listener is never called from inside itself.
            let listener = RefCell::new(listener);
            connections.errors.on(move |error| listener.borrow_mut()(error));
        }
    }

    /// Sets whether it keeps the loop alive. Open connections do so in any case.
    pub fn set_ref(&self, referenced: bool) {
        if let Some(port) = self.port.upgrade()
            && let Port::Open(listener) = &*port.borrow()
        {
            listener.set_ref(referenced);
        }
    }

    /// Whether it keeps the loop alive, apart from its connections. One that is closed does not.
    pub fn has_ref(&self) -> bool {
        let port = self.port.upgrade();
        port.is_some_and(|port| matches!(&*port.borrow(), Port::Open(open) if open.has_ref()))
    }

    /// Closes gracefully. It stops listening now, and answers the requests that have reached this
    /// machine, even those that still wait in the backlog. Over HTTP/1 each answer says
    /// `Connection: close`, so its client knows to repeat any request that it had pipelined behind. A
    /// connection closes when its client has all that was sent. Whatever is still open after
    /// [`close_timeout`](super::Builder::close_timeout) is cut.
    ///
    /// An idle connection closes at once or, if it was in use a moment ago, after 250 ms without a
    /// request. Handlers hear of the close through [`closing`](super::closing).
    pub fn close(&self) {
        if let Some(port) = self.port.upgrade() {
            port.borrow_mut().close();
        }
        if let Some(connections) = self.connections.upgrade() {
            connections.close();
        }
        self.closing.abort();
    }

    /// Fulfils when [`close`](Server::close) has been called and the last connection has ended.
    /// Await it, or give it a callback with `then`.
    ///
    /// ```
    /// use phaseloop::http::{Response, Server};
    ///
    /// phaseloop::block_on(async {
    ///     let server = Server::listen("127.0.0.1:0", async |_| Ok(Response::default()))?;
    ///     server.close();
    ///     server.closed().await?;
    ///     std::io::Result::Ok(())
    /// })??;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn closed(&self) -> Promise<()> {
        self.closed.clone()
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server")
            .field("address", &self.address)
            .field("connections", &self.connections())
            .finish_non_exhaustive()
    }
}

impl Port {
    /// Closing a listener resets the connections in its backlog, so they are accepted first.
    fn close(&mut self) {
        let Port::Open(listener) = self else { return };
        let mut backlog = Vec::new();
        while backlog.len() < MAX_BACKLOG && backlog.last().is_none_or(Result::is_ok) {
            match listener.try_accept() {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => break,
                accepted => backlog.push(accepted),
            }
        }
        *self = Port::Closed(backlog);
    }
}

async fn accept_for_ever(port: &RefCell<Port>, start: impl Fn(Accepted)) {
    let mut had_failed = false;
    loop {
        let accepted = poll_fn(|cx| match &*port.borrow() {
            Port::Open(listener) => listener.poll_accept(cx),
            Port::Closed(_) => Poll::Pending,
        })
        .await;
        // A failure that lasts, such as a lack of descriptors, is reported once.
        let has_failed = accepted.is_err();
        if !(has_failed && had_failed) {
            start(accepted);
        }
        had_failed = has_failed;
        if has_failed {
            sleep(PAUSE_AFTER_ACCEPT_ERROR).await;
        }
    }
}

/// One connection's task: the handshake, the choice of protocol, the requests, and the close.
async fn serve(entry: Entry, handshake: Option<Handshake>, handler: Rc<impl Handler>) {
    let connection = &entry.connection;
    let task = poll_fn(|cx| Poll::Ready(cx.waker().clone())).await;
    connection.task.get_or_init(|| task);
    let Some(stream) = open(connection, handshake).await else { return };
    connection.wire.open(stream);

    let is_http2 = |cx: &mut Context<'_>| connection.wire.poll_starts_with(cx, http2::PREFACE);
    let ending = match await_client(connection, Connection::request_grace, is_http2).await {
        Some(Some(false)) => http1::serve(connection, &*handler).await,
        // Boxed, so that the task of an HTTP/1 connection is not as large.
        Some(Some(true)) => Box::pin(http2::serve(connection, &handler)).await,
        Some(None) => Ending::Agreed,
        None => Ending::Idle,
    };
    connection.client.disconnected.set();
    linger::close(connection, ending).await;
}

/// Makes the stream that will carry HTTP.
async fn open(connection: &Connection, handshake: Option<Handshake>) -> Option<Box<dyn Transport>> {
    let Connection { server, client, socket, .. } = connection;
    if let Some(tcp) = socket.as_tcp() {
        // Writes are gathered already, so Nagle's algorithm could only delay them. If this fails, the
        // connection is broken, and the first read will say so.
        let _ = tcp.set_nodelay(true);
    }
    let Some((handshake, tcp)) = handshake.zip(socket.as_tcp()) else {
        return Some(socket.to_transport());
    };
    let mut handshaking = handshake(tcp.clone());
    let poll = |cx: &mut Context<'_>| {
        poll_caught("the handshake", || handshaking.as_mut().poll(cx).map_err(Reason::from))
    };
    let failure = match await_client(connection, |_| HANDSHAKE_GRACE, poll).await {
        Some(Ok(Opened { stream, extensions })) => {
            connection.extensions.get_or_init(|| extensions);
            return Some(stream);
        }
        Some(Err(failure)) => failure,
        None if connection.is_server_closing() => return None,
        None => io::Error::new(io::ErrorKind::TimedOut, "the header timeout has passed").into(),
    };
    // Anyone can fail a handshake at will, so this is for listeners only, and not for standard error.
    server.emit(&failure.context(format_args!("handshake with {client}")));
    None
}

/// Waits for a client that has sent no request yet. It gives up with `None` at the header timeout, or
/// when the server is closing and the client has let its grace pass.
async fn await_client<R>(
    connection: &Connection,
    grace_of: fn(&Connection) -> Duration,
    mut poll: impl FnMut(&mut Context<'_>) -> Poll<R>,
) -> Option<R> {
    let mut grace = Grace::default();
    poll_fn(|cx| match poll(cx) {
        Poll::Ready(input) => Poll::Ready(Some(input)),
        _ if connection.stop.get().is_some() => Poll::Ready(None),
        _ if connection.is_server_closing() => {
            grace.poll(cx, &connection.socket, grace_of(connection)).map(|()| None)
        }
        _ => Poll::Pending,
    })
    .await
}

pub(super) enum Listener {
    Tcp(TcpListener),
    #[cfg(unix)]
    Unix(crate::net::UnixListener),
}

impl Listener {
    /// `None` for a Unix socket.
    fn local_addr(&self) -> io::Result<Option<SocketAddr>> {
        match self {
            Listener::Tcp(tcp) => tcp.local_addr().map(Some),
            #[cfg(unix)]
            Listener::Unix(_) => Ok(None),
        }
    }

    fn poll_accept(&self, cx: &mut Context<'_>) -> Poll<Accepted> {
        match self {
            Listener::Tcp(tcp) => {
                tcp.poll_accept_once(cx).map_ok(|(stream, peer)| (Socket::Tcp(stream), Some(peer)))
            }
            #[cfg(unix)]
            Listener::Unix(unix) => unix.poll_accept_once(cx).map_ok(|it| (Socket::Unix(it), None)),
        }
    }

    fn try_accept(&self) -> Accepted {
        match self {
            Listener::Tcp(tcp) => tcp.try_accept().map(|(it, peer)| (Socket::Tcp(it), Some(peer))),
            #[cfg(unix)]
            Listener::Unix(unix) => unix.try_accept().map(|stream| (Socket::Unix(stream), None)),
        }
    }

    fn set_ref(&self, referenced: bool) {
        match self {
            Listener::Tcp(tcp) => tcp.set_ref(referenced),
            #[cfg(unix)]
            Listener::Unix(unix) => unix.set_ref(referenced),
        }
    }

    fn has_ref(&self) -> bool {
        match self {
            Listener::Tcp(tcp) => tcp.has_ref(),
            #[cfg(unix)]
            Listener::Unix(unix) => unix.has_ref(),
        }
    }
}
