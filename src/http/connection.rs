//! One connection, from its handshake to its close.

use super::activity::Activity;
use super::exchange::{Client, service};
use super::roster::Seat;
use super::wire::{Transport, Wire};
use super::{Executor, Handler};
use crate::time::timeout;
use hyper::server::conn::{http1, http2};
use std::future::poll_fn;
use std::io;
use std::net::SocketAddr;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::task::{Context, Poll};
use std::time::Duration;

/// How every HTTP/2 connection begins, with TLS or without.
const HTTP2_PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";

const HEAD_TIMED_OUT: &[u8] =
    b"HTTP/1.1 408 Request Timeout\r\nconnection: close\r\ncontent-length: 0\r\n\r\n";

/// A connection keeps its buffers at the size they have grown to, so it is far below hyper's default.
const HYPER_BUFFER: usize = 64 * 1024;

/// Closing a socket with unread bytes resets it, which can destroy the answer on its way. So a
/// client that is refused while it still sends gets this long to notice.
const LINGER: Duration = Duration::from_secs(2);

/// A connection's task. Its I/O errors are the client's affair, so they only end it.
pub(super) async fn serve<T: Transport>(
    seat: Seat,
    address: SocketAddr,
    handshake: impl Future<Output = io::Result<T>>,
    handler: Rc<impl Handler>,
) {
    let activity = seat.occupy(poll_fn(|cx| Poll::Ready(cx.waker().clone())).await);
    let client = Rc::new(Client { address, activity, roster: seat.roster.clone() });
    let life = pin!(async {
        let opening = pin!(async {
            let wire = Wire::new(handshake.await?);
            let is_http2 = poll_fn(|cx| wire.poll_starts_with(cx, HTTP2_PREFACE)).await?;
            io::Result::Ok((wire, is_http2))
        });
        // Each protocol's state is boxed, so that a connection pays only for the one it speaks.
        match unless(|| client.roster.is_closing(), opening).await? {
            (wire, false) => Box::pin(serve_http1(&wire, &client, handler)).await,
            (wire, true) => Box::pin(serve_http2(&wire, &client, handler)).await,
        }
    });
    let _ = unless(|| client.activity.is_cut(), life).await;
}

/// Awaits `future`, but gives up after a poll at which `stop` holds. Whoever makes it hold wakes us.
async fn unless<R>(
    stop: impl Fn() -> bool,
    mut future: Pin<&mut impl Future<Output = io::Result<R>>>,
) -> io::Result<R> {
    poll_fn(|cx| match future.as_mut().poll(cx) {
        Poll::Pending if stop() => Poll::Ready(Err(io::ErrorKind::ConnectionAborted.into())),
        polled => polled,
    })
    .await
}

async fn serve_http1(
    wire: &Wire<impl Transport>,
    client: &Rc<Client>,
    handler: Rc<impl Handler>,
) -> io::Result<()> {
    let Client { activity, roster, .. } = &**client;
    let mut connection = http1::Builder::new()
        .half_close(true)
        // Copying a small response is much cheaper than hyper's queue of slices.
        .writev(false)
        .max_buf_size(HYPER_BUFFER.max(roster.limits.max_header_size))
        .header_read_timeout(None)
        .max_header_size(roster.limits.max_header_size)
        .serve_connection(wire.lend(), service(client.clone(), handler))
        .with_upgrades();
    let mut told_to_close = false;
    let outcome = poll_fn(|cx| {
        if activity.is_cut() {
            if activity.awaits_head() && !roster.is_closing() {
                wire.gather(HEAD_TIMED_OUT);
                wire.send(cx)?;
            }
            return Poll::Ready(Err(io::Error::from(io::ErrorKind::TimedOut)));
        }
        let was_uploading = activity.uploads.any_open();
        if let Poll::Ready(outcome) = Pin::new(&mut connection).poll(cx) {
            return Poll::Ready(Ok(outcome));
        }
        follow_http1(wire, cx, activity, was_uploading)?;
        // A request whose head has begun to arrive is under way, though hyper would not wait for it.
        if roster.is_closing() && !told_to_close && !activity.awaits_head() {
            told_to_close = true;
            Pin::new(&mut connection).graceful_shutdown();
            cx.waker().wake_by_ref();
        }
        Poll::Pending
    })
    .await?;
    drop(connection);

    poll_fn(|cx| wire.poll_stop_gathering(cx)).await?;
    if wire.is_lent() {
        // Upgraded. The application has the stream, and timing it is the application's job.
        activity.hand_over();
        poll_fn(|cx| wire.poll_returned(cx)).await;
    } else if outcome.map_or_else(|error| error.is_parse(), |()| activity.uploads.last_abandoned())
    {
        let linger = pin!(async { timeout(LINGER, poll_fn(|cx| wire.poll_discard(cx))).await? });
        unless(|| roster.is_closing(), linger).await?;
    }
    Ok(())
}

/// Sends what hyper has written, and works out from the traffic what it now waits for.
fn follow_http1(
    wire: &Wire<impl Transport>,
    cx: &mut Context<'_>,
    activity: &Activity,
    was_uploading: bool,
) -> io::Result<()> {
    let traffic = wire.send(cx)?;
    let uploading = was_uploading || activity.uploads.any_open();
    if traffic.sent || (traffic.unanswered && uploading) {
        activity.made_progress();
    }
    if activity.is_working() {
        // hyper does not read while it waits for us, so it would miss a client that has gone.
        if wire.has_ended(cx)? {
            activity.client_ended();
        }
    } else if traffic.unanswered && !uploading {
        activity.head_began();
    }
    Ok(())
}

async fn serve_http2(
    wire: &Wire<impl Transport>,
    client: &Rc<Client>,
    handler: Rc<impl Handler>,
) -> io::Result<()> {
    let Client { activity, roster, .. } = &**client;
    let mut connection = pin!(
        http2::Builder::new(Executor)
            .max_header_list_size(roster.limits.max_header_size.try_into().unwrap_or(u32::MAX))
            .serve_connection(wire.lend(), service(client.clone(), handler))
    );
    let mut told_to_close = false;
    poll_fn(|cx| {
        if (roster.is_closing() || activity.is_cut()) && !told_to_close {
            told_to_close = true;
            connection.as_mut().graceful_shutdown();
        }
        let polled = connection.as_mut().poll(cx);
        let traffic = wire.send(cx)?;
        if traffic.sent || (traffic.unanswered && activity.uploads.any_open()) {
            activity.made_progress();
        }
        polled.map(|_| io::Result::Ok(()))
    })
    .await?;
    poll_fn(|cx| wire.poll_stop_gathering(cx)).await
}
