//! Traces a program that uses every phase.
//!
//! ```text
//! cargo run --features inspect --example trace -- trace.html    # or .json, or .txt
//! ```

use phaseloop::inspect::Recorder;
use phaseloop::net::{Server, Socket};
use phaseloop::{Profile, Promise, Reason, Runtime, fs};
use phaseloop::{next_tick, on_idle, on_prepare, set_immediate, set_timeout};
use std::process::ExitCode;
use std::time::Duration;

thread_local! {
    static RECORDER: Recorder = Recorder::new();
}

fn log(line: &str) {
    RECORDER.with(|recorder| recorder.log(line));
}

fn program() -> Result<(), Reason> {
    let delay = Duration::from_millis(20);
    set_timeout(delay, || log("timeout"));
    set_immediate(|| log("immediate"));
    Promise::resolve("promise").then(log);
    next_tick(|| log("tick"));

    fs::metadata(".").on_done(|_| {
        log("file");
        set_timeout(Duration::ZERO, || log("timeout 2"));
        set_immediate(|| log("immediate 2"));
        Promise::resolve("promise 2").then(log);
        next_tick(|| log("tick 2"));
    });

    let server = Server::listen("127.0.0.1:0", |socket| {
        socket.on_data(|_, _| log("received"));
    })?;
    let client = Socket::connect(server.local_addr()?);
    client.write_then("hello", |_| log("written"));
    client.end();
    client.on_close(move |_| {
        log("closed");
        server.close();
    });

    on_idle(|hook| hook.clear());
    on_prepare(|hook| hook.clear());
    log("script");
    Ok(())
}

fn trace_to(path: &std::path::Path) -> Result<(), Reason> {
    let recorder = RECORDER.with(Recorder::clone);
    recorder.add_source(file!(), include_str!("trace.rs"));
    let builder = Runtime::builder().profile(Profile::Node);
    builder.observer(recorder.clone()).build()?.try_run(program)?;
    let trace = recorder.trace();
    trace.save(path)?;
    println!("wrote {} callbacks to {}", trace.callbacks().len(), path.display());
    Ok(())
}

fn main() -> ExitCode {
    let result = match &Vec::from_iter(std::env::args_os())[..] {
        [_, path] => trace_to(path.as_ref()),
        _ => Err(Reason::msg("usage: trace FILE, which ends in .html, .json or .txt")),
    };
    result.map_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
