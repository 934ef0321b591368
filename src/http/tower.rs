//! A tower service as a handler.

use super::body::Body;
use super::message::{Request, Response, peer_addr};
use super::notices::Notices;
use crate::Reason;
use hyper::Version;
use std::error::Error;
use std::future::poll_fn;
use tower_service::Service;

/// Makes a handler of a tower service, such as an axum `Router`:
/// `Server::listen(address, http::tower(router))`.
///
/// Each request waits until a clone of `service` is ready, and carries the client's `SocketAddr`
/// as an extension.
///
/// What needs tokio's runtime, such as `axum::extract::ws`, the keep-alive of axum's `Sse`, or
/// tower-http's `ServeDir`, works on a loop that was built with `Builder::tokio`.
pub fn tower<S, B>(service: S) -> impl AsyncFn(Request) -> Result<Response, Reason>
where
    S: Service<Request, Response = Response<B>> + Clone,
    S::Error: Into<Box<dyn Error + Send + Sync>>,
    B: hyper::body::Body<Error: Into<Box<dyn Error + Send + Sync>>> + 'static,
{
    async move |mut request: Request| {
        let peer = peer_addr(&request);
        request.extensions_mut().insert(peer);
        // The service will replace the body, and may pass the request on to any task.
        if request.version() != Version::HTTP_2 {
            let client = request.body().client().clone();
            request.extensions_mut().insert(Notices { client, cancelled: None });
        }
        let failed = |error: S::Error| Reason::from_boxed(error.into());
        let mut service = service.clone();
        poll_fn(|cx| service.poll_ready(cx)).await.map_err(failed)?;
        Ok(service.call(request).await.map_err(failed)?.map(Body::new))
    }
}
