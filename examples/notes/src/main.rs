//! axum and SQLite: `cargo run -p example-notes -- 127.0.0.1:3000 notes.db`
//!
//! `POST /notes` stores the body's text, of at most 2 MiB (axum's limit), and answers `{"id":N}`.
//! `GET /notes/N` returns it.

mod store;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use phaseloop::Reason;
use phaseloop::http::{self, Server};
use phaseloop::signal::{self, Signal};
use serde_json::json;
use std::process::ExitCode;
use store::Store;

async fn create(State(store): State<Store>, text: String) -> Response {
    match store.add(text).await {
        Ok(id) => (StatusCode::CREATED, Json(json!({ "id": id }))).into_response(),
        Err(error) => failed(&error),
    }
}

async fn read(State(store): State<Store>, Path(id): Path<i64>) -> Response {
    match store.get(id).await {
        Ok(Some(text)) => text.into_response(),
        Ok(None) => (StatusCode::NOT_FOUND, format!("there is no note {id}\n")).into_response(),
        Err(error) => failed(&error),
    }
}

fn failed(error: &Reason) -> Response {
    eprintln!("example-notes: {error}");
    (StatusCode::INTERNAL_SERVER_ERROR, "the database failed\n").into_response()
}

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [address, file] = &args[..] else {
        eprintln!("usage: example-notes 127.0.0.1:PORT FILE.db");
        return ExitCode::FAILURE;
    };
    let served = phaseloop::try_run(|| {
        let store = Store::open(file).map_err(|error| Reason::msg(format!("{file}: {error}")))?;
        let router = Router::new().route("/notes", post(create)).route("/notes/{id}", get(read));
        let server = Server::listen(address, http::tower(router.with_state(store)))?;
        for stop in [Signal::TERM, Signal::INT] {
            let server = server.clone();
            signal::once(stop, move || server.close())?;
        }
        println!("listening on {}", server.local_addr()?);
        Ok(())
    });
    if let Err(error) = served {
        eprintln!("example-notes {address}: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
