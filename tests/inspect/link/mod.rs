//! Links, with the loop's own sockets. Those with tokio's are in `tests/interop`.

mod by_hand;
mod clients;
mod faults;
mod searches;
mod timing;

use phaseloop::inspect::{Exploration, Explorer, Gap, Link};
use phaseloop::net::{TcpListener, TcpStream};
use phaseloop::{Builder, Clock, Runtime, spawn, time};
use std::io::{self, Read, Write};
use std::net::SocketAddr;
use std::thread;
use std::time::Duration;
use support::{Log, ms};

const MINUTE: Duration = Duration::from_secs(60);

/// A server outside the loop, with a thread for each client.
fn outside(
    serve: impl Fn(std::net::TcpStream) -> io::Result<()> + Send + Clone + 'static,
) -> SocketAddr {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let serve = serve.clone();
            thread::spawn(move || client.set_nodelay(true).and_then(|()| serve(client)));
        }
    });
    address
}

fn read_byte(client: &mut std::net::TcpStream) -> io::Result<u8> {
    let mut byte = [0];
    client.read_exact(&mut byte).map(|()| byte[0])
}

fn echo_outside() -> SocketAddr {
    outside(|client| io::copy(&mut &client, &mut &client).map(drop))
}

/// A server on the loop, which keeps it alive. It logs what it reads, and how each connection ends.
fn echo_on_loop(log: &Log) -> SocketAddr {
    let (listener, log) = (TcpListener::bind("127.0.0.1:0").unwrap(), log.clone());
    let address = listener.local_addr().unwrap();
    spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let log = log.clone();
            spawn(async move {
                loop {
                    match client.read_chunk().await {
                        Ok(Some(bytes)) => {
                            log.push(String::from_utf8_lossy(&bytes[..bytes.len().min(20)]));
                            let _ = client.write_all(&bytes).await;
                        }
                        end => return log.push(if end.is_ok() { "end" } else { "reset" }),
                    }
                }
            });
        }
    });
    address
}

async fn connect(link: &Link) -> TcpStream {
    TcpStream::connect(link.local_addr()).await.unwrap()
}

async fn ask(server: &TcpStream, text: &str) -> io::Result<String> {
    server.write_all(text.as_bytes()).await?;
    let answer = server.read_chunk().await?.ok_or(io::ErrorKind::UnexpectedEof)?;
    Ok(String::from_utf8(answer).unwrap())
}

async fn read_to_end(stream: &TcpStream) -> (Vec<u8>, io::Result<()>) {
    let mut all = Vec::new();
    loop {
        match stream.read_chunk().await {
            Ok(Some(bytes)) => all.extend(bytes),
            end => return (all, end.map(drop)),
        }
    }
}

fn run<T>(builder: Builder, program: impl Future<Output = T>) -> T {
    builder.build().unwrap().block_on(program).unwrap()
}

fn virtually() -> Builder {
    Runtime::builder().clock(Clock::Virtual)
}

/// Every outcome of a complete search, each of which its schedule must replay, also from text.
#[track_caller]
fn outcomes<T: Ord + Clone + std::fmt::Debug>(
    explorer: Explorer,
    program: impl Fn(Builder) -> T,
) -> Vec<T> {
    let found = explorer.explore(&program);
    assert!(found.is_complete(), "{found}");
    for (outcome, schedule) in found.outcomes() {
        assert_eq!(&explorer.replay(&schedule.to_string().parse().unwrap(), &program), outcome);
    }
    found.outcomes().keys().cloned().collect()
}

fn gaps<T>(found: &Exploration<T>) -> Vec<Gap> {
    found.gaps().collect()
}

fn panic_of<T>(body: impl FnOnce() -> T) -> String {
    let panic = std::panic::catch_unwind(std::panic::AssertUnwindSafe(body)).err().unwrap();
    phaseloop::Reason::from_panic(panic).to_string()
}
