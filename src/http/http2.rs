//! HTTP/2, by hyper's server. The connection's task polls hyper, and each stream is a task of its own.
//!
//! What we add is a timeout for a response whose client grants it no window. hyper hides the windows,
//! and the socket's traffic may be nothing but pings. But we choose the type of a body's data, and
//! hyper advances a [`Piece`] only as it sends the bytes. So that is a stream's progress. A stream that
//! makes none has its task dropped, which resets it.

use super::connection::{Connection, Grace, Stop};
use super::exchange::{Handler, Outgoing, answer};
use super::linger::Ending;
use super::request::{Request, poll_as};
use super::response::Response;
use super::shared::{Origin, StreamState, Tunnel};
use crate::spawn;
use bytes::{Buf, Bytes};
use event_listener::EventListener;
use hyper::body::{Body as HttpBody, Frame, SizeHint};
use hyper::header::{CONTENT_LENGTH, COOKIE, Entry, HeaderMap, HeaderValue};
use hyper::server::conn::http2;
use hyper::service::service_fn;
use hyper::{Method, StatusCode, rt};
use std::cell::Cell;
use std::future::poll_fn;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use std::{io, mem};

/// How every HTTP/2 connection begins, with TLS or without.
pub(super) const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";

const MAX_STREAMS: u32 = 200;

/// How much of one upload may wait for its handler. The connection's window is that much for every
/// stream, so that unread uploads never hold up another.
const STREAM_WINDOW: u32 = 256 * 1024;

/// How much of one response may wait for the socket.
const SEND_BUFFER: usize = 256 * 1024;

/// The most that hyper gets at once, which is one frame. A stream's task ends when hyper has its last
/// piece, and from then on it cannot be reset, so that piece must be small.
const MAX_PIECE: usize = 16 * 1024;

/// How long a client with no open stream gets to acknowledge `GOAWAY`. One that is not reading never does.
const GOAWAY_GRACE: Duration = Duration::from_secs(1);

pub(super) async fn serve(connection: &Rc<Connection>, handler: &Rc<impl Handler>) -> Ending {
    let session = Rc::new(Session {
        connection: connection.clone(),
        streams: Cell::new(0),
        starting: Cell::new(None),
    });
    let service = service_fn(|mut request: Request<_>| {
        let stream = Stream::new(session.clone());
        session.starting.set(Some(stream.clone()));
        join_cookies(request.headers_mut());
        let answer = answer(connection, Some(stream.state.clone()), handler.clone(), request);
        Responding { answer, stream }
    });
    let mut hyper = http2::Builder::new(Spawner(session.clone()))
        .max_concurrent_streams(MAX_STREAMS)
        .initial_stream_window_size(STREAM_WINDOW)
        .initial_connection_window_size(STREAM_WINDOW * MAX_STREAMS)
        .max_send_buf_size(SEND_BUFFER)
        .max_header_list_size(connection.limits().max_header_size.try_into().unwrap_or(u32::MAX))
        .enable_connect_protocol()
        .serve_connection(connection.wire.lend(), service);

    let (mut is_going_away, mut grace) = (false, Grace::default());
    poll_fn(|cx| {
        let stop = connection.stop.get();
        if !is_going_away && (stop.is_some() || connection.is_server_closing()) {
            // hyper sends `GOAWAY`, and finishes when the client has answered and the streams are over.
            Pin::new(&mut hyper).graceful_shutdown();
            is_going_away = true;
            connection.stop.set(stop.filter(|&stop| stop == Stop::Abort));
        }
        if let Poll::Ready(result) = Pin::new(&mut hyper).poll(cx) {
            return Poll::Ready(if result.is_ok() { Ending::GoAway } else { Ending::Refused });
        }
        let Ok(traffic) = connection.flush(cx) else { return Poll::Ready(Ending::Idle) };
        if !is_going_away {
            return Poll::Pending;
        }
        let has_streams =
            session.streams.get() > 0 || connection.has_upload() || connection.has_tunnel();
        if connection.stop.get().is_some() {
            // Node's client would take a plain close for the end of each response.
            return Poll::Ready(if has_streams { Ending::Reset } else { Ending::Idle });
        }
        if has_streams || traffic.is_blocked {
            grace.cancel();
            return Poll::Pending;
        }
        grace.poll(cx, &connection.socket, GOAWAY_GRACE).map(|()| Ending::GoAway)
    })
    .await
}

/// A browser sends each cookie as a field of its own, and a handler expects one (RFC 9113 8.2.3).
fn join_cookies(headers: &mut HeaderMap) {
    if headers.len() > headers.keys_len()
        && let Entry::Occupied(mut cookies) = headers.entry(COOKIE)
    {
        let joined = Vec::from_iter(cookies.iter().map(HeaderValue::as_bytes)).join(&b"; "[..]);
        let mut joined = HeaderValue::try_from(joined).expect("its parts were header values");
        joined.set_sensitive(cookies.iter().any(HeaderValue::is_sensitive));
        cookies.insert(joined);
    }
}

/// What the streams of one connection share.
struct Session {
    connection: Rc<Connection>,
    /// How many [`Stream`]s there are.
    streams: Cell<usize>,
    /// hyper calls the service for a new stream, and then has the executor run that stream's task. This
    /// takes the stream from the one to the other.
    starting: Cell<Option<Rc<Stream>>>,
}

/// One stream, for as long as its task runs or hyper has a piece of its response.
struct Stream {
    session: Rc<Session>,
    state: Arc<StreamState>,
    /// The bytes that hyper has been given, and has not sent.
    unsent: Cell<usize>,
    has_progressed: Cell<bool>,
    /// hyper has been given the whole response.
    is_complete: Cell<bool>,
}

impl Stream {
    fn new(session: Rc<Session>) -> Rc<Self> {
        session.streams.update(|count| count + 1);
        Rc::new(Stream {
            session,
            state: Arc::default(),
            unsent: Cell::new(0),
            has_progressed: Cell::new(true),
            is_complete: Cell::new(false),
        })
    }

    /// Leaves out a body that must not be sent, which hyper does for HTTP/1 only.
    fn respond(self: &Rc<Self>, mut response: Response<Outgoing>) -> Response<Pieces> {
        self.state.has_responded.store(true, Relaxed);
        let (method, status) = (response.body().method(), response.status());
        let opens_tunnel = method == Method::CONNECT && status.is_success();
        let has_content = !matches!(status, StatusCode::NO_CONTENT | StatusCode::NOT_MODIFIED);
        if opens_tunnel || !has_content || method == Method::HEAD {
            let length = mem::take(&mut response.body_mut().body).size_hint().exact();
            if opens_tunnel || status == StatusCode::NO_CONTENT {
                response.headers_mut().remove(CONTENT_LENGTH);
            } else if let Some(length @ 1..) = length.filter(|_| has_content) {
                response.headers_mut().entry(CONTENT_LENGTH).or_insert(length.into());
            }
        }
        self.is_complete.set(response.body().is_end_stream());
        response.map(|body| Pieces { body, rest: Bytes::new(), stream: self.clone() })
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.session.streams.update(|count| count - 1);
    }
}

pin_project_lite::pin_project! {
    /// The service's future. An `async` block would hold `answer` twice.
    struct Responding<F> {
        #[pin]
        answer: F,
        stream: Rc<Stream>,
    }
}

impl<F: Future<Output = Result<Response<Outgoing>, E>>, E> Future for Responding<F> {
    type Output = Result<Response<Pieces>, E>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        this.answer.poll(cx).map_ok(|response| this.stream.respond(response))
    }
}

/// A response's body, in pieces of at most [`MAX_PIECE`].
struct Pieces {
    body: Outgoing,
    /// What is left of a larger piece of the body's.
    rest: Bytes,
    stream: Rc<Stream>,
}

impl HttpBody for Pieces {
    type Data = Piece;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Piece>>>> {
        let Pieces { body, rest, stream } = &mut *self;
        let mut frame = match rest.len() {
            0 => ready!(Pin::new(&mut *body).poll_frame(cx)?),
            // A copy, or a stream that stalls at its last piece would keep the whole buffer alive.
            1..=MAX_PIECE => Some(Frame::data(Bytes::copy_from_slice(&mem::take(rest)))),
            _ => Some(Frame::data(mem::take(rest))),
        };
        match frame.as_mut().and_then(Frame::data_mut) {
            Some(data) => {
                if data.len() > MAX_PIECE {
                    *rest = data.split_off(MAX_PIECE);
                }
                stream.unsent.update(|unsent| unsent + data.len());
                stream.is_complete.set(rest.is_empty() && body.is_end_stream());
            }
            None => stream.is_complete.set(true),
        }
        let to_piece = |bytes| Piece { bytes, stream: stream.clone() };
        Poll::Ready(frame.map(|frame| Ok(frame.map_data(to_piece))))
    }

    fn is_end_stream(&self) -> bool {
        self.stream.is_complete.get()
    }

    /// hyper asks only before the first piece, when nothing is left over.
    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

/// Bytes of a response, which tell their stream when they are sent.
struct Piece {
    bytes: Bytes,
    stream: Rc<Stream>,
}

impl Buf for Piece {
    fn remaining(&self) -> usize {
        self.bytes.len()
    }

    fn chunk(&self) -> &[u8] {
        &self.bytes
    }

    fn advance(&mut self, count: usize) {
        self.bytes.advance(count);
        self.stream.unsent.update(|unsent| unsent - count);
        self.stream.has_progressed.set(true);
        self.stream.session.connection.note_progress();
    }
}

/// Runs hyper's tasks. It is the connection's socket that keeps the loop alive, and not these.
#[derive(Clone)]
struct Spawner(Rc<Session>);

impl<F: Future<Output = ()> + 'static> rt::Executor<F> for Spawner {
    fn execute(&self, task: F) {
        let client = self.0.connection.client.clone();
        match self.0.starting.take() {
            Some(stream) => {
                let origin = Some(Origin { client, stream: Some(stream.state.clone()) });
                spawn(StreamTask { task, stream, origin, stall: Stall::default() }).set_ref(false)
            }
            // hyper's only other task writes to a tunnel.
            None => {
                let tunnel = Tunnel::new(client);
                spawn(async move { (task.await, drop(tunnel)) }).set_ref(false)
            }
        }
    }
}

pin_project_lite::pin_project! {
    /// hyper's task for a stream, which ends early if the client stalls.
    struct StreamTask<F> {
        #[pin]
        task: F,
        stream: Rc<Stream>,
        origin: Option<Origin>,
        stall: Stall,
    }
}

impl<F: Future<Output = ()>> Future for StreamTask<F> {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let this = self.project();
        let is_done = poll_as(this.origin, || this.task.poll(cx)).is_ready();
        if !is_done {
            ready!(this.stall.poll(cx, this.stream));
        }
        if !is_done || !this.stream.is_complete.get() {
            this.stream.state.cancelled.set();
        }
        Poll::Ready(())
    }
}

/// Times a stream's wait for window.
#[derive(Default)]
struct Stall {
    next_tick: Option<EventListener>,
    /// How many ticks have counted against the client.
    waited: usize,
    /// How much the connection had sent when the stream last made progress.
    sent: u64,
}

impl Stall {
    fn poll(&mut self, cx: &mut Context<'_>, stream: &Stream) -> Poll<()> {
        let connection = &stream.session.connection;
        let clock = &connection.server.state.clock;
        while stream.unsent.get() > 0 {
            ready!(clock.poll_tick(cx, &mut self.next_tick));
            if stream.has_progressed.take() {
                (self.waited, self.sent) = (0, connection.wire.total_sent());
            } else if connection.has_delivered(self.sent) {
                // Otherwise the stream is waiting for a slow link, and the connection times that.
                self.waited += 1;
            }
            if clock.is_over(self.waited, connection.limits().idle_timeout) {
                return Poll::Ready(());
            }
        }
        Poll::Pending
    }
}
