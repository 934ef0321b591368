//! Closing a connection so that the client gets all that was sent (RFC 9112 9.6).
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

use super::connection::{Connection, Stage, Stop};
use crate::time::{sleep, timeout};
use std::cell::Cell;
use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

/// How long a client that is still sending gets to notice the close.
const LINGER: Duration = Duration::from_secs(2);

/// No event says that the send queue is empty, so it is looked at after pauses that double.
const FIRST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

/// This much fits in a new connection's first window, so it has left the machine already.
const SENT_AT_ONCE: u64 = 8 * 1024;

/// TCP's FIN counts as one byte in the send queue.
const FIN: usize = 1;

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
    GoAway,
    /// A response has broken off, and only a reset can tell the client so.
    Reset,
}

pub(super) async fn close(connection: &Connection, ending: Ending) {
    // Do not wait for closing frames alone to be acknowledged, or each client that has vanished would
    // hold up a shutdown.
    let was_delivered = connection.is_known_delivered();
    connection.stop.update(|stop| stop.filter(|&stop| stop == Stop::Abort));
    connection.set_stage(Stage::Lingering);
    connection.note_progress();
    if ending == Ending::Reset {
        connection.socket.set_reset_on_close(true);
    }

    let closing = Closing { connection, has_input: Cell::new(false), has_ended: Cell::new(false) };
    let mut steps = pin!(closing.take_steps(ending, was_delivered));
    poll_fn(|cx| {
        // A client that is blocked in a write would never read, so the input must flow in every step.
        let _ = closing.poll_discard(cx);
        // Even an aborted connection gets this one poll, which is enough for `close_notify`.
        let is_over = steps.as_mut().poll(cx).is_ready() || connection.stop.get().is_some();
        if is_over { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;

    // Otherwise the kernel would go on holding bytes for a client that we have given up on.
    let is_cut = connection.stop.get().is_some() && !was_delivered;
    if is_cut && connection.socket.send_queue_size() > Some(FIN) {
        connection.socket.set_reset_on_close(true);
    }
}

struct Closing<'a> {
    connection: &'a Connection,
    /// The client has sent something since hyper stopped reading.
    has_input: Cell<bool>,
    /// The client has ended its side.
    has_ended: Cell<bool>,
}

impl Closing<'_> {
    async fn take_steps(&self, ending: Ending, was_delivered: bool) -> io::Result<()> {
        let Connection { socket, wire, .. } = self.connection;
        poll_fn(|cx| {
            let polled = wire.poll_flush(cx);
            self.connection.set_blocked(polled.is_pending());
            polled
        })
        .await?;
        if !matches!(ending, Ending::GoAway | Ending::Reset) {
            poll_fn(|cx| wire.poll_shutdown(cx)).await?;
            if self.connection.is_close_delimited.get() {
                socket.set_reset_on_close(false);
            }
        }

        // The common close of a short connection needs no further system call.
        let is_short = wire.total_sent() <= SENT_AT_ONCE;
        let is_agreed = ending == Ending::Agreed && !self.has_input.get();
        if is_short && is_agreed && !self.connection.is_server_closing() {
            return Ok(());
        }

        let is_delivered = was_delivered || self.wait_for_delivery().await || is_short;
        match ending {
            Ending::GoAway => {
                self.has_input.set(false);
                while !self.ends_within(LINGER).await && self.has_input.take() {}
                poll_fn(|cx| wire.poll_shutdown(cx)).await?;
            }
            Ending::Reset => {}
            // Where the send queue cannot be seen, only the client's end shows that it has everything.
            Ending::Agreed | Ending::Idle if is_delivered && !self.has_input.get() => {}
            _ => _ = self.ends_within(LINGER).await,
        }
        Ok(())
    }

    /// Waits until closing would lose nothing that can still be delivered. Returns false, at once, if
    /// the system does not tell.
    async fn wait_for_delivery(&self) -> bool {
        let (socket, mut pause) = (&self.connection.socket, FIRST_PAUSE);
        // A Unix socket writes straight into the queue of its peer.
        while socket.as_tcp().is_some() && !socket.is_broken() {
            match socket.send_queue_size() {
                None => return false,
                Some(..=FIN) => break,
                Some(_) if self.has_ended.get() => sleep(pause).await,
                // A client that closes has most likely read everything, so that cuts a pause short.
                Some(_) => _ = self.ends_within(pause).await,
            }
            pause = LONGEST_PAUSE.min(pause * 2);
        }
        true
    }

    async fn ends_within(&self, limit: Duration) -> bool {
        timeout(limit, poll_fn(|cx| self.poll_discard(cx))).await.is_ok()
    }

    /// Reads and forgets the input, and is ready at its end.
    fn poll_discard(&self, cx: &mut Context<'_>) -> Poll<()> {
        while !self.has_ended.get() {
            match ready!(self.connection.wire.poll_discard(cx)) {
                true => self.has_input.set(true),
                false => self.has_ended.set(true),
            }
        }
        Poll::Ready(())
    }
}
