//! The monitor, asked from outside while the loop that it watches runs on another thread.

mod guards;
mod metrics;
#[cfg(target_os = "linux")]
mod page;
mod profile;
mod stacks;
mod stalls;
mod tasks;
mod trace;

use phaseloop::http::{Request, Response, Server};
use phaseloop::inspect::Monitor;
use phaseloop::{Builder, Remote, Runtime, set_immediate, spawn, spawn_blocking, time};
use serde_json::Value;
use std::future::pending;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use support::client::{Client, Reply, ask, get};
use support::{PATIENCE, bounded, ms, wait_until, with};

/// A loop on a thread of its own, with a monitor and an HTTP server. Dropping this stops it.
struct Watched {
    monitor: Monitor,
    service: SocketAddr,
    /// What `/holds` waits for, with the loop in its hands.
    gate: Gate,
    remote: Remote,
    thread: Option<JoinHandle<()>>,
}

#[derive(Clone, Default)]
struct Gate(Arc<AtomicBool>);

impl Gate {
    /// The line at which `wait` blocks.
    fn place() -> String {
        place(line!() + 7)
    }

    /// Blocks the thread until the gate is open.
    fn wait(&self) {
        while !self.is_open() {
            // Not a call of a helper, which would then be the innermost line.
            thread::sleep(ms(20));
        }
    }

    fn is_open(&self) -> bool {
        self.0.load(SeqCst)
    }

    fn open(&self) {
        self.0.store(true, SeqCst);
    }
}

/// One that reports no stalls, since a loaded machine can stall any loop.
fn quiet_monitor() -> Monitor {
    Monitor::builder().stall_limit(Duration::MAX).listen("127.0.0.1:0").unwrap()
}

const LISTEN_LINE: u32 = line!() + 3;

fn listen(gate: Gate) -> SocketAddr {
    let server = Server::listen("127.0.0.1:0", async move |request: Request| {
        match request.uri().path() {
            path if path.starts_with("/holds") => gate.wait(),
            path if path.starts_with("/waits") => pending().await,
            "/missing" => {
                return Ok(phaseloop::http::hyper::Response::builder()
                    .status(404)
                    .body("".into())?);
            }
            "/panics" => panic!("as the test asked"),
            _ => {}
        }
        Ok(Response::default())
    });
    server.unwrap().local_addr().unwrap()
}

impl Watched {
    fn new() -> Self {
        Watched::by(quiet_monitor(), Runtime::builder)
    }

    fn by(monitor: Monitor, settings: fn() -> Builder) -> Self {
        let (observer, gate, (report, started)) =
            (monitor.observer(), Gate::default(), mpsc::channel());
        let run = with!(gate => move || {
            let mut runtime = settings().observer(observer).build().unwrap();
            runtime.run(|| report.send((listen(gate), phaseloop::remote())).unwrap()).unwrap();
        });
        let thread = thread::Builder::new().name("watched".into()).spawn(run).unwrap();
        let (service, remote) = started.recv().unwrap();
        Watched { monitor, service, gate, remote, thread: Some(thread) }
    }

    fn address(&self) -> SocketAddr {
        self.monitor.local_addr().unwrap()
    }

    /// Asks the monitor.
    fn get(&self, path: &str) -> Reply {
        ask(self.address(), get(path))
    }

    /// Sends the server a request, and does not wait for the answer.
    fn request(&self, path: &str) -> Client {
        let mut client = Client::connect(self.service);
        client.send(get(path));
        client
    }

    /// Calls `f` on the loop, and waits for what it returns.
    fn on_loop<T: Send + 'static>(&self, f: impl FnOnce() -> T + Send + 'static) -> T {
        let (report, result) = mpsc::channel();
        self.remote.post(move || report.send(f()).unwrap()).unwrap();
        result.recv_timeout(PATIENCE).unwrap()
    }

    /// What `/tasks` says of each loop.
    fn loops(&self) -> Vec<Value> {
        let mut answer: Value = serde_json::from_slice(&self.get("/tasks").body).unwrap();
        serde_json::from_value(answer["loops"].take()).unwrap()
    }

    /// What `/stacks` says of the first loop.
    fn stacks(&self) -> Value {
        serde_json::from_slice::<Value>(&self.get("/stacks").body).unwrap()["loops"][0].take()
    }

    /// Waits until what `/stacks` says of the first loop passes `test`, and returns that.
    fn stacks_once(&self, what: &str, test: impl Fn(&Value) -> bool) -> Value {
        let mut answer = Value::Null;
        wait_until(what, || {
            answer = self.stacks();
            test(&answer)
        });
        answer
    }

    /// Waits until what `/tasks` says of the first loop passes `test`, and returns that.
    fn once(&self, what: &str, test: impl Fn(&Value) -> bool) -> Value {
        let mut answer = Value::Null;
        wait_until(what, || {
            answer = self.loops().remove(0);
            test(&answer)
        });
        answer
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        self.gate.open();
        let _ = self.remote.post(phaseloop::stop);
        if !thread::panicking() {
            self.thread.take().unwrap().join().unwrap();
        }
    }
}

/// The rows of a table of `/tasks` whose `field` is `value`.
fn rows<'a>(table: &'a Value, field: &str, value: &str) -> Vec<&'a Value> {
    table.as_array().unwrap().iter().filter(|row| row[field] == value).collect()
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

/// The caller's file with `line`, as the monitor writes it.
#[track_caller]
fn place(line: u32) -> String {
    format!("{}:{line}", std::panic::Location::caller().file())
}

fn listen_place() -> String {
    place(LISTEN_LINE)
}
