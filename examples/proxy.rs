//! A TCP proxy: `cargo run --example proxy -- 127.0.0.1:7001 localhost:7000`
//!
//! Two pipes carry the bytes, the backpressure, each side's end, and a failure of either.

use phaseloop::net::{Options, Server, Socket};
use std::process::ExitCode;

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let Ok([address, target]) = <[String; 2]>::try_from(arguments) else {
        eprintln!("usage: proxy 127.0.0.1:PORT TARGET_HOST:PORT");
        return ExitCode::FAILURE;
    };
    let options = Options::new().nodelay(true);
    let served = phaseloop::try_run(|| {
        let server = Server::listen_with(&address, &options.clone(), move |client: Socket| {
            let upstream = Socket::connect_with(&target, &options);
            upstream.on_connect(|_, outcome| {
                if let Err(error) = outcome {
                    eprintln!("proxy: {error}");
                }
            });
            client.pipe(&upstream);
            upstream.pipe(&client);
        })?;
        println!("listening on {}", server.local_addr()?);
        Ok(())
    });
    if let Err(error) = served {
        eprintln!("proxy {address}: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
