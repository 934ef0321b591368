//! The feature `http` with other crates: hyper's client on our adapters, HTTP/2, tower and axum.

mod adapters;
mod http2;
mod streams;
mod tower;

use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::client::conn;
use phaseloop::JoinHandle;
use phaseloop::http::{Body, Builder, Executor, Io, Request, Response, Server};
use phaseloop::net::{TcpListener, TcpStream};
use std::time::Duration;

/// With no timeouts but those that `configure` sets.
fn serve(
    configure: impl FnOnce(Builder) -> Builder,
    handler: impl AsyncFn(Request) -> Result<Response, phaseloop::Reason> + 'static,
) -> Server {
    let never = Duration::MAX;
    let builder = Server::builder().header_timeout(never).idle_timeout(never).close_timeout(never);
    configure(builder).serve(TcpListener::bind("127.0.0.1:0").unwrap(), handler).unwrap()
}

async fn connect(server: &Server) -> Io<TcpStream> {
    Io::new(TcpStream::connect(server.local_addr().unwrap()).await.unwrap())
}

async fn http1_client(server: &Server) -> conn::http1::SendRequest<Body> {
    let (sender, connection) = conn::http1::handshake(connect(server).await).await.unwrap();
    phaseloop::spawn(connection.with_upgrades());
    sender
}

/// With the task that runs its connection.
async fn http2_client(
    server: &Server,
) -> (conn::http2::SendRequest<Body>, JoinHandle<hyper::Result<()>>) {
    let (sender, connection) =
        conn::http2::handshake(Executor, connect(server).await).await.unwrap();
    (sender, phaseloop::spawn(connection))
}

fn post(path: &str, body: impl Into<Body>) -> hyper::Request<Body> {
    hyper::Request::post(format!("http://localhost{path}")).body(body.into()).unwrap()
}

/// The status and the text, as `200 text`.
async fn summary(
    response: impl Future<Output = hyper::Result<hyper::Response<Incoming>>>,
) -> String {
    let (head, body) = response.await.unwrap().into_parts();
    let body = body.collect().await.unwrap().to_bytes();
    format!("{} {}", head.status.as_u16(), str::from_utf8(&body).unwrap())
}
