//! The servers and sockets of `net`. JavaScript knows each by a number. Also `dns.lookup`.

use crate::bytes::Bytes;
use crate::host::{Callback, HOST};
use crate::native::Native;
use crate::pool;
use crate::system_error::SystemError;
use phaseloop::net::{Server, Socket};
use rquickjs::Result;
use rquickjs::convert::List;
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::time::Duration;

/// An entry goes when its handle closes. Numbers are not used again, so a late call finds nothing.
#[derive(Default)]
pub struct Handles {
    last_id: Cell<u64>,
    servers: RefCell<HashMap<u64, Server>>,
    sockets: RefCell<HashMap<u64, Socket>>,
}

fn handles<R>(f: impl FnOnce(&Handles) -> R) -> R {
    HOST.with(|host| f(&host.net))
}

fn new_id() -> u64 {
    HOST.with(|host| host.usage.prepare_for_sleep(host.tracer.is_on()));
    handles(|all| all.last_id.replace(all.last_id.get() + 1) + 1)
}

fn server(id: u64) -> Option<Server> {
    handles(|all| all.servers.borrow().get(&id).cloned())
}

fn socket(id: u64) -> Option<Socket> {
    handles(|all| all.sockets.borrow().get(&id).cloned())
}

fn add_socket(socket: Socket) -> u64 {
    let id = new_id();
    socket.on_close(move |_| drop(handles(|all| all.sockets.borrow_mut().remove(&id))));
    handles(|all| all.sockets.borrow_mut().insert(id, socket));
    id
}

fn describe(address: io::Result<SocketAddr>) -> Option<List<(String, u16)>> {
    address.ok().map(|it| List((it.ip().to_string(), it.port())))
}

pub fn define(native: &Native) -> Result<()> {
    native.function("isAddress", |text: String| text.parse::<IpAddr>().is_ok())?;
    native.function("lookUp", look_up)?;

    native.function("listen", listen)?;
    native.function("serverAddress", |id| describe(server(id)?.local_addr()))?;
    native.function("setServerRef", |id, on| server(id).map(|it| it.set_ref(on)))?;
    native.function("closeServer", |id| {
        handles(|all| all.servers.borrow_mut().remove(&id)).map(|it| it.close())
    })?;

    native.function("connect", |host: String, port: u16, done: Callback| {
        let socket = Socket::connect((host.as_str(), port));
        socket.on_connect(move |_, result| done.call((result.err().map(SystemError::from),)));
        add_socket(socket)
    })?;
    native.function("onSocketClose", |id, closed: Callback| {
        socket(id).map(|it| it.on_close(move |error| closed.call((error.map(SystemError::from),))))
    })?;
    // The end of the peer's data is a call with no bytes.
    native.function("startReading", |id, received: Callback| {
        let (socket, ended) = (socket(id)?, received.clone());
        socket.on_data(move |_, bytes| received.call((Bytes(bytes.into()),)));
        // The script decides when to end, as Node's own `net` module does.
        socket.set_half_open(true);
        socket.on_end(move |_| ended.call(()));
        Some(())
    })?;
    native.function("setPaused", |id, is_paused: bool| {
        socket(id).map(|it| if is_paused { it.pause() } else { it.resume() })
    })?;
    // Returns whether the kernel has taken it all.
    native.function("send", |id, Bytes(bytes)| {
        socket(id).is_none_or(|socket| {
            socket.write(bytes);
            socket.queued_bytes() == 0
        })
    })?;
    native.function("whenSent", |id, done: Callback| {
        let done = move |result: io::Result<()>| done.call((result.err().map(SystemError::from),));
        socket(id).map(|it| it.write_then([], done))
    })?;
    native.function("endSocket", |id| socket(id).map(|it| it.end()))?;
    native.function("destroySocket", |id| socket(id).map(|it| it.destroy()))?;
    native.function("setSocketRef", |id, on| socket(id).map(|it| it.set_ref(on)))?;
    native.function("setNoDelay", |id, on| socket(id).map(|it| it.set_nodelay(on).is_ok()))?;
    native.function("setKeepAlive", |id, idle_ms: Option<u64>| {
        socket(id).map(|it| it.set_keepalive(idle_ms.map(Duration::from_millis)).is_ok())
    })?;
    native.function("localAddress", |id| describe(socket(id)?.local_addr()))?;
    native.function("peerAddress", |id| describe(socket(id)?.peer_addr()))
}

/// Gives `[failure, id]`. `accepted` is called in the same way, with each connection.
fn listen(host: String, port: u16, accepted: Callback) -> List<(Option<SystemError>, Option<u64>)> {
    let failed = accepted.clone();
    let on_connection = move |socket| accepted.call(((), add_socket(socket)));
    match Server::listen((host.as_str(), port), on_connection) {
        Ok(server) => {
            server.on_error(move |error| failed.call((SystemError::from(error),)));
            let id = new_id();
            handles(|all| all.servers.borrow_mut().insert(id, server));
            List((None, Some(id)))
        }
        Err(error) => List((Some(error.into()), None)),
    }
}

/// `done` gets no addresses if the lookup fails. It is not the crate's `dns::lookup`, because the job
/// must count against the pool size that the script has set.
fn look_up(name: String, done: Callback) {
    let resolve = move || {
        let found = (name, 0).to_socket_addrs().into_iter().flatten();
        Vec::from_iter(found.map(|address| address.ip().to_string()))
    };
    pool::submit(Duration::ZERO, resolve, move |addresses| done.call((addresses,)));
}
