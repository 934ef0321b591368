//! HTTP/1.1 and HTTP/2 servers: hyper's own, on this loop's sockets and timers.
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

// hyper speaks the protocols. We add timeouts, a close that loses nothing, and the few rules of HTTP
// that hyper leaves to its users. A file imports only from the files above it.

mod shared; // What a request shares with its connection, on any thread.

mod request; // A request's body, and what it tells of its client.

mod response; // A response's body.

mod adapters; // Glue for hyper and tower.

mod wire; // The stream between hyper and the socket.

mod connection; // A connection's state, and its timeouts.

mod exchange; // One request and its response.
mod linger; // The close of a connection.

mod http1;
mod http2;

mod server; // Accepting connections, and shutting down.

mod builder;

pub use adapters::{Executor, Io, Timer, TowerService, tower, upgrade};
pub use builder::Builder;
pub use hyper::body::Bytes;
pub use hyper::{self, Method, StatusCode, header};
pub use request::{BodyError, Incoming, Request, closing, disconnected, peer_addr};
pub use response::{Body, Response};
pub use server::Server;
