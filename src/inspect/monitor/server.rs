//! The thread that serves the monitor's routes and keeps the history, on a loop of its own.

use super::history::SAMPLE_INTERVAL;
use super::loops::Loops;
use super::routes::Routes;
use super::symbols::Symbols;
use crate::http::Server;
use crate::net::TcpListener;
use crate::{Remote, Runtime, set_interval};
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;

const MAX_CONNECTIONS: usize = 256;

/// A client that stalls gives its connection up after this, and with it any unsent trace.
const CLIENT_TIMEOUT: Duration = Duration::from_secs(10);

/// Dropping this ends the thread, and frees the address.
pub(super) struct ServerThread {
    pub address: SocketAddr,
    remote: Remote,
    thread: Option<JoinHandle<()>>,
}

impl ServerThread {
    pub fn start(
        addresses: Vec<SocketAddr>,
        loops: Arc<Loops>,
        symbols: Arc<Symbols>,
    ) -> io::Result<Self> {
        let (report, started) = mpsc::channel();
        let serve = move || match listen(&addresses, loops, symbols) {
            Ok((mut runtime, address)) => {
                let _ = report.send(Ok((address, runtime.remote())));
                runtime.run(|| ()).expect("the monitor's loop has failed");
            }
            Err(error) => drop(report.send(Err(error))),
        };
        let thread = thread::Builder::new().name("phaseloop-monitor".into()).spawn(serve)?;
        let (address, remote) = started.recv().map_err(io::Error::other)??;
        Ok(ServerThread { address, remote, thread: Some(thread) })
    }
}

fn listen(
    addresses: &[SocketAddr],
    loops: Arc<Loops>,
    symbols: Arc<Symbols>,
) -> io::Result<(Runtime, SocketAddr)> {
    let mut runtime = Runtime::builder().build().map_err(io::Error::other)?;
    let start = || {
        let listener = TcpListener::bind(addresses)?;
        let routes = Routes::new(loops.clone(), symbols, listener.local_addr()?.ip());
        set_interval(SAMPLE_INTERVAL, move |_| {
            loops.all().iter().for_each(|one| one.state().add_to_history())
        });
        Server::builder()
            .max_connections(MAX_CONNECTIONS)
            .header_timeout(CLIENT_TIMEOUT)
            .idle_timeout(CLIENT_TIMEOUT)
            .serve(listener, async move |request| Ok(routes.answer(request).await))?
            .local_addr()
    };
    let address = runtime.enter(start).map_err(io::Error::other)??;
    Ok((runtime, address))
}

impl Drop for ServerThread {
    fn drop(&mut self) {
        // Either of these fails only if the thread has panicked, which it has reported itself.
        let _ = self.remote.post(crate::stop);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
