//! One small program under each profile, side by side: `cargo run --example phases`
//!
//! It uses real timers, a real file and a real socket, and each line asks the loop for its phase.

use phaseloop::net::{Server, Socket};
use phaseloop::{Profile, Promise, Reason, Runtime, current_phase, fs, next_tick};
use phaseloop::{set_immediate, set_timeout};
use std::cell::RefCell;
use std::time::Duration;

thread_local! {
    static LINES: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

fn say(what: &str) {
    LINES.with_borrow_mut(|lines| lines.push(format!("{:<8}{what}", current_phase())));
}

/// Says its name, and queues a promise job and a tick. The profiles differ in when those run.
fn step(name: &'static str) {
    say(name);
    Promise::resolve(()).then(move |()| say(&format!("  promise of {name}")));
    next_tick(move || say(&format!("  tick of {name}")));
}

/// Each part starts the next, so that the order never depends on luck.
fn program() -> Result<(), Reason> {
    step("main");
    let server = Server::listen("127.0.0.1:0", greet)?;
    let address = server.local_addr()?;
    fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml")).on_done(move |file| {
        say(if file.is_ok() { "file read" } else { "file missing" });
        set_timeout(Duration::ZERO, || step("timeout A"));
        set_timeout(Duration::ZERO, move || {
            step("timeout B");
            let client = Socket::connect(address);
            client.on_data(|_, _| say("client got data"));
            client.on_close(move |_| server.close());
        });
        set_immediate(|| step("immediate A"));
        set_immediate(|| step("immediate B"));
    });
    Ok(())
}

fn greet(socket: Socket) {
    say("server accepted");
    socket.write_then("hello", |_| say("write finished"));
    socket.end();
    socket.on_close(|_| say("socket closed"));
}

fn main() -> Result<(), phaseloop::Error> {
    let mut columns = Vec::new();
    for profile in [Profile::PhaseBoundary, Profile::Node, Profile::Browser] {
        Runtime::builder().profile(profile).build()?.try_run(program)?;
        let heading = vec![format!("Profile::{profile:?}"), "-".repeat(32)];
        columns.push([heading, LINES.take()].concat());
    }
    for row in 0..columns[0].len() {
        let line: String = columns.iter().map(|column| format!("{:<35}", column[row])).collect();
        println!("{}", line.trim_end());
    }
    Ok(())
}
