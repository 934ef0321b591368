//! The live news of this process, as server-sent events and over a WebSocket.

use axum::extract::ws::{Message, Utf8Bytes, WebSocket, WebSocketUpgrade};
use axum::extract::{Request, State};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{Stream, StreamExt, stream};
use phaseloop::{http, time};
use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;
use tokio::sync::broadcast;

/// A client that falls this many messages behind is cut off, so that it knows to catch up.
const MAX_BACKLOG: usize = 4096;
const SEND_TIMEOUT: Duration = Duration::from_secs(10);
/// A client has nothing to send but pings and its goodbye.
const MAX_INCOMING_BYTES: usize = 1024;

#[derive(Clone)]
pub struct Feed(broadcast::Sender<Utf8Bytes>);

impl Feed {
    pub fn new() -> Self {
        Feed(broadcast::Sender::new(MAX_BACKLOG))
    }

    pub fn publish(&self, news: &str) {
        // It fails only if nobody listens.
        let _ = self.0.send(news.into());
    }

    /// The news from now on, until the client leaves or falls behind, or the server closes.
    fn subscribe(&self, request: &Request) -> impl Stream<Item = Utf8Bytes> + use<> {
        let (closing, disconnected) = (http::closing(request), http::disconnected(request));
        let all = stream::unfold(self.0.subscribe(), |mut receiver| async {
            Some((receiver.recv().await.ok()?, receiver))
        });
        all.take_until(closing).take_until(disconnected)
    }
}

pub async fn events(State(feed): State<Feed>, request: Request) -> Response {
    let event = |news: Utf8Bytes| Ok::<_, Infallible>(Event::default().data(news.as_str()));
    Sse::new(feed.subscribe(&request).map(event)).keep_alive(KeepAlive::default()).into_response()
}

pub async fn socket(
    State(feed): State<Feed>,
    upgrade: WebSocketUpgrade,
    request: Request,
) -> Response {
    let news = feed.subscribe(&request);
    let upgrade = upgrade.max_message_size(MAX_INCOMING_BYTES).max_frame_size(MAX_INCOMING_BYTES);
    upgrade.on_upgrade(|socket| forward(news, socket))
}

async fn forward(news: impl Stream<Item = Utf8Bytes>, mut socket: WebSocket) {
    let mut news = pin!(news);
    loop {
        tokio::select! {
            next = news.next() => {
                let is_last = next.is_none();
                let message = next.map_or(Message::Close(None), Message::Text);
                let sent = time::timeout(SEND_TIMEOUT, socket.send(message)).await;
                if is_last || !matches!(sent, Ok(Ok(()))) {
                    return;
                }
            }
            // Reading is what answers the client's pings and its goodbye.
            incoming = socket.recv() => {
                if !matches!(incoming, Some(Ok(_))) {
                    return;
                }
            }
        }
    }
}
