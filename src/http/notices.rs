//! How a handler hears that its client has gone, or that the server is closing.
//!
//! Both start from a request with any type of body. An extension would travel with every such request,
//! but it costs three allocations, a tenth of a plain HTTP/1 request. So a request's [`Notices`] are
//! looked for in three places:
//!
//! 1. Its extensions, where HTTP/2 and `tower` put them.
//! 2. Its body, while that is still an `Incoming`.
//! 3. The connection that is being polled, for a handler that has replaced the body.

use super::client::Client;
use super::latch::Latch;
use super::unchecked::as_incoming;
use hyper::Request;
use std::cell::RefCell;
use std::future::{pending, poll_fn};
use std::sync::Arc;
use std::task::Poll;

#[derive(Clone)]
pub(super) struct Notices {
    pub client: Arc<Client>,
    /// Only HTTP/2 can cancel one request and keep the connection.
    pub cancelled: Option<Arc<Latch>>,
}

thread_local! {
    static BEING_POLLED: RefCell<Option<Arc<Client>>> = const { RefCell::new(None) };
}

impl Notices {
    pub fn of<B>(request: &Request<B>) -> Option<Self> {
        request.extensions().get::<Notices>().cloned().or_else(|| {
            let of_body = as_incoming(request.body()).map(|body| body.client().clone());
            let client = of_body.or_else(|| BEING_POLLED.with_borrow(Option::clone))?;
            Some(Notices { client, cancelled: None })
        })
    }
}

/// Runs `poll` as the connection of `client`, which is out of its place meanwhile.
#[inline]
pub(super) fn as_connection_of<R>(client: &mut Option<Arc<Client>>, poll: impl FnOnce() -> R) -> R {
    struct Swapped<'a>(&'a mut Option<Arc<Client>>);

    impl Drop for Swapped<'_> {
        #[inline]
        fn drop(&mut self) {
            *self.0 = BEING_POLLED.replace(self.0.take());
        }
    }

    *client = BEING_POLLED.replace(client.take());
    let _swapped = Swapped(client);
    poll()
}

/// Is ready once the client of `request` has ended its side of the connection, reset it, or
/// cancelled this HTTP/2 stream, and also once the server has closed that connection.
///
/// An HTTP/1 client that ends its side may still want its answer, so by default the handler goes on.
/// Use this to give up work that is not worth finishing, or see
/// [`Builder::half_close`](super::Builder::half_close).
///
/// The future may be awaited anywhere. To make it, call this in the handler, behind
/// [`tower`](super::tower), or on a request that still has its [`Incoming`](super::Incoming) body.
/// Otherwise, as for a request that no server made, it is never ready.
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
    let notices = Notices::of(request);
    async move {
        let Some(Notices { client, cancelled }) = notices else { return pending().await };
        let mut disconnected = client.disconnected.wait();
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
/// Call it where [`disconnected`] may be called.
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
    let latch = Notices::of(request).map(|notices| notices.client.closing.clone());
    async move {
        let Some(latch) = latch else { return pending().await };
        let mut closing = latch.wait();
        poll_fn(|cx| closing.poll(cx)).await
    }
}
