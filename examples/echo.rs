//! An echo server in Node's style: `cargo run --example echo -- 127.0.0.1:7000`

use phaseloop::net::{Options, Server, Socket};
use std::process::ExitCode;

fn echo(socket: Socket) {
    socket.on_data(|socket, bytes| {
        // A client that does not read fills our queue, so we stop reading from it.
        if !socket.write(bytes) {
            socket.pause();
        }
    });
    socket.on_drain(|socket| socket.resume());
}

fn main() -> ExitCode {
    let Some(address) = std::env::args().nth(1) else {
        eprintln!("usage: echo 127.0.0.1:PORT");
        return ExitCode::FAILURE;
    };
    let served = phaseloop::try_run(|| {
        let server = Server::listen_with(&address, &Options::new().nodelay(true), echo)?;
        println!("listening on {}", server.local_addr()?);
        Ok(())
    });
    if let Err(error) = served {
        eprintln!("echo {address}: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
