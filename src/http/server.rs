//! A server's life: accepting connections, and then closing them.

use super::limits::Limits;
use super::roster::Roster;
use super::wire::Transport;
use super::{Handler, connection};
use crate::events::AbortController;
use crate::net::{TcpListener, TcpStream};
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

/// A running server for HTTP/1.1 and HTTP/2. It keeps the loop alive until it has closed or is
/// unreferenced; dropping the handle does neither.
///
/// Each request goes to the handler. If that panics or returns an error, the client gets a 500, or
/// the status of a [`BodyError`](super::BodyError), and the server goes on.
#[derive(Clone)]
pub struct Server {
    address: SocketAddr,
    /// Owned by the server's task, so that it goes with the runtime.
    listener: Weak<RefCell<Option<TcpListener>>>,
    /// Weak too, so that an error listener may hold its server.
    roster: Weak<Roster>,
    closing: AbortController,
    closed: Promise<()>,
}

impl Server {
    #[track_caller]
    pub(super) fn start<T: Transport>(
        listener: TcpListener,
        limits: Limits,
        handshake: impl AsyncFn(TcpStream) -> io::Result<T> + 'static,
        handler: impl Handler,
    ) -> io::Result<Self> {
        let address = listener.local_addr()?;
        let listener = Rc::new(RefCell::new(Some(listener)));
        let (roster, closing) = (Roster::new(limits), AbortController::new());
        let (stop, (closed, resolver)) = (closing.signal(), Promise::with_resolvers());
        let server = Server {
            address,
            listener: Rc::downgrade(&listener),
            roster: Rc::downgrade(&roster),
            closing,
            closed,
        };
        spawn(async move {
            let _ = stop.guard(accept(&listener, &roster, handshake, handler)).await;
            if timeout(limits.close_timeout, roster.emptied()).await.is_err() {
                roster.cut_all();
                roster.emptied().await;
            }
            resolver.resolve(());
        });
        Ok(server)
    }

    /// The address that it listens on, with the real port if it was given port 0.
    /// It has the shape of every listener's `local_addr`, and never fails.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        Ok(self.address)
    }

    /// How many connections are open, upgraded ones included.
    pub fn connections(&self) -> usize {
        self.roster.upgrade().map_or(0, |roster| roster.count())
    }

    /// Adds a listener for the errors and panics of handlers and of response bodies, and for
    /// failures to accept. Without one, they are written to standard error.
    pub fn on_error(&self, listener: impl FnMut(&Reason) + 'static) {
        if let Some(roster) = self.roster.upgrade() {
            // Only the server's tasks report, so a listener is never called from inside itself.
            let listener = RefCell::new(listener);
            roster.errors.on(move |error| listener.borrow_mut()(error));
        }
    }

    /// Sets whether it keeps the loop alive. Open connections do so in any case.
    pub fn set_ref(&self, referenced: bool) {
        if let Some(listener) = self.listener.upgrade() {
            listener.borrow().iter().for_each(|open| open.set_ref(referenced));
        }
    }

    /// Closes gracefully. It stops listening and closes the idle connections now, and lets the
    /// requests under way finish. Whatever is still open after
    /// [`close_timeout`](super::Builder::close_timeout) is cut.
    pub fn close(&self) {
        drop(self.listener.upgrade().map(|listener| listener.take()));
        if let Some(roster) = self.roster.upgrade() {
            roster.close();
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

async fn accept<T: Transport>(
    listener: &RefCell<Option<TcpListener>>,
    roster: &Rc<Roster>,
    handshake: impl AsyncFn(TcpStream) -> io::Result<T> + 'static,
    handler: impl Handler,
) {
    let (handshake, handler) = (Rc::new(handshake), Rc::new(handler));
    loop {
        let next = poll_fn(|cx| {
            listener.borrow().as_ref().map_or(Poll::Pending, |open| open.poll_accept(cx))
        });
        match next.await {
            Ok((stream, peer)) => {
                let Some(seat) = roster.admit() else { continue };
                let handshake = handshake.clone();
                let handshake = async move {
                    // Writes are gathered already, so Nagle's algorithm could only delay them.
                    stream.set_nodelay(true)?;
                    handshake(stream).await
                };
                spawn(connection::serve(seat, peer, Box::pin(handshake), handler.clone()));
            }
            Err(error) => {
                roster.report(&error.into());
                sleep(PAUSE_AFTER_ACCEPT_ERROR).await;
            }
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
