//! What each observer adds to an operation: `cargo bench --features inspect --bench observers [FILTER]`
//!
//! Times and allocations are per operation. The clock is real, since reading it is part of the cost.

mod support;

use divan::Bencher;
use phaseloop::inspect::{Metrics, SlowCallbacks, WhyAlive};
use phaseloop::net::{Server, Socket};
use phaseloop::{Clock, Phase, Profile, Runtime, next_tick, set_immediate, set_timeout};
use std::time::Duration;
use support::{count, count_in, per_operation_of_run, runtime};

const BATCH: u32 = 1000;

/// So many that the last one's millisecond of sleep is lost in the total.
const TIMEOUTS: u32 = 100_000;

#[derive(Clone, Copy, Debug)]
enum Tool {
    None,
    Metrics,
    SlowCallbacks,
    WhyAlive,
}

const EACH: [Tool; 4] = [Tool::None, Tool::Metrics, Tool::SlowCallbacks, Tool::WhyAlive];

fn main() {
    println!("Times and allocations are per operation.");
    divan::main();
}

fn watched_by(observer: Tool) -> Runtime {
    let builder = match observer {
        Tool::None => return runtime(Profile::default(), Clock::Real),
        Tool::Metrics => Runtime::builder().observer(Metrics::new()),
        Tool::SlowCallbacks => {
            Runtime::builder().observer(SlowCallbacks::new(Duration::from_secs(1), drop))
        }
        Tool::WhyAlive => Runtime::builder().observer(WhyAlive::new()),
    };
    builder.build().unwrap()
}

#[divan::bench(args = EACH, sample_size = BATCH)]
fn tick(bencher: Bencher, observer: Tool) {
    per_operation_of_run(bencher, BATCH, watched_by(observer), || {
        (0..BATCH).for_each(|_| next_tick(count));
    });
}

/// A turn with one immediate.
#[divan::bench(args = EACH, sample_size = BATCH)]
fn turn(bencher: Bencher, observer: Tool) {
    fn take_turns(left: u32) {
        if left > 0 {
            set_immediate(move || {
                count_in(Phase::Check);
                take_turns(left - 1);
            });
        }
    }
    per_operation_of_run(bencher, BATCH, watched_by(observer), || take_turns(BATCH));
}

/// Setting and firing a timeout.
#[divan::bench(args = EACH, sample_size = TIMEOUTS, max_time = 1)]
fn timeout(bencher: Bencher, observer: Tool) {
    per_operation_of_run(bencher, TIMEOUTS, watched_by(observer), || {
        for _ in 0..TIMEOUTS {
            set_timeout(Duration::ZERO, || count_in(Phase::Timers));
        }
    });
}

/// A byte there and back over TCP, with both ends on one loop. A batch shares one connection.
#[divan::bench(args = EACH, sample_size = BATCH)]
fn echo(bencher: Bencher, observer: Tool) {
    per_operation_of_run(bencher, BATCH, watched_by(observer), || {
        let server = Server::listen("127.0.0.1:0", |socket| socket.pipe(&socket)).unwrap();
        let client = Socket::connect(server.local_addr().unwrap());
        let mut left = BATCH;
        client.write("x");
        client.on_data(move |client, byte| {
            count_in(Phase::Poll);
            left -= 1;
            if left > 0 {
                client.write(byte);
            } else {
                client.end();
                server.close();
            }
        });
    });
}
