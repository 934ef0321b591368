//! Sockets and readiness, in both styles. Everything stays on loopback.

mod accepted;
mod awaited;
mod connecting;
mod context;
mod delivery;
mod examples;
mod hub;
mod lines;
mod pipe;
#[cfg(unix)] // `Async` and `Watcher` are for Unix.
mod readiness;
mod server;
mod udp;
mod writing;

use futures_lite::{AsyncReadExt, AsyncWriteExt};
use phaseloop::net::{Options, Server, Socket, TcpListener, TcpStream};
use phaseloop::{Profile, Wait, current_phase, set_immediate, set_timeout, spawn, time};
use std::cell::{Cell, RefCell};
use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream as StdStream};
use std::rc::Rc;
use std::thread;
use support::*;

#[cfg(unix)]
use libc::{ECANCELED as CANCELLED, EMSGSIZE};
#[cfg(windows)]
use windows_sys::Win32::Networking::WinSock::WSAEMSGSIZE as EMSGSIZE;
#[cfg(windows)]
const CANCELLED: i32 = windows_sys::Win32::Foundation::ERROR_CANCELLED as i32;

/// Listens for one connection, then closes the server.
fn serve_one(on_socket: impl FnOnce(Socket) + 'static) -> SocketAddr {
    let own = Rc::new(RefCell::new(None::<Server>));
    let mut on_socket = Some(on_socket);
    let server = Server::listen(
        "127.0.0.1:0",
        with!(own => move |socket: Socket| {
            own.take().unwrap().close();
            on_socket.take().unwrap()(socket);
        }),
    )
    .unwrap();
    let addr = server.local_addr().unwrap();
    *own.borrow_mut() = Some(server);
    addr
}

fn log_close(socket: &Socket, log: &Log) {
    socket.on_close(
        with!(log => move |error| log.push(if error.is_some() { "error" } else { "close" })),
    );
}

fn read_all(mut stream: &StdStream) -> Vec<u8> {
    let mut bytes = Vec::new();
    stream.read_to_end(&mut bytes).unwrap();
    bytes
}

/// An address that refuses connections for as long as the socket is kept: bound, but not listening.
fn refusing_address() -> (socket2::Socket, SocketAddr) {
    let socket = socket2::Socket::new(socket2::Domain::IPV4, socket2::Type::STREAM, None).unwrap();
    socket.bind(&SocketAddr::from(([127, 0, 0, 1], 0)).into()).unwrap();
    let address = socket.local_addr().unwrap().as_socket().unwrap();
    (socket, address)
}

/// An accepted socket with no listeners yet, and its peer.
fn connected_pair(runtime: &mut phaseloop::Runtime) -> (Socket, StdStream) {
    let accepted = Rc::new(Cell::new(None));
    let keep = with!(accepted => move |socket| accepted.set(Some(socket)));
    let peer = StdStream::connect(runtime.enter(|| serve_one(keep)).unwrap()).unwrap();
    loop {
        runtime.turn(Wait::Block).unwrap();
        if let Some(socket) = accepted.take() {
            return (socket, peer);
        }
    }
}

fn reset(stream: StdStream) {
    socket2::SockRef::from(&stream).set_linger(Some(ms(0))).unwrap();
}

/// More than the kernel's buffers hold, with a period that shows any lost or repeated block.
fn big_message() -> Vec<u8> {
    (0..251).collect::<Vec<u8>>().repeat(96 << 10)
}

fn kind<T>(result: &io::Result<T>) -> String {
    match result {
        Ok(_) => "ok".into(),
        Err(error) if error.raw_os_error() == Some(CANCELLED) => "cancelled".into(),
        Err(error) => format!("{:?}", error.kind()),
    }
}
