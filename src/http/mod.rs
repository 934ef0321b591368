//! HTTP/1.1 and HTTP/2 servers: hyper, driven by this loop's sockets and timers.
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
mod adapters;
mod limits;

mod incoming;
mod wire;

mod activity;
mod body;

mod roster;
mod tower;

mod exchange;

mod connection;

mod server;

mod builder;

pub use adapters::{Executor, Io, Timer};
pub use body::Body;
pub use builder::Builder;
pub use hyper::body::Bytes;
pub use hyper::{self, Method, StatusCode, header};
pub use incoming::{BodyError, Incoming};
pub use server::Server;
pub use tower::tower;

use crate::Reason;
use hyper::upgrade::Upgraded;
use std::io;
use std::net::SocketAddr;

/// A request whose head has arrived. Its body follows as it is read.
pub type Request<B = Incoming> = hyper::Request<B>;

/// What a handler answers with.
///
/// ```
/// use phaseloop::http::{Request, Response, StatusCode};
///
/// async fn not_found(_: Request) -> Result<Response, phaseloop::Reason> {
///     Ok(Response::builder().status(StatusCode::NOT_FOUND).body("Not Found".into())?)
/// }
/// ```
pub type Response<B = Body> = hyper::Response<B>;

/// A short name for the bound on handlers, which the public signatures spell out.
trait Handler: AsyncFn(Request) -> Result<Response, Reason> + 'static {}

impl<F: AsyncFn(Request) -> Result<Response, Reason> + 'static> Handler for F {}

/// The address that `request` came from. Behind a proxy, that is the proxy's.
pub fn peer_addr(request: &Request) -> SocketAddr {
    request.body().peer_addr()
}

/// Takes over the connection of `request` for another protocol, such as WebSocket.
///
/// The future is ready once the handler has answered `101 Switching Protocols`, so await it in a
/// task of its own. The server's timeouts end there. The connection still counts towards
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
