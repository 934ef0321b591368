//! The command line.

mod on_phaseloop;
mod on_tokio;
mod routes;
mod runtime;
mod tasks;
mod tls;

use on_phaseloop::Phaseloop;
use on_tokio::Tokio;
use peers::{Stopwatch, loopback, measure, unsupported};
use runtime::Runtime;
use std::path::Path;

const USAGE: &str = "usage: peer-everyday phaseloop|tokio WORKLOAD N FILE
       peer-everyday phaseloop|tokio serve|serve-tls|serve-websocket PORT FILE
       peer-everyday phaseloop|tokio serve-redis PORT REDIS_SOCKET";

pub fn main() {
    // Static, so that a handler carries the path for free.
    let arguments = std::env::args().skip(1).map(|it| &*it.leak()).collect::<Vec<_>>();
    let [runtime, name, number, path] = arguments[..] else { usage() };
    match (runtime, number.parse()) {
        ("phaseloop", Ok(number @ 1..)) => start::<Phaseloop>(name, number, Path::new(path)),
        ("tokio", Ok(number @ 1..)) => start::<Tokio>(name, number, Path::new(path)),
        _ => usage(),
    }
}

fn usage() -> ! {
    eprintln!("{USAGE}");
    std::process::exit(2)
}

fn start<R: Runtime>(name: &str, number: u64, path: &'static Path) {
    match name {
        "serve" => R::block_on(R::serve(loopback(number), routes::plain::<R>(path))),
        "serve-tls" => {
            R::block_on(R::serve_tls(loopback(number), tls::config(), routes::plain::<R>(path)))
        }
        "serve-websocket" => R::block_on_with_tokio(R::serve(loopback(number), routes::chat())),
        "serve-redis" => R::block_on_with_tokio(async {
            R::serve(loopback(number), routes::counter(path).await).await
        }),
        _ => measure(number, |n| {
            R::block_on(async {
                let watch = Stopwatch::start();
                workload::<R>(name, n, path).await;
                watch.stop()
            })
        }),
    }
}

async fn workload<R: Runtime>(name: &str, n: u64, file: &Path) {
    match name {
        "actor" => tasks::actor::<R>(n, None).await,
        "actor_timeout" => tasks::actor::<R>(n, Some(peers::LONG)).await,
        "actor_thread" => tasks::actor_thread::<R>(n).await,
        "feed_thread" => tasks::feed_thread::<R>(n).await,
        "fan_out" => tasks::fan_out::<R>(n).await,
        "lock" => tasks::lock::<R>(n).await,
        "timeout_ready" => tasks::timeout_ready::<R>(n).await,
        "sleep_many" => tasks::sleep_many::<R>(n).await,
        "file_stream" => tasks::file_stream::<R>(n, file).await,
        other => unsupported(other),
    }
}
