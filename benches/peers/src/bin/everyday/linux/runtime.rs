//! The few calls that differ between the two runtimes. Everything else is the same code.

use axum::Router;
use futures_rustls::rustls::ServerConfig;
use futures_util::AsyncRead;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

pub trait Runtime: 'static {
    fn block_on<T>(future: impl Future<Output = T>) -> T;

    /// For a future that uses crates which need tokio's runtime.
    fn block_on_with_tokio<T>(future: impl Future<Output = T>) -> T;

    /// Starts a task at once. It goes on if the returned future is dropped.
    fn spawn<T: 'static>(future: impl Future<Output = T> + 'static) -> impl Future<Output = T>;

    fn spawn_blocking<T: Send + 'static>(
        job: impl FnOnce() -> T + Send + 'static,
    ) -> impl Future<Output = T> + Send;

    fn yield_now() -> impl Future<Output = ()>;

    fn sleep(delay: Duration) -> impl Future<Output = ()>;

    /// Panics if the limit is reached.
    async fn timeout<T>(limit: Duration, future: impl Future<Output = T>) -> T;

    fn open(path: &Path) -> impl Future<Output = impl AsyncRead + Send + Unpin + 'static> + Send;

    /// Serves both versions of HTTP, with `TCP_NODELAY`, until the process is killed.
    async fn serve(address: SocketAddr, router: Router);

    /// The same, over TLS.
    async fn serve_tls(address: SocketAddr, config: Arc<ServerConfig>, router: Router);
}
