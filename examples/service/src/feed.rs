//! The live news, as server-sent events and over a WebSocket.
//!
//! It comes from the database, which announces a document when it commits it. A request could not do
//! that: it may never learn of its own commit, if the answer is lost or its client leaves.
//!
//! A reader's stream has every document, or else it ends, so that the reader knows to catch up.

use crate::store::Store;
use axum::extract::ws::{Message, Utf8Bytes, WebSocket, WebSocketUpgrade};
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{Stream, StreamExt, stream};
use phaseloop::{Reason, http, time};
use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;
use tokio::sync::{broadcast, watch};

/// A client that falls this many messages behind is cut off, so that it knows to catch up.
const MAX_BACKLOG: usize = 4096;
const RECONNECT_DELAY: Duration = Duration::from_secs(1);
const SEND_TIMEOUT: Duration = Duration::from_secs(10);
/// A client has nothing to send but pings and its goodbye.
const MAX_INCOMING_BYTES: usize = 1024;

/// Its clones are the same feed, on any thread. It has a channel only while it hears the database.
#[derive(Clone, Default)]
pub struct Feed(watch::Sender<Option<broadcast::Sender<Utf8Bytes>>>);

impl Feed {
    /// Passes on the database's news, for as long as this is awaited.
    pub async fn follow(self, store: Store) {
        loop {
            let Err(error) = self.relay(&store).await;
            // That drops the channel's sender, which ends each reader's stream.
            self.0.send_replace(None);
            tracing::warn!("the feed is interrupted: {error}");
            time::sleep(RECONNECT_DELAY).await;
        }
    }

    /// Waits until it takes readers.
    pub async fn ready(&self) {
        let _ = self.0.subscribe().wait_for(Option::is_some).await;
    }

    async fn relay(&self, store: &Store) -> Result<Infallible, Reason> {
        let (mut source, readers) = (store.listen().await?, broadcast::Sender::new(MAX_BACKLOG));
        self.0.send_replace(Some(readers.clone()));
        loop {
            // It fails only if nobody listens.
            let _ = readers.send(source.next().await?.into());
        }
    }

    /// The news from now on, until the client leaves or falls behind, or the server closes.
    fn subscribe(
        &self,
        request: &Request,
    ) -> Result<impl Stream<Item = Utf8Bytes> + use<>, StatusCode> {
        let receiver = self.0.borrow().as_ref().ok_or(StatusCode::SERVICE_UNAVAILABLE)?.subscribe();
        let (closing, disconnected) = (http::closing(request), http::disconnected(request));
        let all = stream::unfold(receiver, |mut receiver| async {
            Some((receiver.recv().await.ok()?, receiver))
        });
        Ok(all.take_until(closing).take_until(disconnected))
    }
}

pub async fn events(State(feed): State<Feed>, request: Request) -> Result<Response, StatusCode> {
    let event = |news: Utf8Bytes| Ok::<_, Infallible>(Event::default().data(news.as_str()));
    let events = feed.subscribe(&request)?.map(event);
    Ok(Sse::new(events).keep_alive(KeepAlive::default()).into_response())
}

pub async fn socket(
    State(feed): State<Feed>,
    upgrade: WebSocketUpgrade,
    request: Request,
) -> Result<Response, StatusCode> {
    let news = feed.subscribe(&request)?;
    let upgrade = upgrade.max_message_size(MAX_INCOMING_BYTES).max_frame_size(MAX_INCOMING_BYTES);
    Ok(upgrade.on_upgrade(|socket| forward(news, socket)))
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
