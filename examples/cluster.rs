//! Hello world on every core: `cargo run --features http --example cluster -- 127.0.0.1:3000`
//!
//! The header `x-worker` tells which one answered. SIGTERM or Ctrl-C closes them all gracefully.
//! With `--reuse-port` after the address, a new server can listen before the old one closes.

use phaseloop::Reason;
use phaseloop::cluster::{Cluster, Worker};
use phaseloop::http::{Response, Server};
use phaseloop::net::Options;
use phaseloop::signal::{self, Signal};
use std::process::ExitCode;

fn work(Worker { index, listener, closing, .. }: Worker) -> Result<(), Reason> {
    let server = Server::builder().serve(listener, async move |_request| {
        let mut response = Response::new("Hello, World!".into());
        response.headers_mut().insert("x-worker", index.into());
        Ok(response)
    })?;
    closing.on_abort(move || server.close());
    Ok(())
}

fn main() -> ExitCode {
    let Some(address) = std::env::args().nth(1) else {
        eprintln!("usage: cluster 127.0.0.1:PORT [--reuse-port]");
        return ExitCode::FAILURE;
    };
    let options = Options::new().reuse_port(std::env::args().any(|arg| arg == "--reuse-port"));
    let served = phaseloop::try_run(|| {
        let cluster = Cluster::builder().options(options).listen(&address, work)?;
        for stop in [Signal::TERM, Signal::INT] {
            let cluster = cluster.clone();
            signal::once(stop, move || cluster.close())?;
        }
        println!("listening on {}", cluster.local_addr()?);
        Ok(())
    });
    if let Err(error) = served {
        eprintln!("cluster {address}: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
