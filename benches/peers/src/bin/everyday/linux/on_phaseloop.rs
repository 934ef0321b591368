//! phaseloop's side. With `MONITOR_PORT` set, a monitor on that port watches the loop.
//! Variant `context` gives each request a value of a `context::Local`.
//! Variant `tokio` builds the loop with `.tokio()`, as a service does, whether or not it is needed.

use super::runtime::Runtime;
use axum::Router;
use futures_rustls::TlsAcceptor;
use futures_rustls::rustls::ServerConfig;
use futures_util::AsyncRead;
use peers::{POOL_THREADS, loopback, variant};
use phaseloop::Builder;
use phaseloop::context::Local;
use phaseloop::http::{self, Server};
use phaseloop::inspect::Monitor;
use phaseloop::net::TcpListener;
use std::cell::Cell;
use std::future::pending;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

static REQUEST_ID: Local<u64> = Local::new();

pub struct Phaseloop;

fn builder() -> Builder {
    let builder = phaseloop::Runtime::builder().pool_threads(POOL_THREADS);
    let builder = if variant("tokio") { builder.tokio() } else { builder };
    let Ok(port) = std::env::var("MONITOR_PORT") else { return builder };
    let address = loopback(port.parse().expect("MONITOR_PORT is a number"));
    builder.observer(Monitor::listen(address).unwrap().observer())
}

impl Runtime for Phaseloop {
    fn block_on<T>(future: impl Future<Output = T>) -> T {
        builder().build().unwrap().block_on(future).unwrap()
    }

    fn block_on_with_tokio<T>(future: impl Future<Output = T>) -> T {
        builder().tokio().build().unwrap().block_on(future).unwrap()
    }

    fn spawn<T: 'static>(future: impl Future<Output = T> + 'static) -> impl Future<Output = T> {
        let handle = phaseloop::spawn(future);
        async { handle.await.unwrap() }
    }

    async fn spawn_blocking<T: Send + 'static>(job: impl FnOnce() -> T + Send + 'static) -> T {
        phaseloop::spawn_blocking(job).await.unwrap()
    }

    fn yield_now() -> impl Future<Output = ()> {
        phaseloop::yield_now()
    }

    fn sleep(delay: Duration) -> impl Future<Output = ()> {
        phaseloop::time::sleep(delay)
    }

    async fn timeout<T>(limit: Duration, future: impl Future<Output = T>) -> T {
        phaseloop::time::timeout(limit, future).await.unwrap()
    }

    async fn open(path: &Path) -> impl AsyncRead + Send + Unpin + 'static {
        phaseloop::fs::File::open(path).await.unwrap()
    }

    async fn serve(address: SocketAddr, router: Router) {
        let handler = http::tower(router);
        let _server = if variant("context") {
            let requests = Cell::new(0);
            Server::listen(address, async move |request| {
                let id = requests.replace(requests.get() + 1);
                let handle = async {
                    let response = handler(request).await;
                    assert_eq!(REQUEST_ID.get(), Some(id));
                    response
                };
                REQUEST_ID.scope(id, handle).await
            })
        } else {
            Server::listen(address, handler)
        }
        .unwrap();
        pending().await
    }

    async fn serve_tls(address: SocketAddr, config: Arc<ServerConfig>, router: Router) {
        let (listener, tls) = (TcpListener::bind(address).unwrap(), TlsAcceptor::from(config));
        let handshake = async move |stream| tls.accept(stream).await;
        let _server =
            Server::builder().serve_with(listener, handshake, http::tower(router)).unwrap();
        pending().await
    }
}
