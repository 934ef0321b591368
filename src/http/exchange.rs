//! One request and its response, in any version of HTTP: calling the handler, and containing its
//! failures. [`answer`] is the one place where a handler is called.
//!
//! An exchange has two halves: the handler, in an [`Answer`], and then the response's body, in an
//! [`Outgoing`]. hyper owns each in turn, and cancels the exchange by dropping it.

use super::connection::{Connection, Stage};
use super::request::{BodyError, Incoming, Request};
use super::response::{Body, Response};
use super::shared::{Origin, StreamState};
use crate::Reason;
use crate::observe::Activity;
use hyper::body::{Body as HttpBody, Bytes, Frame, SizeHint};
use hyper::header::{CONNECTION, CONTENT_LENGTH, CONTENT_TYPE, HOST, HeaderValue};
use hyper::http::uri::{PathAndQuery, Uri};
use hyper::{Method, StatusCode, Version};
use std::any::Any;
use std::convert::Infallible;
use std::ops::Deref;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, Waker, ready};
use std::{fmt, io, mem};

/// A stream's pieces of up to this size are joined, into pieces of about `MAX_JOINED`.
const SMALL_PIECE: usize = 1024;
const MAX_JOINED: usize = 8 * 1024;

/// A short name for the bound on handlers, which the public signatures spell out.
pub(super) trait Handler: AsyncFn(Request) -> Result<Response, Reason> + 'static {}

impl<F: AsyncFn(Request) -> Result<Response, Reason> + 'static> Handler for F {}

/// Calls `handler`. The future never fails: a failure becomes a response.
#[inline]
pub(super) fn answer<H: Deref<Target: Handler>>(
    connection: &Rc<Connection>,
    stream: Option<Arc<StreamState>>,
    handler: H,
    mut request: Request<hyper::body::Incoming>,
) -> Answer<impl Future<Output = Result<Response, Reason>> + use<H>> {
    let origin = Origin { client: connection.client.clone(), stream };
    let exchange = Exchange::begin(connection, origin.stream.clone(), &request);
    if let Some(extensions) = connection.extensions.get() {
        request.extensions_mut().extend(extensions.clone());
    }
    let mut request = request.map(|body| Incoming::new(body, origin));
    let handling = async move {
        match check_host(&mut request) {
            Ok(()) => (*handler)(request).await,
            Err(fault) => Ok(refuse(fault)),
        }
    };
    Answer { handling: Some(handling), exchange: Some(exchange) }
}

pin_project_lite::pin_project! {
    /// A handler at work. Both fields are there until it has answered.
    pub(super) struct Answer<F: Future> {
        #[pin]
        handling: Option<F>,
        exchange: Option<Exchange>,
    }

    impl<F: Future> PinnedDrop for Answer<F> {
        fn drop(this: Pin<&mut Self>) {
            let this = this.project();
            if let Some(exchange) = this.exchange {
                exchange.cancel(this.handling, |handling, cx| drop(handling.poll(cx)));
            }
        }
    }
}

impl<F: Future<Output = Result<Response, Reason>>> Future for Answer<F> {
    type Output = Result<Response<Outgoing>, Infallible>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let (Some(handling), Some(exchange)) = (this.handling.as_pin_mut(), &this.exchange) else {
            panic!("a future is ready only once");
        };
        let result =
            ready!(exchange.activity.run(|| poll_caught("a handler", || handling.poll(cx))));
        let mut response = result.unwrap_or_else(|error| exchange.response_for(&error));
        exchange.activity.answered(response.status().as_u16());
        exchange.prepare_http1_close(&mut response);
        let exchange = this.exchange.take().expect("it was there a moment ago");
        Poll::Ready(Ok(response.map(|body| {
            let is_stream = body.size_hint().exact().is_none();
            Outgoing { body, is_stream, held: None, has_failed: false, exchange }
        })))
    }
}

/// A response's body on its way out.
pub(super) struct Outgoing {
    pub body: Body,
    /// Whether the body's length was unknown at the start.
    is_stream: bool,
    /// What a stream gave after the pieces that were joined last.
    held: Option<Box<NextFrame>>,
    has_failed: bool,
    exchange: Exchange,
}

type NextFrame = Result<Option<Frame<Bytes>>, Reason>;

impl Outgoing {
    /// The method of the request that it answers.
    pub fn method(&self) -> &Method {
        &self.exchange.method
    }
}

impl HttpBody for Outgoing {
    type Data = Bytes;
    type Error = io::Error;

    #[inline]
    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let Outgoing { body, is_stream, held, has_failed, exchange } = &mut *self;
        if *has_failed {
            // hyper gets no cause. It would pass on an HTTP/2 error code that it found there, and some
            // of those look like a normal end to the client.
            return Poll::Ready(Some(Err(io::ErrorKind::Other.into())));
        }
        let frame = ready!(if *is_stream {
            exchange.activity.run(|| poll_joined(body, held, cx))
        } else {
            // A body that is ready-made is not worth a callback of its own in a trace.
            poll_body(body, cx)
        });
        exchange.connection.note_progress();
        match frame {
            Ok(frame) => Poll::Ready(frame.map(Ok)),
            Err(error) => {
                exchange.report(&error);
                // hyper stops at an error, so first let it send what came before.
                *has_failed = true;
                cx.waker().wake_by_ref();
                Poll::Pending
            }
        }
    }

    #[inline]
    fn is_end_stream(&self) -> bool {
        !self.has_failed && self.held.is_none() && self.body.is_end_stream()
    }

    /// hyper asks only before the first piece, when nothing is held.
    #[inline]
    fn size_hint(&self) -> SizeHint {
        if self.is_stream { SizeHint::new() } else { self.body.size_hint() }
    }
}

impl Drop for Outgoing {
    #[inline]
    fn drop(&mut self) {
        if !self.body.is_end_stream() {
            let mut body = Some(mem::take(&mut self.body));
            self.exchange.cancel(Pin::new(&mut body), |body, cx| drop(body.poll_frame(cx)));
        }
    }
}

/// Polls a body, and leaves an empty one in its place once it has ended or failed.
#[inline]
fn poll_body(body: &mut Body, cx: &mut Context<'_>) -> Poll<NextFrame> {
    let frame = ready!(poll_caught("a handler", || Pin::new(&mut *body)
        .poll_frame(cx)
        .map(Option::transpose)));
    if !matches!(frame, Ok(Some(_))) {
        *body = Body::empty();
    }
    Poll::Ready(frame)
}

/// Polls a stream, and joins the small pieces that it has ready. Framing and queueing each of them
/// would cost hyper far more than this copy.
fn poll_joined(
    body: &mut Body,
    held: &mut Option<Box<NextFrame>>,
    cx: &mut Context<'_>,
) -> Poll<NextFrame> {
    let mut joined = Vec::new();
    while joined.len() < MAX_JOINED {
        let next = held.take().map_or_else(|| poll_body(body, cx), |next| Poll::Ready(*next));
        if let Poll::Ready(Ok(Some(frame))) = &next
            && let Some(data) = frame.data_ref().filter(|data| data.len() <= SMALL_PIECE)
        {
            joined.extend_from_slice(data);
        } else if joined.is_empty() {
            return next;
        } else {
            if let Poll::Ready(next) = next {
                *held = Some(Box::new(next));
            }
            break;
        }
    }
    Poll::Ready(Ok(Some(Frame::data(joined.into()))))
}

/// A request, from its head until its response's body is dropped.
struct Exchange {
    connection: Rc<Connection>,
    /// `None` for HTTP/1.
    stream: Option<Arc<StreamState>>,
    method: Method,
    target: Option<PathAndQuery>,
    version: Version,
    /// Tells observers which request the running code belongs to.
    activity: Activity,
}

impl Exchange {
    #[inline]
    fn begin<B>(
        connection: &Rc<Connection>,
        stream: Option<Arc<StreamState>>,
        request: &Request<B>,
    ) -> Self {
        connection.exchanges.update(|count| count + 1);
        connection.set_stage(Stage::Serving);
        connection.client.uploads.is_abandoned.store(false, Relaxed);
        Exchange {
            connection: connection.clone(),
            stream,
            method: request.method().clone(),
            target: request.uri().path_and_query().cloned(),
            version: request.version(),
            activity: Activity::at("HTTP request", connection.server.site, Label(request)),
        }
    }

    /// Drops an unfinished handler or body as a part of this request. If that is because the client
    /// has gone, it is polled once more first, so that code which awaits `disconnected` hears of it.
    fn cancel<T>(
        &self,
        mut work: Pin<&mut Option<T>>,
        poll: impl FnOnce(Pin<&mut T>, &mut Context<'_>),
    ) {
        let client = &self.connection.client;
        let gone = self.stream.as_ref().map_or(&client.disconnected, |stream| &stream.cancelled);
        if let Some(work) = work.as_mut().as_pin_mut().filter(|_| gone.is_set()) {
            self.run_caught(|| poll(work, &mut Context::from_waker(Waker::noop())));
        }
        self.run_caught(|| work.set(None));
    }

    fn run_caught(&self, f: impl FnOnce()) {
        if let Err(panic) = self.activity.run(|| catch_unwind(AssertUnwindSafe(f))) {
            self.report(&panicked("a handler", panic));
        }
    }

    /// The response in place of a failed handler's. What failed in the server is kept from the client.
    fn response_for(&self, error: &Reason) -> Response {
        self.report(error);
        match error.downcast_ref::<BodyError>() {
            Some(error) => text(error.status(), format!("{error}\n")),
            None => text(StatusCode::INTERNAL_SERVER_ERROR, "Internal Server Error\n"),
        }
    }

    /// Reports what is not the client's fault. The query is left out, since it may hold a secret.
    fn report(&self, error: &Reason) {
        if error.downcast_ref::<BodyError>().is_none() {
            let (method, client) = (&self.method, &self.connection.client);
            let path = self.target.as_ref().map_or("*", PathAndQuery::path);
            let error = error.clone().context(format_args!("{method} {path} from {client}"));
            self.connection.server.report(&error);
        }
    }

    /// Deals with an HTTP/1 response that is the last of its connection.
    #[inline]
    fn prepare_http1_close(&self, response: &mut Response) {
        let connection = &*self.connection;
        if self.version == Version::HTTP_2 {
            return;
        }
        // HTTP/1.0 has no chunks, so a body of unknown length ends where the connection does.
        if (self.version == Version::HTTP_10 || response.version() == Version::HTTP_10)
            && response.body().size_hint().exact().is_none()
            && !response.headers().contains_key(CONTENT_LENGTH)
        {
            connection.is_close_delimited.set(true);
            connection.socket.set_reset_on_close(true);
        }
        let opens_tunnel = || match response.status() {
            StatusCode::SWITCHING_PROTOCOLS => true,
            status => self.method == Method::CONNECT && status.is_success(),
        };
        if connection.is_server_closing() && !opens_tunnel() {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            // Otherwise hyper would offer an HTTP/1.0 client `keep-alive` as well.
            *response.version_mut() = self.version;
        }
    }
}

impl Drop for Exchange {
    #[inline]
    fn drop(&mut self) {
        self.connection.exchanges.update(|count| count - 1);
        self.connection.note_progress();
    }
}

/// `METHOD /path`, which is formatted only if the loop has an observer.
struct Label<'a, B>(&'a Request<B>);

impl<B> fmt::Display for Label<'_, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.0.method(), self.0.uri().path())
    }
}

/// Polls code of the user's, and makes an error of its panic.
#[inline]
pub(super) fn poll_caught<T>(
    what: &str,
    poll: impl FnOnce() -> Poll<Result<T, Reason>>,
) -> Poll<Result<T, Reason>> {
    catch_unwind(AssertUnwindSafe(poll))
        .unwrap_or_else(|panic| Poll::Ready(Err(panicked(what, panic))))
}

fn panicked(what: &str, panic: Box<dyn Any + Send>) -> Reason {
    Reason::msg(format_args!("{what} panicked: {}", Reason::from_panic(panic)))
}

fn text(status: StatusCode, text: impl Into<Body>) -> Response {
    let mut response = Response::new(text.into());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain"));
    response
}

fn refuse(fault: &'static str) -> Response {
    let mut response = text(StatusCode::BAD_REQUEST, fault);
    response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    response
}

/// Sees that a request names one host (RFC 9112 3.2, RFC 9113 8.3.1), which hyper leaves to us. A
/// proxy and a server that pick different hosts can be played against each other.
fn check_host(request: &mut Request) -> Result<(), &'static str> {
    let (headers, has_target) = (request.headers(), request.uri().authority().is_some());
    let host = match headers.iter().next() {
        // As nearly every HTTP/1 client sends it, and much cheaper than a look-up.
        Some((name, host)) if name == HOST && headers.len() == headers.keys_len() => {
            host.as_bytes()
        }
        _ => {
            let mut hosts = headers.get_all(HOST).into_iter();
            match (hosts.next(), hosts.next()) {
                (Some(host), None) => host.as_bytes(),
                (None, _) if has_target || request.version() == Version::HTTP_10 => return Ok(()),
                _ => return Err("a request needs exactly one Host header\n"),
            }
        }
    };
    let (name, port) = split_host(host).ok_or("the Host header is not a host and a port\n")?;
    if !has_target || is_host_of(request.uri(), name, port) {
        return Ok(());
    }
    if request.version() == Version::HTTP_2 {
        return Err("the Host header differs from :authority\n");
    }
    // In HTTP/1, a target that names its host overrules the header.
    let target = request.uri().authority().and_then(|it| it.as_str().rsplit('@').next());
    let target = target.and_then(|it| it.parse().ok()).ok_or("the target has no valid host\n")?;
    request.headers_mut().insert(HOST, target);
    Ok(())
}

/// The name and the port of a valid `Host`, by the grammar of RFC 3986 3.2. Either may be empty.
fn split_host(host: &[u8]) -> Option<(&[u8], &[u8])> {
    /// Letters, digits, percent escapes and a few marks, as a table since every request looks here.
    const IS_IN_NAME: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0_u8);
        while byte.is_ascii() {
            let is_mark = matches!(byte, b'!' | b'$'..=b'.' | b';' | b'=' | b'_' | b'~');
            table[byte as usize] = is_mark || byte.is_ascii_alphanumeric();
            byte += 1;
        }
        table
    };
    let is_in_name = |byte: &u8| IS_IN_NAME[usize::from(*byte)];
    let length = match host {
        [b'[', rest @ ..] => {
            let inside = rest.iter().take_while(|byte| is_in_name(byte) || **byte == b':').count();
            (rest.get(inside) == Some(&b']')).then_some(inside + 2)?
        }
        _ => host.iter().position(|byte| !is_in_name(byte)).unwrap_or(host.len()),
    };
    match host.split_at(length) {
        (name, []) => Some((name, &[])),
        (name, [b':', port @ ..]) if port.iter().all(u8::is_ascii_digit) => Some((name, port)),
        _ => None,
    }
}

fn is_host_of(uri: &Uri, name: &[u8], port: &[u8]) -> bool {
    let default = if uri.scheme_str() == Some("https") { "443" } else { "80" };
    let (port, own) = (if port.is_empty() { default.as_bytes() } else { port }, uri.port());
    uri.host().is_some_and(|host| host.as_bytes().eq_ignore_ascii_case(name))
        && own.as_ref().map_or(default, |own| own.as_str()).as_bytes() == port
}
