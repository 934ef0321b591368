//! HTTP/1.1 and HTTP/2 servers: hyper and h2, driven by this loop's sockets and timers.
//!
//! ```no_run
//! use phaseloop::http::{Response, Server};
//!
//! phaseloop::try_run(|| {
//!     Server::listen("127.0.0.1:3000", async |_request| Ok(Response::new("Hello!".into())))?;
//!     Ok(())
//! })?;
//! # Ok::<(), phaseloop::Error>(())
//! ```
//!
//! A handler need not be `Send`. [`Builder`] states the limits, and [`tower`] makes a handler of an
//! axum `Router`. [`Io`], [`Timer`] and [`Executor`] run the rest of hyper, such as its client.

// A file imports only from the groups above its own.

mod latch;
mod limits;
mod pipeline;
mod socket;
mod transport;
mod uploads;

mod activity;
mod client;

mod incoming;

mod unchecked;

mod adapters;
mod notices;
mod wire;

mod body;
mod connections;

mod connection;
mod message;

// One request, and the close of a connection.
mod exchange;
mod linger;
mod tower;
mod tunnel;

// The two protocols.
mod http1;
mod http2;

// One connection's task, and the server's.
mod serve;

mod server;

mod builder;

pub use adapters::{Executor, Io, Timer};
pub use body::Body;
pub use builder::Builder;
pub use hyper::body::Bytes;
pub use hyper::{self, Method, StatusCode, header};
pub use incoming::{BodyError, Incoming};
pub use message::{Request, Response, peer_addr};
pub use notices::{closing, disconnected};
pub use server::Server;
pub use tower::tower;

use hyper::upgrade::Upgraded;
use std::io;

/// Takes over the connection of `request` for another protocol, such as WebSocket.
///
/// The future is ready once the handler has answered `101 Switching Protocols`, so await it in a
/// task of its own. A `CONNECT` that is answered with 200 is taken over too, in either version of HTTP.
/// The server's timeouts end there. The connection still counts towards
/// [`Builder::max_connections`], and is cut at the deadline of [`Server::close`].
///
/// ```no_run
/// use futures_lite::AsyncWriteExt;
/// use phaseloop::http::{self, Body, Response, Server, StatusCode, header};
///
/// # phaseloop::try_run(|| {
/// Server::listen("127.0.0.1:3000", async |mut request| {
///     let upgrade = http::upgrade(&mut request);
///     phaseloop::spawn(async { upgrade.await?.write_all(b"no longer HTTP").await });
///
///     let mut response = Response::new(Body::empty());
///     *response.status_mut() = StatusCode::SWITCHING_PROTOCOLS;
///     response.headers_mut().insert(header::CONNECTION, "upgrade".parse()?);
///     response.headers_mut().insert(header::UPGRADE, "greeting".parse()?);
///     Ok(response)
/// })?;
/// # Ok(()) }).unwrap();
/// ```
///
/// # Errors
/// If the request asked for no upgrade, the handler answered otherwise, or the client has gone.
pub fn upgrade<B>(
    request: &mut Request<B>,
) -> impl Future<Output = io::Result<Io<Upgraded>>> + Send + use<B> {
    let upgrade = hyper::upgrade::on(request);
    async { upgrade.await.map(Io::new).map_err(io::Error::other) }
}
