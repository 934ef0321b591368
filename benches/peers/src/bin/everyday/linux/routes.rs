//! The axum applications, which either runtime serves.

use super::runtime::Runtime;
use axum::body::{Body, Bytes};
use axum::extract::ws::{Message, Utf8Bytes, WebSocket, WebSocketUpgrade};
use axum::routing::{get, post};
use axum::{Json, Router};
use futures_util::stream;
use peers::{CHUNK_LEN, WEBSOCKET_BUFFER_LEN};
use serde_json::{Value, json};
use std::convert::Infallible;
use std::path::Path;
use tokio::sync::broadcast::{self, Receiver, Sender};
use tokio_util::compat::FuturesAsyncReadCompatExt;
use tokio_util::io::ReaderStream;

fn user() -> Json<Value> {
    Json(json!({"id": 7, "name": "seven", "tags": ["a", "b", "c"], "active": true}))
}

async fn events() -> Body {
    let event = |i| Ok::<_, Infallible>(format!("data: {i}\n\n"));
    Body::from_stream(stream::iter((0..100).map(event)))
}

async fn download<R: Runtime>(file: &Path) -> Body {
    Body::from_stream(ReaderStream::with_capacity(R::open(file).await.compat(), CHUNK_LEN))
}

/// The routes that need nothing of tokio's runtime.
pub fn plain<R: Runtime>(file: &'static Path) -> Router {
    Router::new()
        .route("/json", get(async || user()).post(async |value: Json<Value>| value))
        .route("/job", get(|| R::spawn_blocking(user)))
        .route("/events", get(events))
        .route("/upload", post(async |body: Bytes| body.len().to_string()))
        .route("/file", get(move || download::<R>(file)))
}

/// Each request counts itself in Redis, through a client that needs tokio's runtime.
pub async fn counter(socket: &Path) -> Router {
    let client = redis::Client::open(format!("redis+unix://{}", socket.display())).unwrap();
    let connection = client.get_multiplexed_async_connection().await.unwrap();
    let count = move || {
        let mut connection = connection.clone();
        async move {
            let count = redis::cmd("INCR").arg("n").query_async::<u64>(&mut connection).await;
            count.unwrap().to_string()
        }
    };
    Router::new().route("/redis", get(count))
}

/// Each text goes to every client, through axum's WebSocket, which needs tokio's runtime.
pub fn chat() -> Router {
    let room = broadcast::Sender::new(16);
    let join = move |upgrade: WebSocketUpgrade| {
        // The member listens before the client is answered, so the client misses nothing.
        let (room, texts) = (room.clone(), room.subscribe());
        let upgrade = upgrade.read_buffer_size(WEBSOCKET_BUFFER_LEN);
        async { upgrade.on_upgrade(|socket| member(socket, room, texts)) }
    };
    Router::new().route("/chat", get(join))
}

async fn member(mut socket: WebSocket, room: Sender<Utf8Bytes>, mut texts: Receiver<Utf8Bytes>) {
    loop {
        tokio::select! {
            message = socket.recv() => {
                let Some(Ok(Message::Text(text))) = message else { return };
                room.send(text).unwrap();
            }
            text = texts.recv() => {
                if socket.send(Message::Text(text.unwrap())).await.is_err() {
                    return;
                }
            }
        }
    }
}
