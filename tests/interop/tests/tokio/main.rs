//! tokio on the loop's thread, and the loop inside tokio.

mod cluster;
mod explorer;
mod fairness;
mod inside_tokio;
mod lifetime;
mod sharing;
mod virtual_clock;

use phaseloop::{
    Clock, Phase, Runtime, current_phase, net, set_immediate, set_timeout, spawn, time,
};
use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use support::*;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::{mpsc, oneshot};

fn with_tokio() -> Runtime {
    Runtime::builder().tokio().build().unwrap()
}

fn run_with_tokio<F: Future<Output = ()>>(make: impl FnOnce() -> F + Send + 'static) {
    bounded(|| with_tokio().block_on(async { make().await }).unwrap());
}

fn echo_server() -> std::net::SocketAddr {
    let server = net::Server::listen("127.0.0.1:0", |socket| socket.pipe(&socket)).unwrap();
    server.local_addr().unwrap()
}
