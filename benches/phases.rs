//! What a callback costs in each phase, under each profile: `cargo bench --bench phases [FILTER]`
//!
//! Times and allocations are per operation. Unless its comment says otherwise, a row includes
//! scheduling the callback, makes no system call, and shares one turn among a batch of 1,000.
//! A callback only counts itself. Rows without `alloc` lines allocate nothing.

mod support;

use divan::Bencher;
use phaseloop::io::{Interest, Watcher};
use phaseloop::net::DatagramSocket;
use phaseloop::{Clock, Hook, Phase, Profile, Promise, Runtime, Wait};
use phaseloop::{next_tick, queue_microtask, set_immediate, set_timeout, spawn};
use std::io::Write;
use std::net::UdpSocket;
use std::os::unix::net::UnixStream;
use std::time::Duration;
use support::{count, count_in, per_operation, per_operation_of_run, runtime};

const PROFILES: [Profile; 3] = [Profile::PhaseBoundary, Profile::Node, Profile::Browser];
const BATCH: u32 = 1000;

/// Few enough for macOS's default limit of 256 descriptors.
const READY_SOCKETS: u32 = 100;

fn main() {
    println!("Times and allocations are per operation. benches/phases.rs says what each includes.");
    divan::main();
}

fn repeat(operation: impl Fn()) {
    (0..BATCH).for_each(|_| operation());
}

fn turn(runtime: &mut Runtime) {
    runtime.turn(Wait::No).unwrap();
}

/// Times a run whose script calls `schedule` once for each operation.
fn scheduled(bencher: Bencher, profile: Profile, schedule: impl Fn()) {
    per_operation_of_run(bencher, BATCH, runtime(profile, Clock::Real), || repeat(&schedule));
}

/// Times only the turn that follows such a script.
fn delivered(bencher: Bencher, runtime: Runtime, schedule: impl Fn()) {
    let set_up = |runtime: &mut Runtime| runtime.enter(|| repeat(&schedule)).unwrap();
    per_operation(bencher, BATCH, runtime, set_up, turn);
}

/// Times turns, after `set_up` has arranged for `size` callbacks in each.
fn in_every_turn(bencher: Bencher, profile: Profile, size: u32, set_up: impl FnOnce()) {
    let mut runtime = runtime(profile, Clock::Real);
    runtime.enter(set_up).unwrap();
    per_operation(bencher, size, runtime, |_| (), turn);
}

/// A turn with nothing to do. It includes entering and leaving the loop, which a run does once.
#[divan::bench(args = PROFILES, sample_size = BATCH)]
fn empty_turn(bencher: Bencher, profile: Profile) {
    per_operation(
        bencher,
        BATCH,
        runtime(profile, Clock::Real),
        |_| (),
        |runtime| {
            for _ in 0..BATCH {
                turn(runtime);
                count();
            }
        },
    );
}

/// In the order of a turn.
mod phase {
    use super::*;

    /// Setting and firing a timeout. The clock is virtual so that nothing sleeps; the real one adds
    /// a clock read to each `set_timeout`.
    #[divan::bench(name = "1_timers", args = PROFILES, sample_size = BATCH)]
    fn timers(bencher: Bencher, profile: Profile) {
        per_operation_of_run(bencher, BATCH, runtime(profile, Clock::Virtual), || {
            repeat(|| drop(set_timeout(Duration::from_millis(1), || count_in(Phase::Timers))));
        });
    }

    /// The callback of a datagram that was sent at once. Sending it, and so queueing the callback,
    /// is left out: the system call would drown the rest.
    #[divan::bench(name = "2_pending", args = PROFILES, sample_size = BATCH)]
    fn pending(bencher: Bencher, profile: Profile) {
        let mut runtime = runtime(profile, Clock::Real);
        let sender = runtime.enter(|| DatagramSocket::bind("127.0.0.1:0")).unwrap().unwrap();
        let sink = UdpSocket::bind("127.0.0.1:0").unwrap();
        let to = sink.local_addr().unwrap();
        delivered(bencher, runtime, || sender.send_to_then("x", to, |_| count_in(Phase::Pending)));
    }

    /// Calling a hook. Adding it is left out, since that happens once and not in every turn.
    #[divan::bench(name = "3_idle", args = PROFILES, sample_size = BATCH)]
    fn idle(bencher: Bencher, profile: Profile) {
        hooks(bencher, profile, || phaseloop::on_idle(|_| count_in(Phase::Idle)));
    }

    /// As for `idle`.
    #[divan::bench(name = "4_prepare", args = PROFILES, sample_size = BATCH)]
    fn prepare(bencher: Bencher, profile: Profile) {
        hooks(bencher, profile, || phaseloop::on_prepare(|_| count_in(Phase::Prepare)));
    }

    /// A message through a `Remote`, posted from the loop's own thread, so that it wakes nobody.
    #[divan::bench(name = "5_poll_message", args = PROFILES, sample_size = BATCH)]
    fn poll_message(bencher: Bencher, profile: Profile) {
        let runtime = runtime(profile, Clock::Real);
        let remote = runtime.remote();
        per_operation(
            bencher,
            BATCH,
            runtime,
            |_| (),
            |runtime| {
                repeat(|| remote.post(|| count_in(Phase::Poll)).unwrap());
                turn(runtime);
            },
        );
    }

    /// A `Watcher` whose socket stays readable. It includes a system call that confirms this, and a
    /// hundredth of the turn's own poll.
    #[divan::bench(name = "5_poll_socket", args = PROFILES, sample_size = READY_SOCKETS)]
    fn poll_socket(bencher: Bencher, profile: Profile) {
        let mut far_ends = Vec::new();
        in_every_turn(bencher, profile, READY_SOCKETS, || {
            for _ in 0..READY_SOCKETS {
                let (near, mut far) = UnixStream::pair().unwrap();
                far.write_all(b"x").unwrap();
                far_ends.push(far);
                Watcher::new(near, Interest::Read, |_, _, _| count_in(Phase::Poll)).unwrap();
            }
        });
    }

    /// Setting and running an immediate.
    #[divan::bench(name = "6_check", args = PROFILES, sample_size = BATCH)]
    fn check(bencher: Bencher, profile: Profile) {
        scheduled(bencher, profile, || drop(set_immediate(|| count_in(Phase::Check))));
    }

    /// A socket's close callback, and freeing it. Opening and closing the socket, and so queueing the
    /// callback, are left out: the system calls would drown the rest.
    #[divan::bench(name = "7_close", args = PROFILES, sample_size = BATCH)]
    fn close(bencher: Bencher, profile: Profile) {
        delivered(bencher, runtime(profile, Clock::Real), || {
            let socket = DatagramSocket::bind("127.0.0.1:0").unwrap();
            socket.on_close(|| count_in(Phase::Close));
            socket.close();
        });
    }

    fn hooks(bencher: Bencher, profile: Profile, add: impl Fn() -> Hook) {
        in_every_turn(bencher, profile, BATCH, || repeat(|| drop(add())));
    }
}

/// What runs between the phases; here, after the script.
mod drain {
    use super::*;

    /// Queueing and running a tick.
    #[divan::bench(args = PROFILES, sample_size = BATCH)]
    fn tick(bencher: Bencher, profile: Profile) {
        scheduled(bencher, profile, || next_tick(|| count_in(Phase::Script)));
    }

    /// Queueing and running a microtask.
    #[divan::bench(args = PROFILES, sample_size = BATCH)]
    fn microtask(bencher: Bencher, profile: Profile) {
        scheduled(bencher, profile, || queue_microtask(|| count_in(Phase::Script)));
    }

    /// Adding a `then` to a pending chain, running it, and freeing it.
    #[divan::bench(args = PROFILES, sample_size = BATCH)]
    fn promise_link(bencher: Bencher, profile: Profile) {
        per_operation_of_run(bencher, BATCH, runtime(profile, Clock::Real), || {
            let (first, resolver) = Promise::with_resolvers();
            (0..BATCH).fold(first, |promise, _| promise.then(|()| count_in(Phase::Script)));
            resolver.resolve(());
        });
    }

    /// Spawning a detached task, and its one poll. It includes the further turns that a batch
    /// takes when it outruns the budget for tasks, so it has no one phase.
    #[divan::bench(args = PROFILES, sample_size = BATCH)]
    fn task(bencher: Bencher, profile: Profile) {
        scheduled(bencher, profile, || drop(spawn(async { count() })));
    }
}
