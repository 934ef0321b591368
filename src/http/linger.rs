//! Closing a connection so that the client gets all that was sent (RFC 9112, 9.6).
//!
//! Bytes that the kernel has taken are not delivered yet. If we close the socket while input is unread,
//! or if more input comes afterwards, the kernel resets the connection and drops them. So a close has
//! steps, and input is read and thrown away during all of them:
//!
//! 1. Send what is left, and end our side: TLS's `close_notify`, and then TCP's FIN.
//! 2. Wait until the client's kernel has acknowledged it all.
//! 3. If the client may still be sending, let it notice. A reset would fail its next write, and many
//!    clients then give up without reading what they have received.
//!
//! HTTP/2 ends our side last instead. `GOAWAY` has told the client to close, and one that sees the end
//! first may drop what it has received and not yet passed on, as Node's does.
//!
//! The idle timeout and the server's deadline apply throughout.

use super::connection::Connection;
use crate::sys::net::TELLS_SEND_QUEUE;
use crate::time::{sleep, timeout};
use std::cell::Cell;
use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::task::{Context, Poll};
use std::time::Duration;

/// How long a client that is still sending gets to notice the close.
const LINGER: Duration = Duration::from_secs(2);

/// No event says that the send queue is empty, so it is looked at after pauses that double.
const FIRST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

/// This much fits in a new connection's first window, so it has left the machine already.
const SENT_AT_ONCE: u64 = 8 * 1024;

/// How the protocol left the connection.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ending {
    /// Both sides know that the last exchange is over, or the client has ended its side.
    Agreed,
    /// We chose to close, and the client was not sending.
    Idle,
    /// We have stopped reading a request that the client may still be sending.
    Refused,
    /// An HTTP/2 client may still be reading, and it sends window updates for as long as it does.
    Acknowledging,
    /// The last response has broken off, and only a reset can tell the client so.
    Reset,
}

pub(super) async fn close(connection: &Connection, ending: Ending) {
    let input = Input { connection, got_any: Cell::new(false) };
    let mut steps = pin!(deliver(&input, ending));
    connection.activity.begin_closing();
    poll_fn(|cx| {
        // A client that is blocked in a write would never read, so the input must flow in every step.
        let _ = input.poll_discard(cx);
        // Even a connection that is cut gets this one poll, which is enough for `close_notify`.
        let is_over = steps.as_mut().poll(cx).is_ready();
        if is_over || connection.activity.cut_reason().is_some() {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    })
    .await
}

async fn deliver(input: &Input<'_>, ending: Ending) -> io::Result<()> {
    let Connection { server, activity, wire, .. } = input.connection;
    // A mere farewell is not waited for, or each client that has vanished would hold up a shutdown.
    let was_delivered = activity.is_all_delivered();
    poll_fn(|cx| input.connection.poll_flush(cx)).await?;
    if ending == Ending::Acknowledging && activity.cut_reason().is_none() {
        if !was_delivered {
            input.wait_for_delivery().await;
        }
        input.got_any.set(false);
        while !input.ends_within(LINGER).await && input.got_any.take() {}
        return poll_fn(|cx| wire.poll_shutdown(cx)).await;
    }
    if ending != Ending::Reset {
        poll_fn(|cx| wire.poll_shutdown(cx)).await?;
        if input.connection.is_close_delimited.get() {
            activity.socket.set_reset_on_close(false);
        }
    }

    // The common close of a short connection needs no further system call.
    let is_safe = ending == Ending::Agreed && !input.got_any.get() && !server.is_closing();
    if is_safe && wire.total_sent() <= SENT_AT_ONCE {
        return Ok(());
    }

    if !was_delivered {
        input.wait_for_delivery().await;
    }
    // Where the send queue cannot be seen, only the client's end shows that it has everything.
    let is_in_doubt = !TELLS_SEND_QUEUE && !was_delivered && wire.total_sent() > SENT_AT_ONCE;
    let awaits_end = input.got_any.get() || is_in_doubt;
    if ending == Ending::Refused || ending != Ending::Reset && awaits_end {
        input.ends_within(LINGER).await;
    }
    Ok(())
}

/// What the client sends after the protocol has stopped reading.
struct Input<'a> {
    connection: &'a Connection,
    got_any: Cell<bool>,
}

impl Input<'_> {
    fn poll_discard(&self, cx: &mut Context<'_>) -> Poll<()> {
        let mut got_any = self.got_any.get();
        let polled = self.connection.wire.poll_discard(cx, &mut got_any);
        self.got_any.set(got_any);
        polled
    }

    /// Waits until the client's kernel has acknowledged all that was sent.
    async fn wait_for_delivery(&self) {
        let (mut pause, mut has_ended) = (FIRST_PAUSE, false);
        while !self.connection.activity.socket.has_delivered() {
            // A client that closes has most likely read everything, so that cuts a pause short.
            if has_ended {
                sleep(pause).await;
            } else {
                has_ended = self.ends_within(pause).await;
            }
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    async fn ends_within(&self, limit: Duration) -> bool {
        timeout(limit, poll_fn(|cx| self.poll_discard(cx))).await.is_ok()
    }
}
