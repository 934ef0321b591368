//! How a handler hears that its client has gone, or that the server is closing.

use super::latch::Latch;
use hyper::Request;
use std::future::{pending, poll_fn};
use std::sync::Arc;
use std::task::Poll;

/// What all the requests of one connection are told.
pub(super) struct ConnectionNotices {
    pub disconnected: Latch,
    /// The server's own, shared by all of its connections.
    pub closing: Arc<Latch>,
}

/// An extension of each request, so that it stays with the head when the body is replaced.
#[derive(Clone)]
pub(super) struct Notices {
    pub connection: Arc<ConnectionNotices>,
    /// Only HTTP/2 can cancel one request and keep the connection.
    pub cancelled: Option<Arc<Latch>>,
}

/// Is ready once the client of `request` has ended its side of the connection, reset it, or
/// cancelled this HTTP/2 stream, and also once the server has closed that connection.
///
/// An HTTP/1 client that ends its side may still want its answer, so by default the handler goes on.
/// Use this to give up work that is not worth finishing, or see
/// [`Builder::half_close`](super::Builder::half_close).
///
/// For a request that no [`Server`](super::Server) made, it is never ready.
///
/// ```no_run
/// use futures_lite::future::or;
/// use phaseloop::http::{self, Response, Server};
/// # async fn next_news() -> String { String::new() }
///
/// # phaseloop::try_run(|| {
/// Server::listen("127.0.0.1:3000", async |request| {
///     let gone = async {
///         http::disconnected(&request).await;
///         String::new()
///     };
///     Ok(Response::new(or(next_news(), gone).await.into()))
/// })?;
/// # Ok(()) }).unwrap();
/// ```
pub fn disconnected<B>(request: &Request<B>) -> impl Future<Output = ()> + Send + 'static + use<B> {
    let notices = request.extensions().get::<Notices>().cloned();
    async move {
        let Some(Notices { connection, cancelled }) = notices else { return pending().await };
        let mut disconnected = connection.disconnected.wait();
        let mut cancelled = cancelled.as_deref().map(Latch::wait);
        poll_fn(|cx| match disconnected.poll(cx) {
            Poll::Pending => cancelled.as_mut().map_or(Poll::Pending, |wait| wait.poll(cx)),
            ready => ready,
        })
        .await
    }
}

/// Is ready once the server of `request` has begun to [close](super::Server::close). That is the
/// time to end an event stream or a WebSocket, which would otherwise last until the deadline.
///
/// For a request that no [`Server`](super::Server) made, it is never ready.
///
/// ```no_run
/// use futures_lite::{StreamExt, stream};
/// use phaseloop::http::{self, Body, Response, Server};
///
/// # phaseloop::try_run(|| {
/// Server::listen("127.0.0.1:3000", async |request| {
///     let closing = http::closing(&request);
///     let farewell = stream::once_future(async {
///         closing.await;
///         std::io::Result::Ok("data: goodbye\n\n")
///     });
///     Ok(Response::new(Body::from_stream(stream::once(Ok("data: hello\n\n")).chain(farewell))))
/// })?;
/// # Ok(()) }).unwrap();
/// ```
pub fn closing<B>(request: &Request<B>) -> impl Future<Output = ()> + Send + 'static + use<B> {
    let notices = request.extensions().get::<Notices>();
    let latch = notices.map(|notices| notices.connection.closing.clone());
    async move {
        let Some(latch) = latch else { return pending().await };
        let mut closing = latch.wait();
        poll_fn(|cx| closing.poll(cx)).await
    }
}
