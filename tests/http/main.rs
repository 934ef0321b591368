//! The HTTP server, through a raw socket. `tests/interop` has HTTP/2 and other crates.
#![cfg(feature = "http")]

mod running;

mod bodies;
mod closing;
mod example;
mod exchanges;
mod leaving;
mod limits;
mod memory;
mod protocol;

use futures_lite::{AsyncWriteExt, stream};
use phaseloop::http::{self, Body, Builder, Request, Response, Server, StatusCode};
use phaseloop::{Reason, spawn, time};
use running::Running;
use std::future::pending;
use std::io;
use std::time::Duration;

#[global_allocator]
static ALLOCATOR: support::allocator::Counting = support::allocator::Counting;

/// The routes that most tests share.
async fn app(mut request: Request) -> Result<Response, Reason> {
    let body = match request.uri().path() {
        "/echo" => request.into_body().into(),
        "/text" => request.into_body().text().await?.into(),
        "/endless" => Body::from_stream(stream::repeat_with(|| io::Result::Ok(vec![0; 4096]))),
        "/large" => vec![7; LARGE].into(),
        "/never" => pending().await,
        "/slow" => {
            time::sleep(support::ms(300)).await;
            "slow".into()
        }
        "/upgrade" => {
            let upgrade = http::upgrade(&mut request);
            spawn(async {
                let (reader, mut writer) = futures_lite::io::split(upgrade.await?);
                futures_lite::io::copy(reader, &mut writer).await?;
                writer.close().await
            });
            let response = Response::builder().status(StatusCode::SWITCHING_PROTOCOLS);
            return Ok(response.body(Body::empty())?);
        }
        path => path.to_owned().into(),
    };
    Ok(Response::new(body))
}

/// More than the kernel buffers for one connection.
const LARGE: usize = 12 << 20;

const UPGRADE: &str =
    "GET /upgrade HTTP/1.1\r\nHost: a\r\nConnection: upgrade\r\nUpgrade: echo\r\n\r\n";

/// With no timeouts, so that none can end a connection in place of what a test is about.
fn patient() -> Builder {
    let never = Duration::MAX;
    Server::builder().header_timeout(never).idle_timeout(never).close_timeout(never)
}

fn start_app() -> Running {
    Running::start(patient(), app)
}
