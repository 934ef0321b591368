//! A request as its handler sees it. Its body is hyper's, with a limit on its size and on how long it
//! may stall. The request also tells who its client is, and when that client or the server goes.

use super::shared::Origin;
use event_listener::EventListener;
use hyper::StatusCode;
use hyper::body::{Body, Bytes, Frame, SizeHint};
use std::any::Any;
use std::cell::RefCell;
use std::error::Error;
use std::future::{pending, poll_fn};
use std::net::SocketAddr;
use std::pin::{Pin, pin};
use std::str::Utf8Error;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use std::{fmt, io, mem};

/// A request whose head has arrived. Its body follows as it is read.
pub type Request<B = Incoming> = hyper::Request<B>;

/// A request's body. The client is held back until it is read, which any thread may do.
///
/// Collect it with [`bytes`](Incoming::bytes) or [`text`](Incoming::text), stream it with
/// [`chunk`](Incoming::chunk), or make it a response's [`Body`](super::Body) with `into`.
///
/// ```no_run
/// use phaseloop::http::{Response, Server};
///
/// # phaseloop::try_run(|| {
/// Server::listen("127.0.0.1:3000", async |request| {
///     let name = request.into_body().text().await?;
///     Ok(Response::new(format!("Hello, {name}!").into()))
/// })?;
/// # Ok(()) }).unwrap();
/// ```
pub struct Incoming {
    pub(super) origin: Origin,
    /// `None` once there is nothing to read, which for most requests is from the start.
    upload: Option<Box<Upload>>,
}

impl Incoming {
    #[inline]
    pub(super) fn new(body: hyper::body::Incoming, origin: Origin) -> Self {
        let upload = (!body.is_end_stream()).then(|| Box::new(Upload::new(body, origin.clone())));
        Incoming { origin, upload }
    }

    /// The next piece of the body, or `None` at its end. No limit on size applies.
    ///
    /// # Errors
    /// If the client stalls, or the body breaks off.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, BodyError> {
        while let Some(frame) = poll_fn(|cx| Pin::new(&mut *self).poll_frame(cx)).await {
            if let Ok(data) = frame?.into_data() {
                return Ok(Some(data));
            }
        }
        Ok(None)
    }

    /// The whole body.
    ///
    /// # Errors
    /// As [`chunk`](Incoming::chunk), and as soon as the body is known to be larger than
    /// [`max_body_size`](super::Builder::max_body_size).
    pub async fn bytes(mut self) -> Result<Bytes, BodyError> {
        let limit = self.origin.client.server.limits.max_body_size;
        let mut whole = Vec::new();
        while self.size_hint().lower().saturating_add(whole.len() as u64) <= limit as u64 {
            match self.chunk().await? {
                Some(chunk) => whole.extend_from_slice(&chunk),
                None => return Ok(whole.into()),
            }
        }
        Err(BodyError::TooLarge(limit))
    }

    /// The whole body, as text.
    ///
    /// # Errors
    /// As [`bytes`](Incoming::bytes), and if it is not UTF-8.
    pub async fn text(self) -> Result<String, BodyError> {
        let bytes = self.bytes().await?.into();
        String::from_utf8(bytes).map_err(|error| BodyError::NotUtf8(error.utf8_error()))
    }
}

impl Body for Incoming {
    type Data = Bytes;
    type Error = BodyError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BodyError>>> {
        let Some(upload) = &mut self.upload else { return Poll::Ready(None) };
        upload.origin.client.uploads.is_reading.store(true, Relaxed);
        let Poll::Ready(frame) = Pin::new(&mut upload.body).poll_frame(cx) else {
            return upload.poll_stalled(cx).map(|error| Some(Err(error)));
        };
        upload.waiting_since = None;
        upload.origin.client.uploads.has_progressed.store(true, Relaxed);
        if frame.as_ref().is_none_or(|frame| frame.is_ok() && upload.body.is_end_stream()) {
            upload.has_ended = true;
            self.upload = None;
        }
        Poll::Ready(frame).map_err(|error| BodyError::Broken(io::Error::other(error)))
    }

    fn is_end_stream(&self) -> bool {
        self.upload.is_none()
    }

    fn size_hint(&self) -> SizeHint {
        self.upload.as_ref().map_or(SizeHint::with_exact(0), |upload| upload.body.size_hint())
    }
}

impl fmt::Debug for Incoming {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Incoming").field("size", &self.size_hint().exact()).finish_non_exhaustive()
    }
}

/// A body that has more to read. While there is one, its connection is not idle. The upload times
/// itself instead, since only its reader knows whether it is waiting for the client.
struct Upload {
    body: hyper::body::Incoming,
    origin: Origin,
    has_ended: bool,
    /// The tick at which the reader began to wait for the next piece.
    waiting_since: Option<usize>,
    next_tick: Option<EventListener>,
}

impl Upload {
    fn new(body: hyper::body::Incoming, origin: Origin) -> Self {
        origin.client.uploads.open.fetch_add(1, Relaxed);
        Upload { body, origin, has_ended: false, waiting_since: None, next_tick: None }
    }

    fn poll_stalled(&mut self, cx: &mut Context<'_>) -> Poll<BodyError> {
        // In a two-way call over HTTP/2, as in gRPC, the client may just listen for hours.
        if self.origin.stream.as_ref().is_some_and(|stream| stream.has_responded.load(Relaxed)) {
            return Poll::Pending;
        }
        let server = &self.origin.client.server;
        let (clock, limit) = (&server.clock, server.limits.idle_timeout);
        let since = *self.waiting_since.get_or_insert(clock.now());
        while !clock.is_over(clock.now().wrapping_sub(since), limit) {
            ready!(clock.poll_tick(cx, &mut self.next_tick));
        }
        self.waiting_since = None;
        Poll::Ready(BodyError::Stalled(limit))
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        let uploads = &self.origin.client.uploads;
        uploads.is_reading.store(false, Relaxed);
        uploads.is_abandoned.store(!self.has_ended, Relaxed);
        uploads.open.fetch_sub(1, Relaxed);
    }
}

/// Why a request's body could not be read.
///
/// The fault is the client's, so a handler that passes it on with `?` answers with its
/// [`status`](BodyError::status) and its message, in place of a 500.
#[derive(Debug)]
#[non_exhaustive]
pub enum BodyError {
    /// It has more than this many bytes: 413.
    TooLarge(usize),
    /// Nothing arrived for this long: 408.
    Stalled(Duration),
    /// It was asked for as text, and is none: 400.
    NotUtf8(Utf8Error),
    /// Its framing is wrong, or the connection ended first: 400.
    Broken(io::Error),
}

impl BodyError {
    /// The status to answer with.
    pub fn status(&self) -> StatusCode {
        match self {
            BodyError::TooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
            BodyError::Stalled(_) => StatusCode::REQUEST_TIMEOUT,
            BodyError::NotUtf8(_) | BodyError::Broken(_) => StatusCode::BAD_REQUEST,
        }
    }
}

impl fmt::Display for BodyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the request's body ")?;
        match self {
            BodyError::TooLarge(limit) => write!(f, "is over the limit of {limit} bytes"),
            BodyError::Stalled(time) => write!(f, "stopped arriving for {time:?}"),
            BodyError::NotUtf8(error) => write!(f, "is not UTF-8: {error}"),
            BodyError::Broken(error) => write!(f, "is malformed or incomplete: {error}"),
        }
    }
}

/// tonic, and other code that was written for hyper, looks among the sources for hyper's error.
impl Error for BodyError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match self {
            BodyError::TooLarge(_) | BodyError::Stalled(_) => None,
            BodyError::NotUtf8(error) => Some(error),
            // The `source` of an `io::Error` would skip the error that it wraps.
            BodyError::Broken(error) => Some(error.get_ref().map_or(error, |inner| inner)),
        }
    }
}

/// The address that `request` came from. Behind a proxy, that is the proxy's. A client on a Unix
/// socket has none.
pub fn peer_addr(request: &Request) -> Option<SocketAddr> {
    request.body().origin.client.address
}

/// Is ready once the client of `request` has ended its side of the connection, reset it, or
/// cancelled this HTTP/2 stream, and also once the server has closed that connection.
///
/// The server then drops the handler or the response's stream, after one last poll in which it can
/// see this. So it is mostly of use to work that runs elsewhere, such as a task of the handler's, and
/// under [`Builder::half_close`](super::Builder::half_close).
///
/// The future may be awaited on any thread. For a request that no server made, it is never ready.
///
/// ```no_run
/// use phaseloop::http::{self, Response, Server};
/// # async fn report() -> String { String::new() }
///
/// # phaseloop::try_run(|| {
/// Server::listen("127.0.0.1:3000", async |request| {
///     let gone = http::disconnected(&request);
///     let task = phaseloop::spawn(futures_lite::future::or(report(), async {
///         gone.await;
///         String::new()
///     }));
///     Ok(Response::new(task.await?.into()))
/// })?;
/// # Ok(()) }).unwrap();
/// ```
pub fn disconnected<B: 'static>(request: &Request<B>) -> impl Future<Output = ()> + Send + use<B> {
    let origin = origin_of(request);
    async move {
        let Some(Origin { client, stream }) = origin else { return pending().await };
        let mut disconnected = pin!(client.disconnected.wait());
        let Some(stream) = stream else { return disconnected.await };
        let mut cancelled = pin!(stream.cancelled.wait());
        poll_fn(|cx| match disconnected.as_mut().poll(cx) {
            Poll::Pending => cancelled.as_mut().poll(cx),
            ready => ready,
        })
        .await
    }
}

/// Is ready once the server of `request` has begun to [close](super::Server::close). That is the
/// time to end an event stream or a WebSocket, which would otherwise last until the deadline.
///
/// The future may be awaited on any thread. For a request that no server made, it is never ready.
///
/// ```no_run
/// use futures_lite::{StreamExt, stream};
/// use phaseloop::http::{self, Body, Response, Server};
///
/// # phaseloop::try_run(|| {
/// Server::listen("127.0.0.1:3000", async |request| {
///     let closing = http::closing(&request);
///     let goodbye = stream::once_future(async {
///         closing.await;
///         std::io::Result::Ok("data: goodbye\n\n")
///     });
///     Ok(Response::new(Body::from_stream(stream::once(Ok("data: hello\n\n")).chain(goodbye))))
/// })?;
/// # Ok(()) }).unwrap();
/// ```
pub fn closing<B: 'static>(request: &Request<B>) -> impl Future<Output = ()> + Send + use<B> {
    let server = origin_of(request).map(|origin| origin.client.server.clone());
    async move {
        let Some(server) = server else { return pending().await };
        server.closing.wait().await
    }
}

thread_local! {
    /// The HTTP/1 connection or HTTP/2 stream that is being polled.
    static CURRENT: RefCell<Option<Origin>> = const { RefCell::new(None) };
}

/// Finds where a request came from, whatever has become of its body.
///
/// `tower` puts that in an extension. Other requests do without, since its three allocations would
/// add an eighth to their cost. So we ask the body or, if the handler has replaced that, the task which
/// is polling the handler.
pub(super) fn origin_of<B: 'static>(request: &Request<B>) -> Option<Origin> {
    let of_body = (request.body() as &dyn Any).downcast_ref::<Incoming>().map(|body| &body.origin);
    let own = request.extensions().get().or(of_body).cloned();
    own.or_else(|| CURRENT.with_borrow(Option::clone))
}

/// Runs `poll` as the task of `origin`, which is out of its place meanwhile.
#[inline]
pub(super) fn poll_as<R>(origin: &mut Option<Origin>, poll: impl FnOnce() -> R) -> R {
    struct SwapBack<'a>(&'a mut Option<Origin>);

    impl Drop for SwapBack<'_> {
        fn drop(&mut self) {
            CURRENT.with_borrow_mut(|current| mem::swap(current, self.0));
        }
    }

    CURRENT.with_borrow_mut(|current| mem::swap(current, origin));
    let _swap_back = SwapBack(origin);
    poll()
}
