//! A server's settings, and the ways to start one.

use super::adapters::Io;
use super::exchange::Handler;
use super::request::Request;
use super::response::Response;
use super::server::{Handshake, Listener, Opened, Server};
use super::shared::Limits;
use crate::Reason;
use crate::io::{AsyncRead, AsyncWrite};
use crate::net::{TcpListener, TcpStream};
use hyper::http::Extensions;
use std::io;
use std::net::ToSocketAddrs;
use std::rc::Rc;
use std::time::Duration;

impl Server {
    /// Serves `handler` on `address`, with the default limits of [`Builder`].
    ///
    /// # Errors
    /// If the address is bad or in use.
    ///
    /// # Panics
    /// If no loop is running on this thread.
    #[track_caller]
    pub fn listen(
        address: impl ToSocketAddrs,
        handler: impl AsyncFn(Request) -> Result<Response, Reason> + 'static,
    ) -> io::Result<Server> {
        Self::builder().serve(TcpListener::bind(address)?, handler)
    }

    /// The default settings, to change and then serve with.
    pub fn builder() -> Builder {
        Builder::default()
    }
}

/// Sets up a [`Server`].
///
/// The header and idle timeouts are never early, and may be about a sixth late.
/// `Duration::MAX` turns a timeout off.
///
/// ```no_run
/// use phaseloop::http::{Response, Server};
/// use phaseloop::net::TcpListener;
/// use std::time::Duration;
///
/// phaseloop::try_run(|| {
///     Server::builder()
///         .max_connections(10_000)
///         .idle_timeout(Duration::from_secs(5))
///         .serve(TcpListener::bind("127.0.0.1:3000")?, async |_| Ok(Response::default()))?;
///     Ok(())
/// })?;
/// # Ok::<(), phaseloop::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "a builder does nothing until `serve` is called"]
pub struct Builder {
    limits: Limits,
}

impl Default for Builder {
    fn default() -> Self {
        let limits = Limits {
            max_header_size: 32 << 10,
            max_body_size: 2 << 20,
            max_connections: usize::MAX,
            header_timeout: Duration::from_secs(30),
            idle_timeout: Duration::from_secs(75),
            close_timeout: Duration::from_secs(25),
            half_close: false,
        };
        Builder { limits }
    }
}

impl Builder {
    /// The most bytes in a request's head: 32 KiB by default. A larger one is answered with 431,
    /// as is one of HTTP/1 with over 100 headers.
    pub fn max_header_size(mut self, bytes: usize) -> Self {
        self.limits.max_header_size = bytes;
        self
    }

    /// The most that [`Incoming::bytes`](super::Incoming::bytes) and `text` collect: 2 MiB by
    /// default. A body that is streamed has no limit.
    ///
    /// axum collects bodies by itself, so this does not apply behind [`tower`](super::tower). There the
    /// limit is axum's `DefaultBodyLimit`, which is also 2 MiB by default.
    pub fn max_body_size(mut self, bytes: usize) -> Self {
        self.limits.max_body_size = bytes;
        self
    }

    /// The most connections at a time: no limit by default. Further ones are closed at once.
    pub fn max_connections(mut self, count: usize) -> Self {
        self.limits.max_connections = count;
        self
    }

    /// How long a request's head may take: 30 seconds by default. It counts from the accept, so it
    /// covers a handshake too, and for later requests of HTTP/1 from their first byte.
    pub fn header_timeout(mut self, timeout: Duration) -> Self {
        self.limits.header_timeout = timeout;
        self
    }

    /// How long a client may send no next request, send no more of a body, or take no more of a
    /// response: 75 seconds by default, which outlasts the 60 of common load balancers.
    ///
    /// Time spent waiting for a handler or a response's stream does not count, and HTTP/2's pings are
    /// no progress. Over HTTP/2, a request's body may be quiet for any time once its response has begun.
    pub fn idle_timeout(mut self, timeout: Duration) -> Self {
        self.limits.idle_timeout = timeout;
        self
    }

    /// How long [`Server::close`] waits for the requests under way: 25 seconds by default, which
    /// is within the 30 that Kubernetes allows.
    pub fn close_timeout(mut self, timeout: Duration) -> Self {
        self.limits.close_timeout = timeout;
        self
    }

    /// Whether an HTTP/1 client that ends its side of the connection is still answered: no by default.
    ///
    /// Such a client looks just like one that has left, so by default its handler and response stream
    /// are dropped at once. With `true` they get one [`idle_timeout`](Builder::idle_timeout) for each
    /// step, and [`disconnected`](super::disconnected) lets a handler give up sooner.
    pub fn half_close(mut self, allowed: bool) -> Self {
        self.limits.half_close = allowed;
        self
    }

    /// Serves `handler` on `listener`.
    ///
    /// # Errors
    /// If the listener cannot tell its address.
    ///
    /// # Panics
    /// If no loop is running on this thread.
    #[track_caller]
    pub fn serve(
        self,
        listener: TcpListener,
        handler: impl AsyncFn(Request) -> Result<Response, Reason> + 'static,
    ) -> io::Result<Server> {
        Server::start(Listener::Tcp(listener), self.limits, None, handler)
    }

    /// Like [`serve`](Builder::serve), on a Unix socket, as behind a proxy on the same machine.
    ///
    /// ```no_run
    /// use phaseloop::http::{Response, Server};
    /// use phaseloop::net::UnixListener;
    ///
    /// # phaseloop::try_run(|| {
    /// let listener = UnixListener::bind("/run/app.sock")?;
    /// Server::builder().serve_unix(listener, async |_| Ok(Response::new("Hello!".into())))?;
    /// # Ok(()) }).unwrap();
    /// ```
    #[cfg(unix)]
    #[track_caller]
    pub fn serve_unix(
        self,
        listener: crate::net::UnixListener,
        handler: impl AsyncFn(Request) -> Result<Response, Reason> + 'static,
    ) -> io::Result<Server> {
        Server::start(Listener::Unix(listener), self.limits, None, handler)
    }

    /// Like [`serve`](Builder::serve), over the stream that `handshake` makes of each connection,
    /// such as TLS. A handshake runs in its connection's task, so a slow one holds up no other. If
    /// it fails, that connection is closed, and [`Server::on_error`] hears why.
    #[track_caller]
    pub fn serve_with<S: AsyncRead + AsyncWrite + Unpin + Send + 'static>(
        self,
        listener: TcpListener,
        handshake: impl AsyncFn(TcpStream) -> io::Result<S> + 'static,
        handler: impl AsyncFn(Request) -> Result<Response, Reason> + 'static,
    ) -> io::Result<Server> {
        let open = async move |stream| Ok((handshake(stream).await?, Extensions::new()));
        self.serve_opened(listener, open, handler)
    }

    /// Like [`serve_with`](Builder::serve_with), for a handshake that also gives a value, such as the
    /// client's certificate. Each request of that connection has a clone of it as an extension, which
    /// axum's `Extension` extracts.
    ///
    /// ```no_run
    /// use phaseloop::http::{Response, Server};
    /// use phaseloop::net::{TcpListener, TcpStream};
    ///
    /// #[derive(Clone)]
    /// struct LocalPort(u16);
    ///
    /// # phaseloop::try_run(|| {
    /// let handshake = async |stream: TcpStream| {
    ///     let port = LocalPort(stream.local_addr()?.port());
    ///     Ok((stream, port))
    /// };
    /// let listener = TcpListener::bind("127.0.0.1:3000")?;
    /// Server::builder().serve_with_extension(listener, handshake, async |request| {
    ///     let port = request.extensions().get::<LocalPort>().map(|port| port.0);
    ///     Ok(Response::new(format!("{port:?}").into()))
    /// })?;
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn serve_with_extension<S, T>(
        self,
        listener: TcpListener,
        handshake: impl AsyncFn(TcpStream) -> io::Result<(S, T)> + 'static,
        handler: impl AsyncFn(Request) -> Result<Response, Reason> + 'static,
    ) -> io::Result<Server>
    where
        S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
        T: Clone + Send + Sync + 'static,
    {
        let open = async move |stream| {
            let (stream, value) = handshake(stream).await?;
            let mut extensions = Extensions::new();
            extensions.insert(value);
            Ok((stream, extensions))
        };
        self.serve_opened(listener, open, handler)
    }

    #[track_caller]
    fn serve_opened<S: AsyncRead + AsyncWrite + Unpin + Send + 'static>(
        self,
        listener: TcpListener,
        open: impl AsyncFn(TcpStream) -> io::Result<(S, Extensions)> + 'static,
        handler: impl Handler,
    ) -> io::Result<Server> {
        let open = Rc::new(open);
        let handshake: Handshake = Rc::new(move |stream| {
            let open = open.clone();
            Box::pin(async move {
                let (stream, extensions) = open(stream).await?;
                Ok(Opened { stream: Box::new(Io::new(stream)), extensions })
            })
        });
        Server::start(Listener::Tcp(listener), self.limits, Some(handshake), handler)
    }
}
