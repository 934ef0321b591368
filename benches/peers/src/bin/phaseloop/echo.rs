//! The echo server, in both styles.

use phaseloop::net::{Server, Socket, TcpListener, TcpStream};
use phaseloop::{Runtime, spawn};
use std::io;
use std::net::SocketAddr;

pub fn serve(runtime: &mut Runtime, address: SocketAddr) {
    if peers::variant("await") {
        runtime.block_on(accept(address)).unwrap().unwrap();
    } else {
        runtime.run(|| drop(Server::listen(address, echo).unwrap())).unwrap();
    }
}

fn echo(socket: Socket) {
    let _ = socket.set_nodelay(true);
    socket.on_data(|socket, bytes: &[u8]| {
        if !socket.write(bytes) {
            socket.pause()
        }
    });
    socket.on_drain(|socket| socket.resume());
    socket.on_end(|socket| socket.end());
}

async fn accept(address: SocketAddr) -> io::Result<()> {
    let listener = TcpListener::bind(address)?;
    loop {
        spawn(echo_await(listener.accept().await?.0));
    }
}

async fn echo_await(stream: TcpStream) -> io::Result<()> {
    stream.set_nodelay(true)?;
    while let Some(chunk) = stream.read_chunk().await? {
        stream.write_all(&chunk).await?;
    }
    Ok(())
}
