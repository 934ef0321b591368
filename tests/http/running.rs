//! A server on a thread of its own.

use phaseloop::http::{Builder, Request, Response, Server};
use phaseloop::net::TcpListener;
use phaseloop::{Reason, Remote};
use std::cell::RefCell;
use std::net::SocketAddr;
use std::sync::mpsc::{Receiver, channel};
use std::thread::{self, JoinHandle};
use support::{PATIENCE, wait_until};

thread_local! {
    static SERVER: RefCell<Option<Server>> = const { RefCell::new(None) };
}

pub struct Running {
    pub address: SocketAddr,
    remote: Remote,
    errors: Receiver<String>,
    thread: Option<JoinHandle<()>>,
}

impl Running {
    pub fn start(
        builder: Builder,
        handler: impl AsyncFn(Request) -> Result<Response, Reason> + Send + 'static,
    ) -> Self {
        Self::start_with(|listener| builder.serve(listener, handler).unwrap())
    }

    pub fn start_with(serve: impl FnOnce(TcpListener) -> Server + Send + 'static) -> Self {
        let ((started, ready), (report, errors)) = (channel(), channel());
        let thread = thread::spawn(move || {
            let script = || {
                let server = serve(TcpListener::bind("127.0.0.1:0").unwrap());
                server.on_error(move |error| _ = report.send(error.to_string()));
                started.send((server.local_addr().unwrap(), phaseloop::remote().weak())).unwrap();
                SERVER.set(Some(server));
            };
            phaseloop::run(script).unwrap();
        });
        let (address, remote) = ready.recv().unwrap();
        Running { address, remote, errors, thread: Some(thread) }
    }

    /// Calls `f` on the server's loop.
    pub fn with<T: Send + 'static>(&self, f: impl FnOnce(&Server) -> T + Send + 'static) -> T {
        // This thread makes the channel's room, and frees it once the sender has gone. Else each call
        // would show in the bytes that the server's thread seems to hold.
        let (answer, answered) = std::sync::mpsc::sync_channel(1);
        let call = move || _ = answer.send(f(&SERVER.with_borrow(Option::clone).unwrap()));
        self.remote.post(call).unwrap();
        let value = answered.recv_timeout(PATIENCE).unwrap();
        assert!(answered.recv().is_err());
        value
    }

    pub fn wait_for_connections(&self, count: usize) {
        wait_until("the count of connections is right", || self.with(Server::connections) == count);
    }

    pub fn errors(&self) -> Vec<String> {
        self.errors.try_iter().collect()
    }

    /// Waits until its loop has run out.
    pub fn ended(mut self) {
        let thread = self.thread.take().unwrap();
        wait_until("the server's loop ends", || thread.is_finished());
        thread.join().unwrap();
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.remote.post(phaseloop::stop);
    }
}
