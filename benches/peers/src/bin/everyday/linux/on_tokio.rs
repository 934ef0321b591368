//! tokio's side: one thread, with a `LocalSet` (variant `localrt`: a `LocalRuntime`).

use super::runtime::Runtime;
use axum::Router;
use axum::serve::ListenerExt;
use futures_util::AsyncRead;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use hyper_util::service::TowerToHyperService;
use peers::{POOL_THREADS, variant};
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use tokio::net::TcpListener;
use tokio::task::LocalSet;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_util::compat::TokioAsyncReadCompatExt;

pub struct Tokio;

impl Runtime for Tokio {
    fn block_on<T>(future: impl Future<Output = T>) -> T {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        builder.enable_all().max_blocking_threads(POOL_THREADS);
        if variant("localrt") {
            builder.build_local(Default::default()).unwrap().block_on(future)
        } else {
            LocalSet::new().block_on(&builder.build().unwrap(), future)
        }
    }

    fn block_on_with_tokio<T>(future: impl Future<Output = T>) -> T {
        Self::block_on(future)
    }

    fn spawn<T: 'static>(future: impl Future<Output = T> + 'static) -> impl Future<Output = T> {
        let handle = tokio::task::spawn_local(future);
        async { handle.await.unwrap() }
    }

    async fn spawn_blocking<T: Send + 'static>(job: impl FnOnce() -> T + Send + 'static) -> T {
        tokio::task::spawn_blocking(job).await.unwrap()
    }

    fn yield_now() -> impl Future<Output = ()> {
        tokio::task::yield_now()
    }

    fn sleep(delay: Duration) -> impl Future<Output = ()> {
        tokio::time::sleep(delay)
    }

    async fn timeout<T>(limit: Duration, future: impl Future<Output = T>) -> T {
        tokio::time::timeout(limit, future).await.unwrap()
    }

    async fn open(path: &Path) -> impl AsyncRead + Send + Unpin + 'static {
        tokio::fs::File::open(path).await.unwrap().compat()
    }

    async fn serve(address: SocketAddr, router: Router) {
        let listener = TcpListener::bind(address).await.unwrap();
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        axum::serve(listener, router).await.unwrap()
    }

    /// `axum::serve` has no TLS, so this hands each connection to hyper, as that function does.
    async fn serve_tls(address: SocketAddr, config: Arc<ServerConfig>, router: Router) {
        let (listener, tls) =
            (TcpListener::bind(address).await.unwrap(), TlsAcceptor::from(config));
        loop {
            let (stream, _) = listener.accept().await.unwrap();
            let _ = stream.set_nodelay(true);
            let (handshake, service) =
                (tls.accept(stream), TowerToHyperService::new(router.clone()));
            tokio::spawn(async move {
                let stream = TokioIo::new(handshake.await?);
                let http = auto::Builder::new(TokioExecutor::new());
                http.serve_connection_with_upgrades(stream, service).await
            });
        }
    }
}
