//! The routes, in plain axum.

use crate::feed::{self, Feed};
use crate::store::Store;
use axum::Router;
use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use sha2::{Digest, Sha256};
use tower_http::services::ServeDir;

pub fn router(store: Store, feed: Feed, public: &std::path::Path) -> Router {
    Router::new()
        .route("/documents", post(create).with_state(store.clone()))
        .route("/documents/{id}", get(read).with_state(store.clone()))
        .route("/health", get(health).with_state(store))
        .route("/events", get(feed::events).with_state(feed.clone()))
        .route("/socket", get(feed::socket).with_state(feed))
        .fallback_service(ServeDir::new(public))
}

async fn create(State(store): State<Store>, body: String) -> Answer {
    if body.contains('\0') {
        return Ok((StatusCode::BAD_REQUEST, "a document cannot hold a NUL\n").into_response());
    }
    // A body may have 2 MiB. Hashing that would hold up the loop, so the pool does it.
    let hashing = phaseloop::spawn_blocking(move || {
        let sha256 = hex::encode(Sha256::digest(&body));
        tracing::info!(bytes = body.len(), "hashed");
        (body, sha256)
    });
    let (body, sha256) = hashing.cancel_on_drop().await?;
    let news = store.add(&body, &sha256).await?;
    Ok((StatusCode::CREATED, [(header::CONTENT_TYPE, "application/json")], news).into_response())
}

async fn read(State(store): State<Store>, Path(id): Path<i64>) -> Answer {
    Ok(match store.get(id).await? {
        Some(body) => body.into_response(),
        None => (StatusCode::NOT_FOUND, format!("there is no document {id}\n")).into_response(),
    })
}

async fn health(State(store): State<Store>) -> Answer {
    store.ping().await?;
    Ok("ok\n".into_response())
}

type Answer = Result<Response, Unavailable>;

/// What `?` makes of an error in a handler. The log gets the cause, and the client does not.
struct Unavailable;

impl<E: std::error::Error> From<E> for Unavailable {
    fn from(error: E) -> Self {
        tracing::error!("{error}");
        Unavailable
    }
}

impl IntoResponse for Unavailable {
    fn into_response(self) -> Response {
        (StatusCode::SERVICE_UNAVAILABLE, "try again later\n").into_response()
    }
}
