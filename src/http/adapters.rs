//! Glue for other crates: the I/O, timers and tasks that hyper asks of a runtime, and tower's services.

use super::request::{Request, origin_of, peer_addr};
use super::response::{Body, Response};
use super::shared::Tunnel;
use crate::context::Snapshot;
use crate::io::{AsyncRead, AsyncWrite};
use crate::{Reason, net, time};
use hyper::rt::{self, ReadBuf, ReadBufCursor};
use hyper::upgrade::Upgraded;
use std::any::Any;
use std::cell::Cell;
use std::error::Error;
use std::fmt;
use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::net::SocketAddr;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};
use tower_service::Service;

/// The most that one TLS record holds.
const SPARE_SIZE: usize = 16 * 1024;

thread_local! {
    /// An `AsyncRead` needs an initialised buffer. Copying what it reads into this one is cheaper than
    /// zeroing hyper's before each read.
    static SPARE: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

/// Gives a futures-io stream hyper's I/O traits, and a stream of hyper's the futures-io traits.
pub struct Io<T> {
    stream: T,
    /// Set by [`upgrade`].
    _tunnel: Option<Tunnel>,
}

impl<T> Io<T> {
    /// Wraps `stream`.
    pub fn new(stream: T) -> Self {
        Io { stream, _tunnel: None }
    }

    /// The wrapped stream.
    pub fn get_ref(&self) -> &T {
        &self.stream
    }

    /// Gives the stream back.
    pub fn into_inner(self) -> T {
        self.stream
    }
}

impl<T: fmt::Debug> fmt::Debug for Io<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Io").field(&self.stream).finish()
    }
}

impl<T: AsyncRead + Unpin + 'static> rt::Read for Io<T> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        cursor: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        fill(cursor, |buf| {
            // Our own sockets can fill a buffer that has not been zeroed.
            let stream: &mut dyn Any = &mut self.stream;
            if let Some(socket) = stream.downcast_mut::<net::TcpStream>() {
                return tokio::io::AsyncRead::poll_read(Pin::new(socket), cx, buf);
            }
            #[cfg(unix)]
            if let Some(socket) = stream.downcast_mut::<net::UnixStream>() {
                return tokio::io::AsyncRead::poll_read(Pin::new(socket), cx, buf);
            }
            let mut spare = SPARE.take();
            spare.resize(SPARE_SIZE, 0);
            let offered = &mut spare[..buf.remaining().min(SPARE_SIZE)];
            let polled = Pin::new(&mut self.stream).poll_read(cx, offered);
            let polled = polled.map_ok(|count| buf.put_slice(&spare[..count]));
            SPARE.set(spare);
            polled
        })
    }
}

/// Lends the rest of hyper's buffer to `read`, without zeroing it, and keeps what that fills.
#[allow(unsafe_code)]
fn fill<R>(
    mut cursor: ReadBufCursor<'_>,
    read: impl FnOnce(&mut tokio::io::ReadBuf<'_>) -> R,
) -> R {
    // SAFETY: `ReadBuf`'s safe methods never write uninitialised bytes.
    let unfilled = unsafe { cursor.as_mut() };
    let start = unfilled.as_ptr().cast::<u8>();
    let mut buf = tokio::io::ReadBuf::uninit(unfilled);
    let result = read(&mut buf);
    assert_eq!(buf.filled().as_ptr(), start, "a reader has swapped its buffer");
    let count = buf.filled().len();
    // SAFETY: `buf` still starts at the cursor, and its filled bytes are initialised.
    unsafe { cursor.advance(count) };
    result
}

impl<T: AsyncWrite + Unpin> rt::Write for Io<T> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, buf)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(cx, bufs)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_close(cx)
    }
}

impl<T: rt::Read + Unpin> AsyncRead for Io<T> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        let mut buf = ReadBuf::new(buf);
        Pin::new(&mut self.stream).poll_read(cx, buf.unfilled()).map_ok(|()| buf.filled().len())
    }
}

impl<T: rt::Write + Unpin> AsyncWrite for Io<T> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        rt::Write::poll_write(Pin::new(&mut self.stream), cx, buf)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        rt::Write::poll_flush(Pin::new(&mut self.stream), cx)
    }

    fn poll_close(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}

/// Takes over the connection of `request` for another protocol, such as WebSocket.
///
/// The future is ready once the handler has answered `101 Switching Protocols`, so await it in a
/// task of its own. A `CONNECT` that is answered with 200 is taken over too, in either version of HTTP.
/// That is how a WebSocket begins over HTTP/2.
///
/// The server's timeouts end there. The connection still counts towards
/// [`max_connections`](super::Builder::max_connections), and is cut at the deadline of
/// [`Server::close`](super::Server::close).
///
/// ```no_run
/// use futures_lite::AsyncWriteExt;
/// use phaseloop::http::{self, Body, Response, Server, StatusCode, header};
///
/// # phaseloop::try_run(|| {
/// Server::listen("127.0.0.1:3000", async |mut request| {
///     let upgrade = http::upgrade(&mut request);
///     phaseloop::spawn(async { upgrade.await?.write_all(b"no longer HTTP").await });
///
///     let mut response = Response::new(Body::empty());
///     *response.status_mut() = StatusCode::SWITCHING_PROTOCOLS;
///     response.headers_mut().insert(header::CONNECTION, "upgrade".parse()?);
///     response.headers_mut().insert(header::UPGRADE, "greeting".parse()?);
///     Ok(response)
/// })?;
/// # Ok(()) }).unwrap();
/// ```
///
/// # Errors
/// If the request asked for no upgrade, the handler answered otherwise, or the client has gone.
pub fn upgrade<B: 'static>(
    request: &mut Request<B>,
) -> impl Future<Output = io::Result<Io<Upgraded>>> + Send + use<B> {
    let client = origin_of(request).map(|origin| origin.client);
    let upgrade = hyper::upgrade::on(request);
    async {
        let stream = upgrade.await.map_err(io::Error::other)?;
        Ok(Io { stream, _tunnel: client.map(Tunnel::new) })
    }
}

/// hyper's timers, on the current loop's clock.
#[derive(Clone, Copy, Debug, Default)]
pub struct Timer;

impl rt::Sleep for time::Sleep {}

impl rt::Timer for Timer {
    fn sleep(&self, duration: Duration) -> Pin<Box<dyn rt::Sleep>> {
        Box::pin(time::sleep(duration))
    }

    fn sleep_until(&self, deadline: Instant) -> Pin<Box<dyn rt::Sleep>> {
        Box::pin(time::sleep_until(deadline))
    }

    fn now(&self) -> Instant {
        time::now()
    }
}

/// Runs hyper's futures as tasks of the current loop. They need not be `Send`.
///
/// They run in an empty [context](crate::context), since a client's pooled connection outlives the
/// request that opened it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Executor;

impl<F: Future + 'static> rt::Executor<F> for Executor {
    fn execute(&self, future: F) {
        Snapshot::default().run(|| crate::spawn(future));
    }
}

/// Makes a handler of a tower service, such as an axum `Router`:
/// `Server::listen(address, http::tower(router))`.
///
/// Each request waits until a clone of `service` is ready, and has the client's `SocketAddr`, if there
/// is one, as an extension.
///
/// It also takes a service that makes services from the client's address, such as axum's
/// `router.into_make_service_with_connect_info::<SocketAddr>()`. That is called for each request. It
/// cannot serve a Unix socket, whose clients have no address.
///
/// What needs tokio's runtime, such as `axum::extract::ws`, the keep-alive of axum's `Sse`, or
/// tower-http's `ServeDir`, works on a loop that was built with `Builder::tokio`.
pub fn tower<S: TowerService<Kind>, Kind>(
    service: S,
) -> impl AsyncFn(Request) -> Result<Response, Reason> {
    service.into_handler()
}

/// What [`tower`] takes: a `Service<Request>`, or a `Service<SocketAddr>` that makes one. The compiler
/// infers `Kind`, which only keeps those two apart.
pub trait TowerService<Kind> {
    #[doc(hidden)]
    fn into_handler(self) -> impl AsyncFn(Request) -> Result<Response, Reason>;
}

type BoxError = Box<dyn Error + Send + Sync>;

impl<S, B> TowerService<Response<B>> for S
where
    S: Service<Request, Response = Response<B>, Error: Into<BoxError>> + Clone,
    B: hyper::body::Body<Error: Into<BoxError>> + 'static,
{
    fn into_handler(self) -> impl AsyncFn(Request) -> Result<Response, Reason> {
        move |mut request: Request| {
            // The service will replace the body, and may pass the request on to any task.
            let origin = request.body().origin.clone();
            if let Some(peer) = origin.client.address {
                request.extensions_mut().insert(peer);
            }
            request.extensions_mut().insert(origin);
            Call::Waiting { service: self.clone(), request: Some(request) }
        }
    }
}

pin_project_lite::pin_project! {
    /// One call of a service. An `async` block would hold the request beside the service's future, and
    /// every byte of a handler's future is copied several times.
    #[project = CallState]
    enum Call<S: Service<Request>> {
        Waiting { service: S, request: Option<Request> },
        Called { #[pin] future: S::Future },
    }
}

impl<S, B> Future for Call<S>
where
    S: Service<Request, Response = Response<B>, Error: Into<BoxError>>,
    B: hyper::body::Body<Error: Into<BoxError>> + 'static,
{
    type Output = Result<Response, Reason>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        if let CallState::Waiting { service, request } = self.as_mut().project() {
            ready!(service.poll_ready(cx)).map_err(to_reason)?;
            let future = service.call(request.take().expect("the service is called once"));
            self.set(Call::Called { future });
        }
        let CallState::Called { future } = self.project() else { unreachable!() };
        future.poll(cx).map_ok(|response| response.map(Body::new)).map_err(to_reason)
    }
}

impl<M, B> TowerService<(SocketAddr, B)> for M
where
    M: Service<SocketAddr, Response: TowerService<Response<B>>, Error: Into<BoxError>> + Clone,
{
    fn into_handler(self) -> impl AsyncFn(Request) -> Result<Response, Reason> {
        async move |request| {
            let peer = peer_addr(&request);
            let peer =
                peer.ok_or_else(|| Reason::msg("this service needs the client's address"))?;
            let mut make = self.clone();
            poll_fn(|cx| make.poll_ready(cx)).await.map_err(to_reason)?;
            make.call(peer).await.map_err(to_reason)?.into_handler()(request).await
        }
    }
}

fn to_reason(error: impl Into<BoxError>) -> Reason {
    Reason::from_boxed(error.into())
}
