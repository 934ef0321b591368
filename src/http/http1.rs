//! HTTP/1.0 and 1.1, by hyper.
//!
//! hyper does not say what it is waiting for, so after each poll the task works that out from the
//! traffic on the wire. A poll in which hyper only asked for bytes, with no exchange or upload open,
//! proves that it is between requests and has nothing left to write.
//!
//! At such a point hyper can be dropped, and made anew when bytes come. That is done for three reasons:
//!
//! - A dormant connection frees hyper's buffers, which never shrink.
//! - After its first large message, a connection changes to the settings that suit those.
//! - A closing server sees whether the buffers hold the start of another request, which hyper's own
//!   graceful shutdown would drop.

use super::activity::Cut;
use super::connection::{Connection, REQUEST_GRACE, await_client};
use super::exchange::answer;
use super::linger::Ending;
use super::message::{Handler, Request};
use super::notices::as_connection_of;
use hyper::body::Bytes;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};

const HEAD_TIMED_OUT: &[u8] =
    b"HTTP/1.1 408 Request Timeout\r\nconnection: close\r\ncontent-length: 0\r\n\r\n";

/// The largest read of an upload, and the most of a response that waits for the socket: at first, and
/// once the connection has carried a large message.
const MAX_BUFFER: usize = 64 * 1024;
const MAX_BULK_BUFFER: usize = 256 * 1024;

/// What a connection remembers while it has no hyper.
#[derive(Default)]
struct History {
    /// The last hyper was dropped with part of a request's head.
    is_mid_head: bool,
    /// The connection has carried a large message.
    is_bulk: bool,
}

/// Why the task has stopped polling hyper.
enum Stop {
    /// hyper is between requests.
    Idle,
    Finished(hyper::Result<()>),
    Cut(Cut),
    /// The client has left, or the stream has failed.
    Gone,
}

pub(super) async fn serve(connection: &Rc<Connection>, handler: &Rc<impl Handler>) -> Ending {
    let Connection { server, activity, wire, .. } = &**connection;
    let mut history = History::default();
    loop {
        // Boxed, so that a dormant connection does not keep the room for hyper.
        let (stop, unparsed) = Box::pin(run_hyper(connection, handler, &mut history)).await;
        if !matches!(stop, Stop::Idle) {
            return ending_after(stop, connection).await;
        }
        wire.shrink();
        // Some clients send an empty line after a body, which begins no request.
        history.is_mid_head = !unparsed.trim_ascii().is_empty();
        if history.is_mid_head {
            wire.unread(&unparsed);
            continue;
        }
        drop(unparsed);
        let input = poll_fn(|cx| wire.poll_has_input(cx));
        match await_client(server, activity, REQUEST_GRACE, input).await {
            Some(true) => {}
            Some(false) => return Ending::Agreed,
            None => return Ending::Idle,
        }
    }
}

/// Serves requests until there is a reason to stop. Also returns what hyper had read and not parsed.
async fn run_hyper(
    connection: &Rc<Connection>,
    handler: &Rc<impl Handler>,
    history: &mut History,
) -> (Stop, Bytes) {
    let Connection { server, activity, wire, total_requests, .. } = &**connection;
    let service = service_fn(|request: Request<hyper::body::Incoming>| {
        answer(connection, &**handler, request)
    });
    let is_set_for_bulk = history.is_bulk;
    let max_buffer = if is_set_for_bulk { MAX_BULK_BUFFER } else { MAX_BUFFER };
    let mut hyper = http1::Builder::new()
        // The task watches for the client's end itself, because hyper misses one behind unread bytes.
        .half_close(true)
        // Copying a small response is much cheaper than hyper's queue of slices, and a large one dearer.
        .writev(is_set_for_bulk)
        .max_buf_size(max_buffer.max(server.limits.max_header_size))
        .header_read_timeout(None)
        .max_header_size(server.limits.max_header_size)
        .serve_connection(wire.lend(), service)
        .with_upgrades();
    // Stopping in the same unfinished head again would get nowhere.
    let stuck_at = history.is_mid_head.then(|| total_requests.get());
    let mut poll = |cx: &mut Context<'_>| {
        if let Some(cut) = activity.cut_reason() {
            return Poll::Ready(Stop::Cut(cut));
        }
        if server.is_closing() {
            wire.note_server_closing();
        }
        let was_busy = is_busy(connection);
        if let Poll::Ready(outcome) = Pin::new(&mut hyper).poll(cx) {
            return Poll::Ready(Stop::Finished(outcome));
        }
        let Ok(state) = follow_poll(connection, cx, was_busy, history) else {
            // One last poll lets a handler that awaits `disconnected` see it before it is dropped.
            connection.client.disconnected.set();
            return Poll::Ready(match Pin::new(&mut hyper).poll(cx) {
                Poll::Ready(outcome) => Stop::Finished(outcome),
                Poll::Pending => Stop::Gone,
            });
        };
        let wants_stop =
            server.is_closing() || activity.is_dormant() || history.is_bulk != is_set_for_bulk;
        if !wants_stop || stuck_at == Some(total_requests.get()) {
            return Poll::Pending;
        }
        match state {
            State::Idle => return Poll::Ready(Stop::Idle),
            State::MaybeIdle => cx.waker().wake_by_ref(),
            // Only hyper knows whether the rest of that body is still to come.
            State::BodyKept if server.is_closing() && !activity.socket.has_unread_bytes() => {
                Pin::new(&mut hyper).graceful_shutdown();
                return Pin::new(&mut hyper).poll(cx).map(Stop::Finished);
            }
            State::BodyKept | State::Busy => {}
        }
        Poll::Pending
    };
    let mut client = Some(connection.client.clone());
    let stop = poll_fn(|cx| as_connection_of(&mut client, || poll(cx))).await;
    let unparsed = matches!(stop, Stop::Idle).then(|| hyper.into_parts()).flatten();
    (stop, unparsed.map(|parts| parts.read_buf).unwrap_or_default())
}

/// What one poll has shown of hyper.
enum State {
    Idle,
    /// It has just finished something, and one more poll will tell.
    MaybeIdle,
    /// The response is over, but the application still holds the request's body.
    BodyKept,
    Busy,
}

#[inline]
fn is_busy(connection: &Connection) -> bool {
    connection.open_exchanges.get() > 0 || connection.activity.uploads.any_open()
}

/// Sends what hyper has written, and tells the timeouts what it now waits for. Fails if the client
/// has gone.
#[inline]
fn follow_poll(
    connection: &Connection,
    cx: &mut Context<'_>,
    was_busy: bool,
    history: &mut History,
) -> io::Result<State> {
    let Connection { activity, wire, .. } = connection;
    let traffic = wire.send(cx)?;
    history.is_bulk |= traffic.is_bulk;
    if traffic.sent {
        activity.sent();
    }
    if connection.open_exchanges.get() > 0 {
        return watch_for_hang_up(connection, cx).map(|()| State::Busy);
    }
    if activity.uploads.any_open() {
        return Ok(if traffic.write_blocked { State::Busy } else { State::BodyKept });
    }
    if traffic.unanswered && !was_busy {
        activity.head_began();
    }
    Ok(if traffic.write_blocked {
        State::Busy
    } else if was_busy || traffic.received || traffic.wrote {
        State::MaybeIdle
    } else if traffic.read_blocked {
        State::Idle
    } else {
        State::Busy
    })
}

/// hyper does not read while it waits for us, so it would miss a client that leaves meanwhile.
fn watch_for_hang_up(connection: &Connection, cx: &mut Context<'_>) -> io::Result<()> {
    let Connection { server, activity, wire, client, .. } = connection;
    if activity.has_client_ended() {
        return Ok(());
    }
    // Reading ahead sees the end of TLS too. Behind unread bytes, only the socket can tell.
    let input =
        if activity.uploads.any_open() { Poll::Ready(true) } else { wire.poll_has_input(cx) };
    let has_ended = match input {
        Poll::Pending => false,
        Poll::Ready(has_input) => !has_input || activity.socket.poll_hang_up(cx).is_ready(),
    };
    if has_ended {
        activity.note_client_ended();
        client.disconnected.set();
        if !server.limits.half_close || activity.socket.is_broken() {
            return Err(io::ErrorKind::ConnectionAborted.into());
        }
    }
    Ok(())
}

async fn ending_after(stop: Stop, connection: &Connection) -> Ending {
    let Connection { activity, wire, .. } = connection;
    if let Stop::Finished(_) | Stop::Gone = stop {
        // The last poll of hyper may have written straight to the stream.
        activity.sent();
    }
    match stop {
        Stop::Finished(Ok(())) if wire.detect_upgrade() => serve_upgraded(connection).await,
        Stop::Finished(Ok(())) if activity.uploads.is_abandoned() => Ending::Refused,
        Stop::Finished(Ok(())) => Ending::Agreed,
        _ if connection.is_close_delimited.get() => Ending::Reset,
        Stop::Finished(Err(error)) if error.is_parse() => Ending::Refused,
        Stop::Cut(Cut::HeaderTimeout) => {
            wire.gather(HEAD_TIMED_OUT);
            Ending::Refused
        }
        _ => Ending::Idle,
    }
}

/// The application has the stream now, and timing it is the application's job.
async fn serve_upgraded(connection: &Connection) -> Ending {
    let Connection { activity, wire, client, .. } = connection;
    activity.upgraded();
    let mut is_flushed = false;
    poll_fn(|cx| {
        // Only until the `101` has gone: a stream may keep just one waker, which must be the writer's.
        is_flushed = is_flushed || connection.poll_flush(cx).is_ready();
        if activity.socket.poll_hang_up(cx).is_ready() {
            client.disconnected.set();
        }
        if activity.cut_reason().is_some() { Poll::Ready(()) } else { wire.poll_returned(cx) }
    })
    .await;
    activity.sent();
    Ending::Idle
}
