//! Whether an operation's cost stays flat as the work grows: `cargo bench --bench scaling [FILTER]`
//!
//! A row's name is how many timers, ticks or tasks exist at once. All are scheduled and then all
//! run, and both halves are timed. Times and allocations are per operation. The largest rows need
//! about 2 GB of memory.

mod support;

use divan::Bencher;
use phaseloop::net::DatagramSocket;
use phaseloop::{Clock, Phase, Profile, Wait, next_tick, set_timeout, spawn};
use std::io;
use std::net::UdpSocket;
use std::time::Duration;
use support::{count, count_in, per_operation, per_operation_of_run, runtime};

const TURNS: u32 = 1000;
const MANY_SOCKETS: usize = 9000;

fn main() {
    println!(
        "Times and allocations are per operation. benches/scaling.rs says what each includes."
    );
    divan::main();
}

/// A group with a row for each size. It takes a macro, as divan fixes `sample_size` per function.
macro_rules! at_each_size {
    ($group:ident, $script:expr) => {
        mod $group {
            use super::*;

            at_each_size!(@row thousand, "1000", 1_000, $script);
            at_each_size!(@row ten_thousand, "10000", 10_000, $script);
            at_each_size!(@row hundred_thousand, "100000", 100_000, $script);
            at_each_size!(@row million, "1000000", 1_000_000, $script);
            at_each_size!(@row ten_million, "10000000", 10_000_000, $script);
        }
    };
    (@row $function:ident, $name:literal, $size:literal, $script:expr) => {
        #[divan::bench(name = $name, sample_size = $size, max_time = 1)]
        fn $function(bencher: Bencher) {
            run_script(bencher, $size, $script);
        }
    };
}

at_each_size!(timers_fire_equal, |size| fire(equal_delays(size)));
at_each_size!(timers_fire_distinct, |size| fire(distinct_delays(size)));
at_each_size!(timers_cancel_equal, |size| cancel(equal_delays(size)));
at_each_size!(timers_cancel_distinct, |size| cancel(distinct_delays(size)));
at_each_size!(ticks, |size| (0..size).for_each(|_| next_tick(count)));
at_each_size!(tasks, |size| (0..size).for_each(|_| drop(spawn(async { count() }))));

/// On the virtual clock, so that nothing sleeps, and no clock is read.
fn run_script(bencher: Bencher, size: u32, script: impl Fn(u32)) {
    let runtime = runtime(Profile::default(), Clock::Virtual);
    per_operation_of_run(bencher, size, runtime, || script(size));
}

fn equal_delays(size: u32) -> impl Iterator<Item = Duration> {
    (0..size).map(|_| Duration::from_secs(60))
}

/// Each of 1 to `size` milliseconds, scattered by a prime.
fn distinct_delays(size: u32) -> impl Iterator<Item = Duration> {
    let size = u64::from(size);
    (0..size).map(move |i| Duration::from_millis(1 + i * 7919 % size))
}

/// With distinct delays, each timer also pays for a turn of its own.
fn fire(delays: impl Iterator<Item = Duration>) {
    for delay in delays {
        set_timeout(delay, || count_in(Phase::Timers));
    }
}

/// In the order set. It includes the vector that holds the handles.
fn cancel(delays: impl Iterator<Item = Duration>) {
    let timers: Vec<_> =
        delays.map(|delay| set_timeout(delay, || panic!("it was cleared"))).collect();
    for timer in timers {
        timer.clear();
        count();
    }
}

/// A turn polls only if there is a socket, so the row to compare the largest with is 1.
#[divan::bench(args = socket_counts(), sample_size = TURNS)]
fn turn_with_idle_sockets(bencher: Bencher, sockets: usize) {
    let mut runtime = runtime(Profile::default(), Clock::Real);
    let listen = || {
        for _ in 0..sockets {
            DatagramSocket::bind("127.0.0.1:0").unwrap().on_message(|_, _, _| panic!("not idle"));
        }
    };
    runtime.enter(listen).unwrap();
    per_operation(
        bencher,
        TURNS,
        runtime,
        |_| (),
        |runtime| {
            for _ in 0..TURNS {
                assert_eq!(runtime.turn(Wait::No).unwrap(), sockets > 0);
                count();
            }
        },
    );
}

fn socket_counts() -> Vec<usize> {
    // The runtime needs a few descriptors of its own.
    let needed = MANY_SOCKETS + 100;
    match (0..needed).map(|_| UdpSocket::bind("127.0.0.1:0")).collect::<io::Result<Vec<_>>>() {
        Ok(_) => vec![0, 1, MANY_SOCKETS],
        Err(error) => {
            eprintln!(
                "skipping {MANY_SOCKETS} idle sockets: {error}. Run `ulimit -n 10000` first."
            );
            vec![0, 1]
        }
    }
}
