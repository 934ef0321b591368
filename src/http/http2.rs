//! HTTP/2, by the h2 crate. The connection's task polls h2, and each stream is a task of its own.
//!
//! hyper's layer over h2 is left out, because it cannot answer `Expect: 100-continue`, and hides the
//! flow control that tells a reading client from one that only pings.
//!
//! A stream hands h2 no more than the client's window allows. So each piece that it hands over is
//! progress that the client has made, and a stream that waits for window is waiting for the client.

use super::connection::Connection;
use super::exchange::{Outgoing, answer};
use super::incoming::Source;
use super::latch::Latch;
use super::linger::Ending;
use super::message::{Handler, Request, Response};
use super::notices::Notices;
use super::tunnel::Tunnel;
use crate::spawn;
use crate::time::{Sleep, sleep, timeout};
use h2::server::SendResponse;
use h2::{Reason as ErrorCode, RecvStream, SendStream};
use hyper::body::{Body as _, Bytes};
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::{Method, StatusCode};
use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::io;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::{Duration, SystemTime};

/// How every HTTP/2 connection begins, with TLS or without.
pub(super) const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";

const MAX_STREAMS: u32 = 200;

/// How much of one upload may wait for its handler. The connection's window has room for that much on
/// every stream, so that unread uploads never hold up another.
const STREAM_WINDOW: u32 = 256 * 1024;

/// How much of one response may wait for the socket.
const SEND_BUFFER: usize = 256 * 1024;

/// How long a client with no open stream gets to acknowledge `GOAWAY`. One that is not reading never does.
const GOAWAY_GRACE: Duration = Duration::from_secs(1);

/// A stream that waits for window looks this often, in one idle timeout, at whether anything moves.
const LOOKS_PER_TIMEOUT: u32 = 16;

/// What a broken response ends with. Node's client takes `CANCEL` for a normal end.
const BROKEN: ErrorCode = ErrorCode::INTERNAL_ERROR;

/// What the streams of one connection share.
struct Session<H> {
    connection: Rc<Connection>,
    handler: Rc<H>,
    /// How often a stream that had to wait for window has been given some.
    windows_granted: Cell<u64>,
}

pub(super) async fn serve(connection: &Rc<Connection>, handler: &Rc<impl Handler>) -> Ending {
    let Connection { server, activity, wire, .. } = &**connection;
    let handshake = h2::server::Builder::new()
        .max_concurrent_streams(MAX_STREAMS)
        .initial_window_size(STREAM_WINDOW)
        .initial_connection_window_size(STREAM_WINDOW * MAX_STREAMS)
        .max_send_buffer_size(SEND_BUFFER)
        .max_header_list_size(server.limits.max_header_size.try_into().unwrap_or(u32::MAX))
        .handshake::<_, Bytes>(wire.lend());
    // This never waits: the preface has been read ahead, and our settings are gathered.
    let Ok(mut h2) = handshake.await else { return Ending::Idle };
    let session = Rc::new(Session {
        connection: connection.clone(),
        handler: handler.clone(),
        windows_granted: Cell::new(0),
    });

    let mut goaway_grace = None::<Sleep>;
    let (mut ending, mut was_blocked) = (Ending::Idle, false);
    poll_fn(|cx| {
        if activity.cut_reason().is_some() {
            h2.abrupt_shutdown(if h2.has_streams() { BROKEN } else { ErrorCode::NO_ERROR });
            let _ = h2.poll_closed(cx);
            return Poll::Ready(());
        }
        if server.is_closing() && goaway_grace.is_none() {
            h2.graceful_shutdown();
            goaway_grace = Some(sleep(GOAWAY_GRACE));
        }
        let had_streams = server.is_closing() && h2.has_streams();
        while let Poll::Ready(accepted) = h2.poll_accept(cx) {
            match accepted {
                Some(Ok((request, reply))) => {
                    spawn(serve_stream(session.clone(), request, reply)).set_ref(false)
                }
                Some(Err(_)) => {
                    ending = Ending::Refused;
                    return Poll::Ready(());
                }
                None => {
                    if had_streams {
                        ending = Ending::Acknowledging;
                    }
                    return Poll::Ready(());
                }
            }
        }
        let Ok(traffic) = wire.send(cx) else { return Poll::Ready(()) };
        // Other writes may be mere answers to pings. The streams report their own progress.
        if was_blocked && traffic.sent {
            activity.sent();
        }
        was_blocked = traffic.write_blocked;
        if activity.is_dormant() {
            wire.shrink();
        }
        if had_streams {
            ending = Ending::Acknowledging;
        }
        if let Some(grace) = &mut goaway_grace
            && Pin::new(grace).poll(cx).is_ready()
            && !(h2.has_streams() || was_blocked || activity.socket.has_unread_bytes())
        {
            // This `GOAWAY` names the last request that we took, so the client can repeat later ones.
            h2.abrupt_shutdown(ErrorCode::NO_ERROR);
            ending = Ending::Acknowledging;
            cx.waker().wake_by_ref();
        }
        Poll::Pending
    })
    .await;
    ending
}

/// The stream cannot go on: the client has reset it or stalled, the connection is gone, or the body failed.
struct Broken;

impl From<h2::Error> for Broken {
    fn from(_: h2::Error) -> Self {
        Broken
    }
}

async fn serve_stream<H: Handler>(
    session: Rc<Session<H>>,
    mut request: Request<RecvStream>,
    mut reply: SendResponse<Bytes>,
) {
    let cancelled = Arc::new(Latch::default());
    let client = session.connection.client.clone();
    request.extensions_mut().insert(Notices { client, cancelled: Some(cancelled.clone()) });
    let responding = async {
        if expects_continue(&request) {
            let mut go_on = Response::new(());
            *go_on.status_mut() = StatusCode::CONTINUE;
            reply.send_informational(go_on)?;
        }
        let is_head = request.method() == Method::HEAD;
        let (request, tunnel) = adopt_body(request).await.map_err(|_| Broken)?;
        let Session { connection, handler, .. } = &*session;
        let mut answer = pin!(answer(connection, &**handler, request));
        let Ok(mut response) = poll_fn(|cx| {
            unless_reset(cx, &cancelled, |cx| answer.as_mut().poll(cx), |cx| reply.poll_reset(cx))
        })
        .await?;

        if let Some(tunnel) = tunnel.filter(|_| response.status().is_success()) {
            response.headers_mut().remove(header::CONTENT_LENGTH);
            response.body_mut().body = tunnel.open();
        }
        let (head, body) = split_response(response, is_head);
        let stream = reply.send_response(head, body.is_none())?;
        connection.activity.sent();
        match body {
            Some(body) => session.send_body(body, stream, &cancelled).await,
            None => Ok(()),
        }
    };
    if responding.await.is_err() {
        reply.send_reset(BROKEN);
        cancelled.set();
    }
}

async fn adopt_body(request: Request<RecvStream>) -> io::Result<(Request<Source>, Option<Tunnel>)> {
    if request.method() != Method::CONNECT {
        let remaining = content_length(&request);
        return Ok((request.map(|stream| Source::Http2 { stream, remaining }), None));
    }
    let (mut head, stream) = request.into_parts();
    let (tunnel, upgrade) = Box::pin(Tunnel::new(stream)).await?;
    if let Some(upgrade) = upgrade {
        head.extensions.insert(upgrade);
    }
    Ok((Request::from_parts(head, Source::Empty), Some(tunnel)))
}

/// Polls a handler or its body, and gives up if the client has reset the stream. One last poll lets
/// code that awaits `disconnected` see that before it is dropped.
fn unless_reset<T>(
    cx: &mut Context<'_>,
    cancelled: &Latch,
    mut poll: impl FnMut(&mut Context<'_>) -> Poll<T>,
    poll_reset: impl FnOnce(&mut Context<'_>) -> Poll<Result<ErrorCode, h2::Error>>,
) -> Poll<Result<T, Broken>> {
    if let Poll::Ready(value) = poll(cx) {
        return Poll::Ready(Ok(value));
    }
    let _ = ready!(poll_reset(cx));
    cancelled.set();
    let _ = poll(cx);
    Poll::Ready(Err(Broken))
}

impl<H> Session<H> {
    async fn send_body(
        &self,
        mut body: Outgoing,
        mut stream: SendStream<Bytes>,
        cancelled: &Latch,
    ) -> Result<(), Broken> {
        let sending = async {
            loop {
                let frame = poll_fn(|cx| {
                    let poll = |cx: &mut Context<'_>| Pin::new(&mut body).poll_frame(cx);
                    unless_reset(cx, cancelled, poll, |cx| stream.poll_reset(cx))
                });
                let Some(frame) = frame.await? else {
                    return Ok(stream.send_data(Bytes::new(), true)?);
                };
                let mut data = match frame.map_err(|_| Broken)?.into_data() {
                    Ok(data) => data,
                    Err(frame) => match frame.into_trailers() {
                        Ok(trailers) => return Ok(stream.send_trailers(trailers)?),
                        Err(_) => continue,
                    },
                };
                let is_last = body.is_end_stream();
                while !data.is_empty() {
                    stream.reserve_capacity(data.len().min(SEND_BUFFER));
                    let window = match stream.capacity() {
                        0 => Box::pin(self.wait_for_window(&mut stream)).await?,
                        window => window,
                    };
                    let piece = data.split_to(window.min(data.len()));
                    let ends = is_last && data.is_empty();
                    stream.send_data(piece, ends)?;
                    self.connection.activity.sent();
                    if ends {
                        return Ok(());
                    }
                }
            }
        };
        // Before `stream` is dropped, which would reset it with `CANCEL`.
        sending.await.inspect_err(|_| stream.send_reset(BROKEN))
    }

    /// Fails after an idle timeout in which no waiting stream got window and the send queue did not
    /// shrink. While either moves, this stream may just be waiting for its share of a slow link.
    async fn wait_for_window(&self, stream: &mut SendStream<Bytes>) -> Result<usize, Broken> {
        let Connection { server, activity, .. } = &*self.connection;
        let period = server.limits.idle_timeout / LOOKS_PER_TIMEOUT;
        let (mut granted, mut send_queue, mut looks_in_vain) = (0, usize::MAX, 0);
        while looks_in_vain <= LOOKS_PER_TIMEOUT {
            if let Ok(window) = timeout(period, poll_fn(|cx| stream.poll_capacity(cx))).await {
                self.windows_granted.update(|count| count + 1);
                return Ok(window.ok_or(Broken)??);
            }
            let before = (granted, send_queue);
            (granted, send_queue) = (self.windows_granted.get(), activity.socket.send_queue_size());
            let has_moved = granted > before.0 || send_queue < before.1;
            looks_in_vain = if has_moved { 0 } else { looks_in_vain + 1 };
        }
        Err(Broken)
    }
}

fn expects_continue(request: &Request<RecvStream>) -> bool {
    let expectation = request.headers().get(header::EXPECT).map(HeaderValue::as_bytes);
    expectation.is_some_and(|it| it.eq_ignore_ascii_case(b"100-continue"))
        && !request.body().is_end_stream()
}

/// h2 has checked it, and holds the client to it.
fn content_length(request: &Request<RecvStream>) -> Option<u64> {
    request.headers().get(header::CONTENT_LENGTH)?.to_str().ok()?.parse().ok()
}

/// Completes the head for HTTP/2, and leaves out a body that is empty or must not be sent.
fn split_response(response: Response<Outgoing>, is_head: bool) -> (Response<()>, Option<Outgoing>) {
    let (mut head, body) = response.into_parts();
    remove_connection_headers(&mut head.headers);
    head.headers.entry(header::DATE).or_insert_with(date);
    let has_content = !matches!(head.status, StatusCode::NO_CONTENT | StatusCode::NOT_MODIFIED);
    if head.status == StatusCode::NO_CONTENT {
        head.headers.remove(header::CONTENT_LENGTH);
    }
    let body = Some(body).filter(|body| has_content && !body.is_end_stream());
    if let Some(length) = body.as_ref().and_then(|body| body.size_hint().exact()) {
        head.headers.entry(header::CONTENT_LENGTH).or_insert_with(|| length.into());
    }
    (Response::from_parts(head, ()), body.filter(|_| !is_head))
}

/// HTTP/2 forbids the headers with which HTTP/1 manages its connection (RFC 9113, 8.2.2).
fn remove_connection_headers(headers: &mut HeaderMap) {
    const NAMES: [&str; 6] =
        ["connection", "keep-alive", "proxy-connection", "te", "transfer-encoding", "upgrade"];
    if !headers.keys().any(|name| NAMES.contains(&name.as_str())) {
        return;
    }
    let lists: Vec<_> = headers.get_all(header::CONNECTION).iter().cloned().collect();
    let listed =
        lists.iter().filter_map(|list| list.to_str().ok()).flat_map(|list| list.split(','));
    for name in listed.map(str::trim).chain(NAMES) {
        headers.remove(name);
    }
}

/// The `Date` header, formatted once a second.
fn date() -> HeaderValue {
    thread_local! {
        static LATEST: RefCell<Option<(u64, HeaderValue)>> = const { RefCell::new(None) };
    }
    let now = SystemTime::now();
    let second = now.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |since| since.as_secs());
    LATEST.with_borrow_mut(|latest| {
        latest.take_if(|(formatted_at, _)| *formatted_at != second);
        let format = || httpdate::fmt_http_date(now).try_into().expect("a date is ASCII");
        latest.get_or_insert_with(|| (second, format())).1.clone()
    })
}
