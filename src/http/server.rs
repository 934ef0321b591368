//! A server's life: accepting connections, and then closing them.

use super::connections::Connections;
use super::limits::Limits;
use super::message::Handler;
use super::serve::{Handshake, serve};
use super::socket::{Backlogged, Listener, Socket};
use crate::events::AbortController;
use crate::time::{sleep, timeout};
use crate::{Promise, Reason, spawn};
use std::cell::RefCell;
use std::future::poll_fn;
use std::net::SocketAddr;
use std::rc::{Rc, Weak};
use std::task::Poll;
use std::time::Duration;
use std::{fmt, io};

/// So that an error which repeats cannot make the loop spin.
const PAUSE_AFTER_ACCEPT_ERROR: Duration = Duration::from_millis(100);

/// The most that `close` takes from the backlog, which a flood could refill for ever.
const MAX_BACKLOG: usize = 65_536;

/// After this many failures in a row, `close` takes the fault for ours, such as a lack of descriptors.
const MAX_ACCEPT_ERRORS: usize = 64;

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
    Closed(Vec<io::Result<Backlogged>>),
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
        let (handshake, handler) = (handshake.map(Rc::new), Rc::new(handler));
        let task = spawn(async move {
            let start = |accepted: io::Result<(Socket, SocketAddr)>| match accepted {
                Ok((socket, peer)) => {
                    if let Some(entry) = connections.admit(socket) {
                        spawn(serve(entry, peer, handshake.clone(), handler.clone()))
                            .set_ref(false);
                    }
                }
                Err(error) => connections.report(&Reason::from(error).context("accept")),
            };
            let _ = stop.guard(accept_for_ever(&port, &start)).await;
            if let Port::Closed(backlog) = port.replace(Port::Closed(Vec::new())) {
                backlog
                    .into_iter()
                    .for_each(|waiting| start(waiting.and_then(Backlogged::join_loop)));
            }
            drop((handshake, handler));
            if timeout(limits.close_timeout, connections.emptied()).await.is_err() {
                connections.cut_all();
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
    /// machine, even those that still wait in the backlog. Each connection closes when its client has
    /// all that was sent. Whatever is still open after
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

impl Port {
    /// Closing a listener resets the connections in its backlog, so they are accepted first.
    fn close(&mut self) {
        let Port::Open(listener) = self else { return };
        let (mut backlog, mut errors_in_a_row) = (Vec::new(), 0);
        for _ in 0..MAX_BACKLOG {
            match listener.accept_now() {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => break,
                // One client may have given up, and the next not.
                Err(_) if errors_in_a_row < MAX_ACCEPT_ERRORS => errors_in_a_row += 1,
                Err(error) => {
                    backlog.push(Err(error));
                    break;
                }
                waiting => {
                    backlog.push(waiting);
                    errors_in_a_row = 0;
                }
            }
        }
        *self = Port::Closed(backlog);
    }
}

async fn accept_for_ever(port: &RefCell<Port>, start: impl Fn(io::Result<(Socket, SocketAddr)>)) {
    loop {
        let accepted = poll_fn(|cx| match &*port.borrow() {
            Port::Open(listener) => listener.poll_accept(cx),
            Port::Closed(_) => Poll::Pending,
        })
        .await;
        let has_failed = accepted.is_err();
        start(accepted);
        if has_failed {
            sleep(PAUSE_AFTER_ACCEPT_ERROR).await;
        }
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
