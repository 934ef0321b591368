//! One client, from its WebSocket handshake until it leaves.
//!
//! A client of `/ws` sends and hears plain text, and misses what is said while it is away.
//!
//! A client of `/ws?resume`, such as our page, survives cuts. Its text frames are `ID TEXT` both
//! ways (see `history.rs`), and it is first sent the room's history. Binary frames are notices:
//! `alive` every two seconds, and `gap` when this server may have missed messages.

use crate::history::{News, PREFIX_BYTES, Said};
use crate::room::Room;
use async_channel::{Receiver, Sender};
use async_tungstenite::WebSocketStream;
use async_tungstenite::tungstenite::handshake::server::create_response_with_body;
use async_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use async_tungstenite::tungstenite::protocol::{CloseFrame, Role, WebSocketConfig};
use async_tungstenite::tungstenite::{Error, Message, Utf8Bytes};
use futures_lite::future::or;
use futures_util::{Sink, Stream, StreamExt};
use phaseloop::events::{AbortController, ListenerId};
use phaseloop::http::{self, Body, Request, Response};
use phaseloop::io::{AsyncRead, AsyncWrite};
use phaseloop::spawn;
use phaseloop::time::{sleep, timeout};
use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

const MAX_MESSAGE: usize = 1 << 20;

/// A client that falls this far behind is dropped. The texts themselves are shared by all queues.
const MAX_BACKLOG: usize = 8 << 20;

/// What a place in a queue costs, so that empty messages count too.
const OVERHEAD: usize = 64;

/// How long a client gets to take the reason why it is dropped.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

/// A client that resumes gets a notice this often. From their absence it knows that it is cut off.
const HEARTBEAT: Duration = Duration::from_secs(2);

/// Answers a WebSocket handshake, and lets the client in.
pub fn join(mut request: Request, room: &Room) -> Result<Response, Error> {
    let response = create_response_with_body(&request, Body::empty)?;
    let resumes = request.uri().query() == Some("resume");
    // The member listens to the room before the client is answered, so the client misses nothing.
    let member = Member::new(room.clone(), resumes);
    let (closing, upgrade) = (http::closing(&request), http::upgrade(&mut request));
    spawn(async move {
        if let Ok(stream) = upgrade.await {
            member.serve(stream, closing).await;
        }
    });
    Ok(response)
}

/// What waits to be sent to one client.
struct Backlog {
    enqueue: Sender<Message>,
    queue: Receiver<Message>,
    bytes: Cell<usize>,
    overflow: AbortController,
}

impl Backlog {
    fn push(&self, message: Message) {
        self.bytes.update(|bytes| bytes + message.len() + OVERHEAD);
        if self.bytes.get() > MAX_BACKLOG || self.enqueue.try_send(message).is_err() {
            self.overflow.abort();
        }
    }
}

struct Member {
    room: Room,
    listener: ListenerId,
    backlog: Rc<Backlog>,
    resumes: bool,
}

impl Member {
    fn new(room: Room, resumes: bool) -> Self {
        let ((enqueue, queue), overflow) = (async_channel::unbounded(), AbortController::new());
        let backlog = Rc::new(Backlog { enqueue, queue, bytes: Cell::new(0), overflow });
        if resumes {
            room.history
                .borrow()
                .iter()
                .for_each(|said| backlog.push(Message::Text(said.line.clone())));
        }
        let ours = backlog.clone();
        let listener = room.news.on(move |news| match (news, resumes) {
            (News::Said(said), true) => ours.push(Message::Text(said.line.clone())),
            (News::Said(said), false) => ours.push(Message::Text(said.text.clone())),
            (News::Gap, true) => ours.push(Message::binary("gap")),
            (News::Gap, false) => {}
        });
        Member { room, listener, backlog, resumes }
    }

    async fn serve(self, stream: impl AsyncRead + AsyncWrite + Unpin, closing: impl Future) {
        let max_size = MAX_MESSAGE + if self.resumes { PREFIX_BYTES } else { 0 };
        let config = WebSocketConfig::default()
            .read_buffer_size(4096)
            .max_frame_size(Some(max_size))
            .max_message_size(Some(max_size))
            .max_write_buffer_size(2 * max_size);
        let socket = WebSocketStream::from_raw_socket(stream, Role::Server, Some(config)).await;
        let (mut sender, receiver) = socket.split();
        let closing = async {
            closing.await;
            Some(because(CloseCode::Away, "the server is closing"))
        };
        let talk = or(or(closing, self.beat()), or(self.hear(receiver), self.tell(&mut sender)));
        let reason = self.backlog.overflow.signal().guard(talk).await;
        let reason = reason.unwrap_or(Some(because(CloseCode::Policy, "too slow to keep up")));
        drop(self);
        if reason.is_some() {
            let _ = timeout(CLOSE_TIMEOUT, sender.close(reason)).await;
        }
    }

    /// Passes on what the client says. Returns why it is dropped, unless it has left by itself.
    async fn hear(
        &self,
        mut receiver: impl Stream<Item = Result<Message, Error>> + Unpin,
    ) -> Option<CloseFrame> {
        let (code, reason) = loop {
            match receiver.next().await? {
                Ok(Message::Text(line)) if self.resumes => match Said::parse(line) {
                    Some(said) => self.room.say(said).await,
                    None => break (CloseCode::Invalid, "a message must begin with its id"),
                },
                Ok(Message::Text(text)) => self.room.say(Said::new(&text)).await,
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

    /// Never returns.
    async fn beat(&self) -> Option<CloseFrame> {
        if !self.resumes {
            return std::future::pending().await;
        }
        loop {
            sleep(HEARTBEAT).await;
            self.backlog.push(Message::binary("alive"));
        }
    }

    /// Sends the queue, with one flush for all that waits in it. Never returns: after a failed
    /// write the client's last messages may still be readable, so `hear` ends the connection.
    async fn tell(&self, sender: impl Sink<Message>) -> Option<CloseFrame> {
        let messages = self.backlog.queue.clone().map(|message| {
            self.backlog.bytes.update(|bytes| bytes - message.len() - OVERHEAD);
            Ok(message)
        });
        let _ = messages.forward(sender).await;
        std::future::pending().await
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.room.news.off(self.listener);
    }
}

fn because(code: CloseCode, reason: &'static str) -> CloseFrame {
    CloseFrame { code, reason: Utf8Bytes::from_static(reason) }
}
