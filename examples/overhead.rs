//! Splits each phase's time into this program's code and the loop's overhead, and compares two runs.
//!
//! ```sh
//! cargo run --release --features inspect --example overhead -- before.json      # saves
//! cargo run --release --features inspect --example overhead -- before.json 30   # compares
//! ```
//!
//! The true split is known, because each callback only spins for a set time. One lap has:
//!
//! | phase | callbacks | code |
//! |---|---|---|
//! | timers | 6 timeouts of 50 µs | 0.3 ms |
//! | check | 10 immediates of 20 µs, or of as many as follow the file's name | 0.2 ms |
//! | close | 2 callbacks, each with a tick and a task of 25 µs in the drain | 0.1 ms |
//!
//! With `--virtual` as the first argument it runs on the virtual clock, and finds exactly that.

use phaseloop::inspect::{Stopwatch, Timings};
use phaseloop::{Clock, Runtime, next_tick, queue_close, set_immediate, set_timeout, spawn, time};
use std::error::Error;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

fn work(micros: u64) {
    time::busy(Duration::from_micros(micros));
}

fn program(immediate_micros: u64) {
    for _ in 0..10 {
        set_immediate(move || work(immediate_micros));
    }
    for _ in 0..6 {
        set_timeout(Duration::from_millis(2), || work(50));
    }
    for _ in 0..2 {
        queue_close(|| {
            next_tick(|| work(25));
            spawn(async { work(25) });
        });
    }
}

fn measure() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1).peekable();
    let clock = arguments.next_if_eq("--virtual").map_or(Clock::Real, |_| Clock::Virtual);
    let file = arguments.next();
    let micros = arguments.next().map_or(Ok(20), |it| it.parse());
    let micros = micros.map_err(|_| "usage: overhead [--virtual] [FILE [MICROSECONDS]]")?;

    let stopwatch = Stopwatch::new()?;
    let mut runtime = Runtime::builder().clock(clock).observer(stopwatch.clone()).build()?;
    // Short laps are seldom interrupted, so their median holds on a busy machine too.
    for _ in 0..50 {
        runtime.run(|| program(micros))?;
        stopwatch.lap();
    }
    let timings = stopwatch.timings();
    println!("{timings}");

    match file {
        Some(file) if Path::new(&file).exists() => {
            println!("\n{}", timings.compare_with(&Timings::load(file)?));
        }
        Some(file) => timings.save(file)?,
        None => {}
    }
    Ok(())
}

fn main() -> ExitCode {
    let Err(error) = measure() else { return ExitCode::SUCCESS };
    eprintln!("{error}");
    ExitCode::FAILURE
}
