//! One client, from its WebSocket handshake until it leaves.

use crate::room::Room;
use async_channel::Receiver;
use async_tungstenite::WebSocketStream;
use async_tungstenite::tungstenite::handshake::server::create_response_with_body;
use async_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use async_tungstenite::tungstenite::protocol::{CloseFrame, Role, WebSocketConfig};
use async_tungstenite::tungstenite::{Error, Message, Utf8Bytes};
use futures_lite::future::or;
use futures_util::{Sink, Stream, StreamExt};
use phaseloop::events::{AbortController, AbortSignal, ListenerId};
use phaseloop::http::{self, Body, Request, Response};
use phaseloop::io::{AsyncRead, AsyncWrite};
use phaseloop::spawn;
use phaseloop::time::timeout;
use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

const MAX_MESSAGE: usize = 1 << 20;

/// A client that falls this far behind is dropped. The texts themselves are shared by all queues.
const MAX_BACKLOG: usize = 8 << 20;

/// What a place in a queue costs, so that empty messages count too.
const OVERHEAD: usize = 64;

/// How long a client gets to take the reason why it is dropped.
const FAREWELL_TIMEOUT: Duration = Duration::from_secs(1);

/// Answers a WebSocket handshake, and lets the client in.
pub fn join(mut request: Request, room: &Room, closing: &AbortSignal) -> Result<Response, Error> {
    let response = create_response_with_body(&request, Body::empty)?;
    // It listens before it is answered, so it misses nothing that is said once it is connected.
    let (member, closing) = (Member::new(room.clone()), closing.clone());
    let upgrade = http::upgrade(&mut request);
    spawn(async move {
        if let Ok(stream) = upgrade.await {
            member.serve(stream, &closing).await;
        }
    });
    Ok(response)
}

struct Member {
    room: Room,
    listener: ListenerId,
    queue: Receiver<Utf8Bytes>,
    backlog: Rc<Cell<usize>>,
    too_slow: AbortSignal,
}

impl Member {
    fn new(room: Room) -> Self {
        let (enqueue, queue) = async_channel::unbounded();
        let (backlog, overflow) = (Rc::new(Cell::new(0)), AbortController::new());
        let (queued, too_slow) = (backlog.clone(), overflow.signal());
        let listener = room.messages.on(move |text| {
            queued.set(queued.get() + text.len() + OVERHEAD);
            if queued.get() > MAX_BACKLOG || enqueue.try_send(text.clone()).is_err() {
                overflow.abort();
            }
        });
        Member { room, listener, queue, backlog, too_slow }
    }

    async fn serve(self, stream: impl AsyncRead + AsyncWrite + Unpin, closing: &AbortSignal) {
        let config = WebSocketConfig::default()
            .read_buffer_size(4096)
            .max_frame_size(Some(MAX_MESSAGE))
            .max_message_size(Some(MAX_MESSAGE))
            .max_write_buffer_size(2 * MAX_MESSAGE);
        let socket = WebSocketStream::from_raw_socket(stream, Role::Server, Some(config)).await;
        let (mut sender, receiver) = socket.split();
        let talk = or(self.hear(receiver), self.tell(&mut sender));
        let farewell = match closing.guard(self.too_slow.guard(talk)).await {
            Ok(Ok(farewell)) => farewell,
            Ok(Err(_)) => Some(because(CloseCode::Policy, "too slow to keep up")),
            Err(_) => Some(because(CloseCode::Away, "the server is closing")),
        };
        drop(self);
        if farewell.is_some() {
            let _ = timeout(FAREWELL_TIMEOUT, sender.close(farewell)).await;
        }
    }

    /// Passes on what the client says. Returns why it is dropped, unless it has left by itself.
    async fn hear(
        &self,
        mut receiver: impl Stream<Item = Result<Message, Error>> + Unpin,
    ) -> Option<CloseFrame> {
        let (code, reason) = loop {
            match receiver.next().await? {
                Ok(Message::Text(text)) => self.room.say(text).await,
                Ok(Message::Binary(_)) => break (CloseCode::Unsupported, "text only"),
                // tungstenite answers pings and closes.
                Ok(_) => {}
                Err(Error::Capacity(_)) => break (CloseCode::Size, "a message may have 1 MiB"),
                Err(Error::Utf8(_)) => break (CloseCode::Invalid, "text must be UTF-8"),
                Err(_) => break (CloseCode::Protocol, "not valid WebSocket"),
            }
        };
        Some(because(code, reason))
    }

    /// Sends the queue, with one flush for all that waits in it. When that fails, `hear` may still
    /// have the client's last words to read, so it is left to end the talk.
    async fn tell(&self, sender: impl Sink<Message>) -> Option<CloseFrame> {
        let messages = self.queue.clone().map(|text| {
            self.backlog.set(self.backlog.get() - text.len() - OVERHEAD);
            Ok(Message::Text(text))
        });
        let _ = messages.forward(sender).await;
        std::future::pending().await
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.room.messages.off(self.listener);
    }
}

fn because(code: CloseCode, reason: &'static str) -> CloseFrame {
    CloseFrame { code, reason: Utf8Bytes::from_static(reason) }
}
