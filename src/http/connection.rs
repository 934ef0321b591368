//! One connection, as its task, its exchanges and its HTTP/2 streams all see it.

use super::activity::Activity;
use super::client::Client;
use super::connections::{Connections, Entry};
use super::transport::Transport;
use super::wire::Wire;
use crate::time::{Sleep, sleep};
use hyper::http::Extensions;
use std::cell::Cell;
use std::future::poll_fn;
use std::io;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

/// How long a closing server waits for a request from a client that was active a moment ago. Such a
/// client may have sent one already, and could not know whether a close had lost it.
pub(super) const REQUEST_GRACE: Duration = Duration::from_millis(250);

pub(super) struct Connection {
    pub server: Rc<Connections>,
    pub activity: Rc<Activity>,
    pub wire: Wire,
    pub client: Arc<Client>,
    /// What each request starts with: any value from the handshake.
    pub extensions: Extensions,
    /// The requests whose handler or response body is still there.
    pub open_exchanges: Cell<usize>,
    pub total_requests: Cell<u64>,
    /// The responses since the server began to close that left the connection open for one more.
    pub answered_while_closing: Cell<u32>,
    /// A response is under way whose end only the close will mark, so an early close must be a reset.
    pub is_close_delimited: Cell<bool>,
}

/// What a handshake gives.
pub(super) struct Opened {
    pub stream: Box<dyn Transport>,
    pub extensions: Extensions,
}

impl Opened {
    pub fn new(stream: impl Transport + 'static) -> Self {
        Opened { stream: Box::new(stream), extensions: Extensions::new() }
    }
}

impl Connection {
    pub fn new(entry: &Entry, client: Arc<Client>, opened: Opened) -> Self {
        Connection {
            server: entry.server.clone(),
            activity: entry.activity.clone(),
            wire: Wire::new(opened.stream),
            client,
            extensions: opened.extensions,
            open_exchanges: Cell::new(0),
            total_requests: Cell::new(0),
            answered_while_closing: Cell::new(0),
            is_close_delimited: Cell::new(false),
        }
    }

    /// Whether an HTTP/1 request has reached this machine behind the one that is being answered.
    pub fn has_pipelined_request(&self) -> bool {
        let Activity { socket, uploads, .. } = &*self.activity;
        // While a body is unread, bytes that hyper has not seen are most likely more of that body.
        let is_uploading = uploads.any_open() || uploads.is_abandoned();
        self.wire.has_buffered_request()
            || (!is_uploading && (self.wire.has_read_ahead() || socket.has_unread_bytes()))
    }

    /// Waits until the stream has taken all that was written. Each step counts as progress.
    pub fn poll_flush(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let traffic = self.wire.send(cx)?;
        if traffic.sent {
            self.activity.sent();
        }
        if traffic.write_blocked { Poll::Pending } else { Poll::Ready(Ok(())) }
    }
}

/// Awaits `input` from a client that has no request under way. It gives up with `None` when the
/// connection is cut, or when the server is closing and the client has let `grace` pass in silence.
pub(super) async fn await_client<R>(
    server: &Connections,
    activity: &Activity,
    grace: Duration,
    input: impl Future<Output = R>,
) -> Option<R> {
    let (mut input, mut timer) = (pin!(input), None::<Sleep>);
    poll_fn(|cx| {
        if let Poll::Ready(input) = input.as_mut().poll(cx) {
            return Poll::Ready(Some(input));
        }
        if activity.cut_reason().is_some() {
            return Poll::Ready(None);
        }
        if !server.is_closing() {
            return Poll::Pending;
        }
        loop {
            match &mut timer {
                Some(timer) => ready!(Pin::new(timer).poll(cx)),
                None if activity.is_dormant() => {}
                None => {
                    timer = Some(sleep(grace));
                    continue;
                }
            }
            if !activity.socket.has_unread_bytes() {
                return Poll::Ready(None);
            }
            timer = Some(sleep(grace));
        }
    })
    .await
}
