//! HTTP/1.0 and 1.1, by hyper's server. After each poll of it, the connection's task does three things
//! that hyper does not:
//!
//! - It looks whether the client has left. hyper would miss that behind bytes that it has not read.
//! - It starts the header timeout when a next request begins. hyper's own would time an idle
//!   connection too.
//! - When the server closes, it waits a moment for one more request. hyper's graceful shutdown closes
//!   an idle connection at once, even if a request is waiting in its socket.

use super::connection::{Connection, Grace, Stage, Stop};
use super::exchange::{Handler, answer};
use super::linger::Ending;
use super::request::{Request, poll_as};
use super::shared::{Origin, Tunnel};
use hyper::body::{Body, Incoming};
use hyper::header::EXPECT;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use std::future::poll_fn;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, Waker};
use std::time::SystemTime;

/// The largest read of an upload, and about the most of a streamed response that waits for the socket.
const MAX_BUFFER: usize = 256 * 1024;

/// Why the task has stopped polling hyper.
enum Outcome {
    Finished(hyper::Result<()>),
    Stopped(Stop),
    /// The client has left, or the stream has failed.
    Gone,
}

pub(super) async fn serve(connection: &Rc<Connection>, handler: &impl Handler) -> Ending {
    let Connection { client, socket, wire, .. } = &**connection;
    let max_header_size = connection.limits().max_header_size;
    let service = service_fn(|mut request| {
        ask_for_body(&mut request);
        answer(connection, None, handler, request)
    });
    let mut hyper = http1::Builder::new()
        .half_close(true)
        .header_read_timeout(None)
        .max_header_size(max_header_size)
        .max_buf_size(MAX_BUFFER.max(max_header_size))
        .serve_connection(wire.lend(), service)
        .with_upgrades();

    let mut origin = Some(Origin { client: client.clone(), stream: None });
    let mut grace = Grace::default();
    let outcome = poll_fn(|cx| {
        if let Some(stop) = connection.stop.get() {
            return Poll::Ready(Outcome::Stopped(stop));
        }
        let had_upload = connection.has_upload();
        if let Poll::Ready(result) = poll_as(&mut origin, || Pin::new(&mut hyper).poll(cx)) {
            return Poll::Ready(Outcome::Finished(result));
        }
        let Ok(traffic) = connection.flush(cx) else { return Poll::Ready(Outcome::Gone) };
        let is_answering = connection.exchanges.get() > 0;
        if (is_answering || connection.has_upload()) && socket.has_hung_up(cx) {
            client.disconnected.set();
            if is_answering && has_left(connection) {
                return Poll::Ready(Outcome::Gone);
            }
        }

        // Bytes that were read since the last response begin a request, unless they may be an upload's.
        let may_be_upload = had_upload || client.uploads.is_abandoned.load(Relaxed);
        if traffic.has_read_last && !is_answering && !may_be_upload {
            connection.set_stage(Stage::Head);
        }

        // A closing server's responses say `Connection: close`, after which hyper finishes by itself.
        if connection.is_server_closing() {
            if is_answering || traffic.is_blocked || connection.stage() == Stage::Head {
                grace.cancel();
            } else if grace.poll(cx, socket, connection.request_grace()).is_ready() {
                Pin::new(&mut hyper).graceful_shutdown();
                cx.waker().wake_by_ref();
            }
        }
        Poll::Pending
    })
    .await;

    if !matches!(outcome, Outcome::Finished(Ok(()))) {
        // This comes first, so that a handler or a stream hears of it as it is dropped.
        client.disconnected.set();
    }
    drop(hyper);
    if wire.detect_upgrade() {
        return serve_upgraded(connection).await;
    }
    ending_after(outcome, connection)
}

/// hyper sends `100 Continue` only if the body is polled before there is a response, and a handler that
/// streams the body back responds first. So, as in Node, it is always sent.
#[inline]
fn ask_for_body(request: &mut Request<Incoming>) {
    if !request.body().is_end_stream() && request.headers().contains_key(EXPECT) {
        // This loses nothing: hyper reads no body until the service's `call` has returned.
        let polled =
            Pin::new(request.body_mut()).poll_frame(&mut Context::from_waker(Waker::noop()));
        debug_assert!(polled.is_pending());
    }
}

/// Whether to give up the request of a client that has hung up. A handler that is reading its upload
/// first gets the rest of that, or the error which says that it broke off.
fn has_left(connection: &Connection) -> bool {
    let is_reading = connection.client.uploads.is_reading.load(Relaxed);
    !(connection.limits().half_close || is_reading) || connection.socket.is_broken()
}

fn ending_after(outcome: Outcome, connection: &Connection) -> Ending {
    let is_abandoned = connection.client.uploads.is_abandoned.load(Relaxed);
    match outcome {
        Outcome::Finished(Ok(())) if is_abandoned => Ending::Refused,
        Outcome::Finished(Ok(())) => Ending::Agreed,
        _ if connection.is_close_delimited.get() => Ending::Reset,
        Outcome::Finished(Err(error)) if error.is_parse() => Ending::Refused,
        Outcome::Stopped(Stop::Timeout) if connection.stage() == Stage::Head => {
            let date = httpdate::fmt_http_date(SystemTime::now());
            let head = "HTTP/1.1 408 Request Timeout\r\nconnection: close\r\ncontent-length: 0";
            connection.wire.gather(format!("{head}\r\ndate: {date}\r\n\r\n").as_bytes());
            Ending::Refused
        }
        _ => Ending::Idle,
    }
}

/// Waits while the application has the stream.
async fn serve_upgraded(connection: &Connection) -> Ending {
    let Connection { client, socket, wire, .. } = connection;
    let _tunnel = Tunnel::new(client.clone());
    let mut is_flushed = false;
    poll_fn(|cx| {
        // Only until the `101` has gone: a stream may keep just one waker, which must be the writer's.
        is_flushed = is_flushed || wire.poll_flush(cx).is_ready();
        if socket.has_hung_up(cx) {
            client.disconnected.set();
        }
        if connection.stop.get().is_some() { Poll::Ready(()) } else { wire.poll_returned(cx) }
    })
    .await;
    connection.note_progress();
    Ending::Idle
}
