//! One connection's task: the handshake, the choice of protocol, the requests, and the close.

use super::client::Client;
use super::connection::{Connection, Opened, REQUEST_GRACE, await_client};
use super::connections::Entry;
use super::exchange::poll_caught;
use super::latch::Latch;
use super::linger::{self, Ending};
use super::message::Handler;
use super::socket::Socket;
use super::{http1, http2};
use crate::Reason;
use crate::net::TcpStream;
use std::future::poll_fn;
use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

/// How long a closing server lets a handshake go on, which takes a few round trips.
const HANDSHAKE_GRACE: Duration = Duration::from_secs(1);

pub(super) type Handshake = Box<dyn Fn(TcpStream) -> Handshaking>;

type Handshaking = Pin<Box<dyn Future<Output = io::Result<Opened>>>>;

/// Errors of the stream are the client's affair, so they only end the task.
pub(super) async fn serve(
    entry: Entry,
    peer: SocketAddr,
    handshake: Option<Rc<Handshake>>,
    handler: Rc<impl Handler>,
) {
    let Entry { server, activity, .. } = &entry;
    activity.set_task(&poll_fn(|cx| Poll::Ready(cx.waker().clone())).await);
    let closing = server.closing_notice.clone();
    let client = Arc::new(Client { address: peer, disconnected: Latch::default(), closing });
    let Some(opened) = open(&entry, &client, handshake).await else { return };
    let guard = CloseOnDrop(Rc::new(Connection::new(&entry, client, opened)));
    let connection = &guard.0;

    let is_http2 = poll_fn(|cx| connection.wire.poll_starts_with(cx, http2::PREFACE));
    // HTTP/2 and the close are boxed, so that a connection has room only for the stage that it is in.
    let ending = match await_client(server, activity, REQUEST_GRACE, is_http2).await {
        Some(Some(false)) => http1::serve(connection, &handler).await,
        Some(Some(true)) => Box::pin(http2::serve(connection, &handler)).await,
        Some(None) => Ending::Agreed,
        None => Ending::Idle,
    };
    connection.client.disconnected.set();
    Box::pin(linger::close(connection, ending)).await;
}

/// Makes the stream that will carry HTTP.
async fn open(entry: &Entry, client: &Client, handshake: Option<Rc<Handshake>>) -> Option<Opened> {
    let Entry { server, activity, .. } = entry;
    let stream = match activity.socket.clone() {
        Socket::Tcp(stream) => stream,
        Socket::Unix(stream) => return Some(Opened::new(stream)),
    };
    // Writes are gathered already, so Nagle's algorithm could only delay them. If this fails, the
    // connection is broken, and the first read will say so.
    let _ = stream.set_nodelay(true);
    let Some(handshake) = handshake else {
        return Some(Opened::new(stream));
    };
    let mut handshaking = handshake(stream);
    let poll = poll_fn(|cx| {
        poll_caught("the handshake", || handshaking.as_mut().poll(cx).map_err(Reason::from))
    });
    let failure = match await_client(server, activity, HANDSHAKE_GRACE, poll).await {
        Some(Ok(opened)) => return Some(opened),
        Some(Err(failure)) => failure,
        None if server.is_closing() => return None,
        None => io::Error::new(io::ErrorKind::TimedOut, "the header timeout has passed").into(),
    };
    // Anyone can fail a handshake at will, so this is for listeners only, and not for standard error.
    server.errors.emit(&failure.context(format_args!("handshake with {client}")));
    None
}

/// Ends the connection with its task, even if that is dropped, and whoever else still refers to it.
struct CloseOnDrop(Rc<Connection>);

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        self.0.wire.close();
        self.0.client.disconnected.set();
    }
}
