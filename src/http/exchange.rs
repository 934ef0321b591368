//! One request and its response, in any version of HTTP: calling the handler, and containing its
//! failures. [`answer`] is the one place where a handler is called, and [`Answer`] where it is polled.

use super::body::{Body, NextFrame};
use super::connection::Connection;
use super::incoming::{BodyError, Incoming, Source};
use super::message::{Handler, Request, Response};
use crate::observe;
use crate::{Reason, yield_now};
use hyper::body::{Body as HttpBody, Bytes, Frame, SizeHint};
use hyper::header::{CONNECTION, CONTENT_LENGTH, CONTENT_TYPE, EXPECT, HOST, HeaderValue};
use hyper::http::uri::PathAndQuery;
use hyper::{Method, StatusCode, Version};
use std::convert::Infallible;
use std::fmt;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

/// hyper may copy each piece of a body into its buffer, so a large one is handed over in parts.
const MAX_PIECE: usize = 64 * 1024;

/// A closing server answers this many pipelined requests of one client, which might never stop.
const MAX_ANSWERED_WHILE_CLOSING: u32 = 1024;

/// Calls `handler`. The future never fails: a failure becomes a response.
#[inline]
pub(super) fn answer<'a, H: Handler, B: Into<Source>>(
    connection: &Rc<Connection>,
    handler: &'a H,
    mut request: Request<B>,
) -> Answer<impl Future<Output = Result<Response, Reason>> + use<'a, H, B>> {
    let Connection { server, activity, client, extensions, .. } = &**connection;
    let exchange = Exchange::begin(connection, &request);
    if !extensions.is_empty() {
        request.extensions_mut().extend(extensions.clone());
    }
    let adopt =
        |body: B| Incoming::new(body.into(), client.clone(), &server.limits, &activity.uploads);
    let mut request = request.map(adopt);
    let handling = async move {
        if !has_one_host(&request) {
            return Ok(refuse_host());
        }
        if expects_http1_continue(&request) {
            send_http1_continue(request.body_mut()).await;
        }
        handler(request).await
    };
    Answer { handling, exchange: Some(exchange) }
}

pin_project_lite::pin_project! {
    /// Not an `async` block, since each layer of those copies the request and the response again.
    pub(super) struct Answer<F> {
        #[pin]
        handling: F,
        exchange: Option<Exchange>,
    }
}

impl<F: Future<Output = Result<Response, Reason>>> Future for Answer<F> {
    type Output = Result<Response<Outgoing>, Infallible>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let label = &this.exchange.as_ref().expect("a future is ready only once").label;
        let result = ready!(label.run(|| poll_caught("a handler", || this.handling.poll(cx))));
        let mut exchange = this.exchange.take().expect("it was there a moment ago");
        let mut response = result.unwrap_or_else(|error| exchange.response_for(error));
        match exchange.version {
            Version::HTTP_11 if !exchange.connection.server.is_closing() => {}
            Version::HTTP_2 => {}
            _ => exchange.prepare_http1_close(&mut response),
        }
        exchange.set_working(false);
        Poll::Ready(Ok(response.map(|body| Outgoing { body, held: None, exchange })))
    }
}

/// Polls code of the user's, and makes an error of its panic.
#[inline]
pub(super) fn poll_caught<T>(
    what: &str,
    poll: impl FnOnce() -> Poll<Result<T, Reason>>,
) -> Poll<Result<T, Reason>> {
    catch_unwind(AssertUnwindSafe(poll)).unwrap_or_else(|panic| {
        Poll::Ready(Err(Reason::msg(format_args!(
            "{what} panicked: {}",
            Reason::from_panic(panic)
        ))))
    })
}

/// RFC 9112, 3.2. A proxy and a server that pick different hosts can be played against each other.
#[inline]
fn has_one_host(request: &Request) -> bool {
    let headers = request.headers();
    // As nearly every client sends it, and much cheaper than a look-up.
    if headers.keys().next() == Some(&HOST) && headers.len() == headers.keys_len() {
        return true;
    }
    let mut hosts = headers.get_all(HOST).into_iter();
    match hosts.next() {
        Some(_) => hosts.next().is_none(),
        None => request.version() == Version::HTTP_10 || request.uri().authority().is_some(),
    }
}

#[cold]
fn refuse_host() -> Response {
    let mut response = text(StatusCode::BAD_REQUEST, "a request needs exactly one Host header\n");
    response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    response
}

fn text(status: StatusCode, text: impl Into<Body>) -> Response {
    let mut response = Response::new(text.into());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain"));
    response
}

#[inline]
fn expects_http1_continue(request: &Request) -> bool {
    !request.body().is_end_stream()
        && request.version() == Version::HTTP_11
        && request.headers().contains_key(EXPECT)
}

/// hyper sends `100 Continue` only if it sees the body wanted before there is a response, and a
/// handler that streams the body back responds first. So, as in Node, it is always sent.
async fn send_http1_continue(body: &mut Incoming) {
    if poll_fn(|cx| Poll::Ready(body.ask_for_body(cx))).await {
        yield_now().await;
    }
}

/// A request from its head until its response's body is dropped. It tells the connection when the
/// client is waiting for us, since no timeout runs then.
struct Exchange {
    connection: Rc<Connection>,
    method: Method,
    target: Option<PathAndQuery>,
    /// Tells observers which request the running code belongs to.
    label: observe::Activity,
    version: Version,
    working: bool,
}

impl Exchange {
    #[inline]
    fn begin<B>(connection: &Rc<Connection>, request: &Request<B>) -> Self {
        connection.open_exchanges.update(|count| count + 1);
        connection.total_requests.update(|count| count + 1);
        connection.wire.note_request();
        connection.activity.head_arrived();
        connection.activity.work_began();
        Exchange {
            connection: connection.clone(),
            method: request.method().clone(),
            target: request.uri().path_and_query().cloned(),
            label: observe::Activity::at("HTTP request", connection.server.site, Label(request)),
            version: request.version(),
            working: true,
        }
    }

    #[inline]
    fn set_working(&mut self, working: bool) {
        match (std::mem::replace(&mut self.working, working), working) {
            (false, true) => self.connection.activity.work_began(),
            (true, false) => self.connection.activity.work_ended(),
            _ => {}
        }
    }

    /// The response in place of a failed handler's. What failed in the server is kept from the client.
    #[cold]
    fn response_for(&self, error: Reason) -> Response {
        self.report(&error);
        match error.downcast_ref::<BodyError>() {
            Some(error) => text(error.status(), format!("{error}\n")),
            None => text(StatusCode::INTERNAL_SERVER_ERROR, "Internal Server Error\n"),
        }
    }

    /// Reports what is not the client's fault. The query is left out, since it may hold a secret.
    #[cold]
    fn report(&self, error: &Reason) {
        if error.downcast_ref::<BodyError>().is_none() {
            let (method, client) = (&self.method, &self.connection.client);
            let path = self.target.as_ref().map_or("*", PathAndQuery::path);
            let error = error.clone().context(format_args!("{method} {path} from {client}"));
            self.connection.server.report(&error);
        }
    }

    /// For an HTTP/1 response that may be the last of its connection.
    #[cold]
    fn prepare_http1_close(&self, response: &mut Response) {
        let connection = &*self.connection;
        if self.version == Version::HTTP_10 {
            // HTTP/1.0 has no chunks, so a body of unknown length ends where the connection does.
            let has_length = response.body().size_hint().exact().is_some()
                || response.headers().contains_key(CONTENT_LENGTH);
            if !has_length {
                connection.is_close_delimited.set(true);
                connection.activity.socket.set_reset_on_close(true);
            }
        }
        let opens_tunnel = response.status() == StatusCode::SWITCHING_PROTOCOLS
            || (self.method == Method::CONNECT && response.status().is_success());
        if !connection.server.is_closing() || opens_tunnel {
            return;
        }
        let answered = connection.answered_while_closing.get();
        if answered < MAX_ANSWERED_WHILE_CLOSING && connection.has_pipelined_request() {
            connection.answered_while_closing.set(answered + 1);
        } else {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            // Otherwise hyper would offer an HTTP/1.0 client `keep-alive` as well.
            *response.version_mut() = self.version;
        }
    }
}

/// `METHOD /path`, which is formatted only if the loop has an observer.
struct Label<'a, B>(&'a Request<B>);

impl<B> fmt::Display for Label<'_, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.0.method(), self.0.uri().path())
    }
}

impl Drop for Exchange {
    #[inline]
    fn drop(&mut self) {
        self.set_working(false);
        self.connection.open_exchanges.update(|count| count - 1);
    }
}

/// A response's body on its way out.
pub(super) struct Outgoing {
    pub body: Body,
    /// For the next poll: the rest of a large piece, or a failure. The protocol stops at a failure,
    /// and should first send what came before.
    held: Option<Box<Result<Bytes, Reason>>>,
    exchange: Exchange,
}

impl HttpBody for Outgoing {
    type Data = Bytes;
    type Error = Reason;

    #[inline]
    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> NextFrame {
        let mut frame = match self.held.take() {
            Some(held) => Frame::data((*held)?),
            None => {
                let Outgoing { body, exchange, .. } = &mut *self;
                let is_stream = body.size_hint().exact().is_none();
                let poll = || {
                    poll_caught("a handler", || {
                        Pin::new(body).poll_frame(cx).map(Option::transpose)
                    })
                };
                // A body that is ready-made is not worth a callback of its own in a trace.
                let polled = if is_stream { exchange.label.run(poll) } else { poll() };
                self.exchange.set_working(polled.is_pending());
                match ready!(polled) {
                    Ok(Some(frame)) => frame,
                    Ok(None) => return Poll::Ready(None),
                    Err(failure) => {
                        self.exchange.report(&failure);
                        self.held = Some(Box::new(Err(failure)));
                        cx.waker().wake_by_ref();
                        return Poll::Pending;
                    }
                }
            }
        };
        if let Some(data) = frame.data_mut().filter(|data| data.len() > MAX_PIECE) {
            self.held = Some(Box::new(Ok(data.split_off(MAX_PIECE))));
        }
        Poll::Ready(Some(Ok(frame)))
    }

    #[inline]
    fn is_end_stream(&self) -> bool {
        self.held.is_none() && self.body.is_end_stream()
    }

    /// The protocol asks only before the first piece, when nothing is held.
    #[inline]
    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
