//! What a callback costs in each phase, under each profile: `cargo bench --bench phases [FILTER]`
//!
//! Times and allocations are per operation. Unless its comment says otherwise, a row includes
//! scheduling the callback, makes no system call, and shares one turn among a batch of 1,000.
//! A callback only counts itself.

mod support {
    pub mod operations;
    pub mod sampling;
}

use phaseloop::net::DatagramSocket;
use phaseloop::{Clock, Hook, Phase, Profile, Promise, Runtime, Wait};
use phaseloop::{next_tick, queue_microtask, set_immediate, set_timeout, spawn};
use std::net::UdpSocket;
use std::time::Duration;
use support::operations::{count, count_in, runtime};
use support::sampling::{Cost, per_operation};

const PROFILES: [Profile; 3] = [Profile::PhaseBoundary, Profile::Node, Profile::Browser];
const BATCH: u32 = 1000;

/// Where the work runs, what one operation is, and how to measure it.
type Row = (&'static str, &'static str, fn(Profile) -> Cost);

/// The phases in the order of a turn, and then what runs between their callbacks.
const ROWS: &[Row] = &[
    ("turn", "empty turn", empty_turn),
    ("timers", "timeout", timers),
    ("pending", "send callback", pending),
    ("idle", "hook", idle),
    ("prepare", "hook", prepare),
    ("poll", "message", poll_message),
    #[cfg(unix)]
    ("poll", "ready socket", poll_socket),
    ("check", "immediate", check),
    ("close", "close callback", close),
    ("ticks", "tick", tick),
    ("microtasks", "microtask", microtask),
    ("microtasks", "promise link", promise_link),
    ("microtasks", "task", task),
];

fn main() {
    let filters: Vec<_> = std::env::args().skip(1).filter(|it| !it.starts_with('-')).collect();
    let is_wanted = |(place, operation, _): &&Row| {
        filters.is_empty() || filters.iter().any(|it| place.contains(it) || operation.contains(it))
    };
    let rows: Vec<_> = ROWS.iter().filter(is_wanted).collect();
    if rows.is_empty() {
        // Not an error: `cargo bench FILTER` gives the filter to every benchmark.
        return println!("No phase, queue or operation matches {filters:?}.");
    }
    println!("The median cost of one operation. benches/phases.rs says what each includes.\n");
    print_line("", "", |profile| format!("{profile:?}"));
    print_line("phase or queue", "operation", |_| format!("ns {:>7}", "allocs"));
    for (place, operation, measure) in rows {
        print_line(place, operation, |profile| {
            let Cost { nanoseconds, allocations } = measure(profile);
            format!("{nanoseconds:.1} {allocations:7.2}")
        });
    }
}

/// It fits 80 columns.
fn print_line(place: &str, operation: &str, cell: impl Fn(Profile) -> String) {
    let [first, second, third] = PROFILES.map(cell);
    println!("{place:15}{operation:14}{first:>17}{second:>17}{third:>17}");
}

fn repeat(operation: impl Fn()) {
    (0..BATCH).for_each(|_| operation());
}

fn turn(runtime: &mut Runtime) {
    runtime.turn(Wait::No).unwrap();
}

/// Times `main`, and the run that follows it.
fn script(runtime: Runtime, main: impl Fn()) -> Cost {
    per_operation(BATCH, runtime, |_| (), |runtime| runtime.run(&main).unwrap())
}

/// Times a run whose script calls `schedule` once for each operation.
fn scheduled(profile: Profile, schedule: impl Fn()) -> Cost {
    script(runtime(profile, Clock::Real), || repeat(&schedule))
}

/// Times only the turn that follows such a script.
fn delivered(runtime: Runtime, schedule: impl Fn()) -> Cost {
    let set_up = |runtime: &mut Runtime| runtime.enter(|| repeat(&schedule)).unwrap();
    per_operation(BATCH, runtime, set_up, turn)
}

/// Times turns, after `set_up` has arranged for `size` callbacks in each.
fn in_every_turn(profile: Profile, size: u32, set_up: impl FnOnce()) -> Cost {
    let mut runtime = runtime(profile, Clock::Real);
    runtime.enter(set_up).unwrap();
    per_operation(size, runtime, |_| (), turn)
}

/// A turn with nothing to do. It includes entering and leaving the loop, which a run does once.
fn empty_turn(profile: Profile) -> Cost {
    per_operation(
        BATCH,
        runtime(profile, Clock::Real),
        |_| (),
        |runtime| {
            for _ in 0..BATCH {
                turn(runtime);
                count();
            }
        },
    )
}

/// Setting and firing a timeout. The clock is virtual so that nothing sleeps; the real one adds
/// a clock read to each `set_timeout`.
fn timers(profile: Profile) -> Cost {
    script(runtime(profile, Clock::Virtual), || {
        repeat(|| drop(set_timeout(Duration::from_millis(1), || count_in(Phase::Timers))));
    })
}

/// The callback of a datagram that was sent at once. Sending it, and so queueing the callback,
/// is left out: the system call would drown the rest.
fn pending(profile: Profile) -> Cost {
    let mut runtime = runtime(profile, Clock::Real);
    let sender = runtime.enter(|| DatagramSocket::bind("127.0.0.1:0")).unwrap().unwrap();
    let sink = UdpSocket::bind("127.0.0.1:0").unwrap();
    let to = sink.local_addr().unwrap();
    delivered(runtime, || sender.send_to_then("x", to, |_| count_in(Phase::Pending)))
}

/// Calling a hook. Adding it is left out, since that happens once and not in every turn.
fn idle(profile: Profile) -> Cost {
    hooks(profile, || phaseloop::on_idle(|_| count_in(Phase::Idle)))
}

/// As for `idle`.
fn prepare(profile: Profile) -> Cost {
    hooks(profile, || phaseloop::on_prepare(|_| count_in(Phase::Prepare)))
}

/// A message through a `Remote`, posted from the loop's own thread, so that it wakes nobody.
fn poll_message(profile: Profile) -> Cost {
    let runtime = runtime(profile, Clock::Real);
    let remote = runtime.remote();
    per_operation(
        BATCH,
        runtime,
        |_| (),
        |runtime| {
            repeat(|| remote.post(|| count_in(Phase::Poll)).unwrap());
            turn(runtime);
        },
    )
}

/// A `Watcher` whose socket stays readable. It includes a system call that confirms this, and a
/// hundredth of the turn's own poll.
#[cfg(unix)]
fn poll_socket(profile: Profile) -> Cost {
    use phaseloop::io::{Interest, Watcher};
    use std::io::Write;
    use std::os::unix::net::UnixStream;

    /// Few enough for macOS's default limit of 256 descriptors.
    const READY_SOCKETS: u32 = 100;

    let mut far_ends = Vec::new();
    in_every_turn(profile, READY_SOCKETS, || {
        for _ in 0..READY_SOCKETS {
            let (near, mut far) = UnixStream::pair().unwrap();
            far.write_all(b"x").unwrap();
            far_ends.push(far);
            Watcher::new(near, Interest::Read, |_, _, _| count_in(Phase::Poll)).unwrap();
        }
    })
}

/// Setting and running an immediate.
fn check(profile: Profile) -> Cost {
    scheduled(profile, || drop(set_immediate(|| count_in(Phase::Check))))
}

/// A socket's close callback, and freeing it. Opening and closing the socket, and so queueing the
/// callback, are left out: the system calls would drown the rest.
fn close(profile: Profile) -> Cost {
    delivered(runtime(profile, Clock::Real), || {
        let socket = DatagramSocket::bind("127.0.0.1:0").unwrap();
        socket.on_close(|| count_in(Phase::Close));
        socket.close();
    })
}

fn hooks(profile: Profile, add: impl Fn() -> Hook) -> Cost {
    in_every_turn(profile, BATCH, || repeat(|| drop(add())))
}

/// Queueing and running a tick.
fn tick(profile: Profile) -> Cost {
    scheduled(profile, || next_tick(|| count_in(Phase::Script)))
}

/// Queueing and running a microtask.
fn microtask(profile: Profile) -> Cost {
    scheduled(profile, || queue_microtask(|| count_in(Phase::Script)))
}

/// Adding a `then` to a pending chain, running it, and freeing it.
fn promise_link(profile: Profile) -> Cost {
    script(runtime(profile, Clock::Real), || {
        let (first, resolver) = Promise::with_resolvers();
        (0..BATCH).fold(first, |promise, _| promise.then(|()| count_in(Phase::Script)));
        resolver.resolve(());
    })
}

/// Spawning a detached task, and its one poll. It includes the further turns that a batch
/// takes when it outruns the budget for tasks, so it has no one phase.
fn task(profile: Profile) -> Cost {
    scheduled(profile, || drop(spawn(async { count() })))
}
