//! A WebSocket chat: `cargo run -p example-chat -- 127.0.0.1:3000 [--redis redis://127.0.0.1]`
//!
//! `GET /` is the page, `/ws` the WebSocket, and `GET /members` counts this server's clients.
//! All the servers on one Redis share one room.

mod history;
mod member;
mod relay;
mod room;

use async_tungstenite::tungstenite::error::{Error, ProtocolError};
use phaseloop::http::header::{CONTENT_TYPE, HeaderValue, SEC_WEBSOCKET_VERSION};
use phaseloop::http::{Body, Method, Request, Response, Server, StatusCode};
use phaseloop::net::{Options, TcpListener};
use phaseloop::signal::{self, Signal};
use phaseloop::{Reason, Runtime};
use room::Room;
use std::process::ExitCode;
use std::time::Duration;

fn route(request: Request, room: &Room) -> Response {
    let (ok, text) = (StatusCode::OK, "text/plain");
    match (request.method(), request.uri().path()) {
        (&Method::GET, "/") => reply(ok, "text/html; charset=utf-8", include_str!("page.html")),
        (&Method::GET, "/members") => reply(ok, text, room.news.listener_count().to_string()),
        (_, "/ws") => member::join(request, room).unwrap_or_else(|error| refuse(&error)),
        _ => reply(StatusCode::NOT_FOUND, text, "Not Found\n"),
    }
}

/// Answers a bad handshake. RFC 6455 4.4 has a server name the version that it does speak.
fn refuse(error: &Error) -> Response {
    let text = match error {
        Error::Protocol(ProtocolError::MissingSecWebSocketVersionHeader) => {
            "Sec-WebSocket-Version must be 13\n".into()
        }
        error => format!("{error}\n"),
    };
    let mut response = reply(StatusCode::BAD_REQUEST, "text/plain", text);
    response.headers_mut().insert(SEC_WEBSOCKET_VERSION, HeaderValue::from_static("13"));
    response
}

fn reply(status: StatusCode, content_type: &'static str, body: impl Into<Body>) -> Response {
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

async fn serve(address: &str, redis: Option<&String>) -> Result<(), Reason> {
    // TCP's keep-alive probes find a client that has vanished while the room is quiet.
    let listener =
        TcpListener::bind_with(address, &Options::new().keepalive(Duration::from_secs(60)))?;
    let room = match redis {
        Some(url) => Room::shared(url).await?,
        None => Room::default(),
    };
    let server =
        Server::builder().serve(listener, async move |request| Ok(route(request, &room)))?;
    for stop in [Signal::TERM, Signal::INT] {
        let server = server.clone();
        signal::once(stop, move || server.close())?;
    }
    println!("listening on {}", server.local_addr()?);
    server.closed().await
}

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let (address, redis) = match &args[..] {
        [address] => (address, None),
        [address, flag, url] if flag == "--redis" => (address, Some(url)),
        _ => {
            eprintln!("usage: example-chat 127.0.0.1:PORT [--redis URL]");
            return ExitCode::FAILURE;
        }
    };
    let run = || Runtime::builder().tokio().build()?.block_on(serve(address, redis))?;
    if let Err(error) = run() {
        eprintln!("example-chat {address}: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
