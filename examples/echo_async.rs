//! An echo server with `await`: `cargo run --example echo_async -- 127.0.0.1:7000`

use phaseloop::net::{Options, TcpListener, TcpStream};
use std::io;
use std::process::ExitCode;

async fn echo(stream: TcpStream) -> io::Result<()> {
    while let Some(chunk) = stream.read_chunk().await? {
        stream.write_all(&chunk).await?;
    }
    Ok(())
}

async fn serve(address: &str) -> io::Result<()> {
    let listener = TcpListener::bind_with(address, &Options::new().nodelay(true))?;
    println!("listening on {}", listener.local_addr()?);
    loop {
        let (stream, _peer) = listener.accept().await?;
        phaseloop::spawn(echo(stream));
    }
}

fn main() -> ExitCode {
    let Some(address) = std::env::args().nth(1) else {
        eprintln!("usage: echo_async 127.0.0.1:PORT");
        return ExitCode::FAILURE;
    };
    let served = phaseloop::block_on(serve(&address));
    if let Err(error) = served.unwrap_or_else(|error| Err(io::Error::other(error))) {
        eprintln!("echo_async {address}: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
