//! Requests, responses, and the handler that turns one into the other.

use super::body::Body;
use super::incoming::Incoming;
use crate::Reason;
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
pub(super) trait Handler: AsyncFn(Request) -> Result<Response, Reason> + 'static {}

impl<F: AsyncFn(Request) -> Result<Response, Reason> + 'static> Handler for F {}

/// The address that `request` came from. Behind a proxy, that is the proxy's. A client on a Unix
/// socket has none, and gets `0.0.0.0:0`.
pub fn peer_addr(request: &Request) -> SocketAddr {
    request.body().client().address
}
