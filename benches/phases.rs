//! What one callback costs in each phase and queue.
//!
//! `cargo bench --bench phases [FILTER]` prints the times under each profile, on any system.
//! `compare.py` runs `phases ROW N` for one row, and also counts the instructions in [`measured`].
//!
//! Unless its comment says otherwise, a row includes scheduling the callback, and makes no system
//! call. A batch of 1,000 shares one turn, so that the other phases add next to nothing to it.

use phaseloop::net::DatagramSocket;
use phaseloop::{Builder, Clock, Hook, Phase, Profile, Promise, Runtime, Wait, current_phase};
use phaseloop::{next_tick, queue_close, queue_microtask, set_immediate, set_timeout, spawn};
use std::cell::Cell;
use std::net::UdpSocket;
use std::time::{Duration, Instant};
use support::allocator::{Counting, allocations};

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// A name, the size of a batch, and how to measure it.
type Row = (&'static str, u64, fn(Bench) -> Cost);

const ROWS: &[Row] = &[
    ("empty_turn", 1000, |it| turns(it, 0)),
    ("timeout", 1000, |it| fire(it, |_, _| 1)),
    ("pending", 1000, pending),
    ("idle", 1000, |it| hooks(it, || phaseloop::on_idle(|_| count_in(Phase::Idle)))),
    ("prepare", 1000, |it| hooks(it, || phaseloop::on_prepare(|_| count_in(Phase::Prepare)))),
    ("message", 1000, message),
    // Few enough for macOS's default limit of 256 descriptors.
    #[cfg(unix)]
    ("ready_socket", 100, ready_socket),
    ("immediate", 1000, |it| each(it, || drop(set_immediate(|| count_in(Phase::Check))))),
    ("close", 1000, |it| each(it, || queue_close(|| count_in(Phase::Close)))),
    ("tick", 1000, |it| each(it, || next_tick(|| count_in(Phase::Script)))),
    ("microtask", 1000, |it| each(it, || queue_microtask(|| count_in(Phase::Script)))),
    ("promise", 1000, promise),
    // Within the budget for tasks, beyond which they would be polled in the check phase.
    ("task", 250, |it| each(it, || drop(spawn(async { count() })))),
    // For `compare.py variants`, which also runs them with far larger batches.
    ("timeout_distinct", 1000, |it| fire(it, distinct)),
    ("cancel", 1000, |it| cancel(it, |_, _| 1)),
    ("cancel_distinct", 1000, |it| cancel(it, distinct)),
    ("idle_sockets", 1, |it| turns(Bench { batch: 1000, ..it }, it.batch)),
];

fn main() {
    let words: Vec<_> = std::env::args().skip(1).filter(|it| !it.starts_with('-')).collect();
    if let [name, operations] = &words[..]
        && let Ok(operations) = operations.parse()
    {
        return print_json(name, operations, std::env::var("VARIANT").unwrap_or_default().leak());
    }
    // `cargo test --benches` passes no `--bench`, and only needs to see that a batch works.
    let batches = if std::env::args().any(|it| it == "--bench") { 200 } else { 1 };
    println!("Nanoseconds for one operation. benches/compare.py adds instructions and baselines.");
    println!("\n{:16} {:>13} {:>13} {:>13}", "", "PhaseBoundary", "Node", "Browser");
    for &(name, batch, measure) in ROWS {
        if words.is_empty() || words.iter().any(|it| name.contains(it)) {
            let [default, node, browser] = ["", "node", "browser"]
                .map(|variant| measure(Bench { variant, batch, operations: batches * batch }).wall);
            println!("{name:16} {default:13.1} {node:13.1} {browser:13.1}");
        }
    }
}

fn print_json(name: &str, operations: u64, variant: &'static str) {
    let &(_, batch, measure) = ROWS.iter().find(|row| row.0 == name).expect("a row of that name");
    let batch = variant.strip_prefix("batch=").map_or(batch, |it| it.parse().expect("a number"));
    let Cost { wall, allocations } = measure(Bench { variant, batch, operations });
    println!(r#"{{"wall":{wall:.2},"allocations":{allocations:.2}}}"#);
}

/// Times a run whose script calls `schedule` once for each operation.
fn each(bench: Bench, schedule: impl Fn()) -> Cost {
    bench.script(Clock::Real, || (0..bench.batch).for_each(|_| schedule()))
}

/// A turn with nothing to do, beside so many idle sockets. It includes entering and leaving the
/// loop, which a run does only once.
fn turns(bench: Bench, sockets: u64) -> Cost {
    let mut runtime = bench.runtime(Clock::Real);
    let _keeps_alive = runtime.remote();
    let listen = |_| DatagramSocket::bind("127.0.0.1:0").unwrap().on_message(|_, _, _| panic!());
    runtime.enter(|| (0..sockets).for_each(listen)).unwrap();
    bench.measure(runtime, nothing, |runtime| {
        for _ in 0..bench.batch {
            assert!(runtime.turn(Wait::No).unwrap());
            count();
        }
    })
}

/// Each of 1 to `batch` milliseconds, scattered by a prime.
fn distinct(i: u64, batch: u64) -> u64 {
    1 + i * 7919 % batch
}

/// Setting and firing a timeout. The clock is virtual so that nothing sleeps; the real one adds a
/// reading to each `set_timeout`. With distinct delays, each timer takes a turn of its own.
fn fire(bench: Bench, delay: impl Fn(u64, u64) -> u64) -> Cost {
    bench.script(Clock::Virtual, || {
        for i in 0..bench.batch {
            set_timeout(Duration::from_millis(delay(i, bench.batch)), || count_in(Phase::Timers));
        }
    })
}

/// All are set, and then all cleared. It includes the vector that holds the handles.
fn cancel(bench: Bench, delay: impl Fn(u64, u64) -> u64) -> Cost {
    let set = |i| set_timeout(Duration::from_millis(delay(i, bench.batch)), || panic!());
    bench.script(Clock::Virtual, || {
        for timer in Vec::from_iter((0..bench.batch).map(set)) {
            timer.clear();
            count();
        }
    })
}

/// The callback of a datagram that was sent at once. Sending it, and so queueing the callback, is
/// left out: the system call would drown the rest.
fn pending(bench: Bench) -> Cost {
    let mut runtime = bench.runtime(Clock::Real);
    let sender = runtime.enter(|| DatagramSocket::bind("127.0.0.1:0")).unwrap().unwrap();
    let sink = UdpSocket::bind("127.0.0.1:0").unwrap();
    let to = sink.local_addr().unwrap();
    let send = |_| sender.send_to_then("x", to, |_| count_in(Phase::Pending));
    bench.measure(runtime, |it| it.enter(|| (0..bench.batch).for_each(send)).unwrap(), turn)
}

/// Calling a hook. Adding it is left out, since that happens once and not in every turn.
fn hooks(bench: Bench, add: impl Fn() -> Hook) -> Cost {
    let mut runtime = bench.runtime(Clock::Real);
    runtime.enter(|| (0..bench.batch).for_each(|_| drop(add()))).unwrap();
    bench.measure(runtime, nothing, turn)
}

/// A message through a `Remote`, posted from the loop's own thread, so that it wakes nobody.
fn message(bench: Bench) -> Cost {
    let runtime = bench.runtime(Clock::Real);
    let remote = runtime.remote();
    bench.measure(runtime, nothing, |runtime| {
        (0..bench.batch).for_each(|_| remote.post(|| count_in(Phase::Poll)).unwrap());
        turn(runtime);
    })
}

/// A `Watcher` whose socket stays readable. It includes a system call that confirms this.
#[cfg(unix)]
fn ready_socket(bench: Bench) -> Cost {
    use phaseloop::io::{Interest, Watcher};
    use std::io::Write;

    let (mut runtime, mut far_ends) = (bench.runtime(Clock::Real), Vec::new());
    for _ in 0..bench.batch {
        let (near, mut far) = std::os::unix::net::UnixStream::pair().unwrap();
        far.write_all(b"x").unwrap();
        far_ends.push(far);
        let watch = || Watcher::new(near, Interest::Read, |_, _, _| count_in(Phase::Poll));
        runtime.enter(watch).unwrap().unwrap();
    }
    bench.measure(runtime, nothing, turn)
}

/// Adding a `then` to a pending chain, running it, and freeing it.
fn promise(bench: Bench) -> Cost {
    bench.script(Clock::Real, || {
        let (first, resolver) = Promise::with_resolvers();
        (0..bench.batch).fold(first, |promise, _| promise.then(|()| count_in(Phase::Script)));
        resolver.resolve(());
    })
}

fn nothing(_: &mut Runtime) {}

fn turn(runtime: &mut Runtime) {
    runtime.turn(Wait::No).unwrap();
}

// Every operation is counted, so that a row cannot look fast by doing less than it says.

thread_local! {
    static OPERATIONS: Cell<u64> = const { Cell::new(0) };
    static IS_REHEARSAL: Cell<bool> = const { Cell::new(false) };
}

fn count() {
    OPERATIONS.set(OPERATIONS.get() + 1);
}

/// The phase is checked only in the rehearsal, where that costs the figure nothing.
fn count_in(phase: Phase) {
    if IS_REHEARSAL.get() {
        assert_eq!(current_phase(), phase);
    }
    count();
}

#[derive(Clone, Copy)]
struct Bench {
    /// Names a profile or an observer.
    variant: &'static str,
    batch: u64,
    operations: u64,
}

/// Of one operation: the median batch's nanoseconds, and the mean number of allocations.
struct Cost {
    wall: f64,
    allocations: f64,
}

impl Bench {
    fn runtime(self, clock: Clock) -> Runtime {
        vary(Runtime::builder().clock(clock), self.variant).build().unwrap()
    }

    /// Times `main`, and the run that follows it.
    fn script(self, clock: Clock, main: impl Fn()) -> Cost {
        self.measure(self.runtime(clock), nothing, |runtime| runtime.run(&main).unwrap())
    }

    /// Times `batch` again and again, with `set_up` before each. A rehearsal warms the queues.
    fn measure(
        self,
        mut runtime: Runtime,
        set_up: impl Fn(&mut Runtime),
        batch: impl Fn(&mut Runtime),
    ) -> Cost {
        IS_REHEARSAL.set(true);
        set_up(&mut runtime);
        batch(&mut runtime);
        IS_REHEARSAL.set(false);
        let (mut times, mut allocated) = (Vec::new(), 0);
        for _ in 0..self.operations.div_ceil(self.batch).max(1) {
            set_up(&mut runtime);
            OPERATIONS.set(0);
            let (before, began) = (allocations(), Instant::now());
            measured(&mut || batch(&mut runtime));
            let took = began.elapsed();
            allocated += allocations() - before;
            assert_eq!(OPERATIONS.get(), self.batch, "operations in a batch");
            times.push(took);
        }
        times.sort_unstable();
        let wall = times[times.len() / 2].as_nanos() as f64 / self.batch as f64;
        Cost { wall, allocations: allocated as f64 / times.len() as f64 / self.batch as f64 }
    }
}

/// callgrind finds this function by its name, so it must keep a frame of its own.
#[inline(never)]
fn measured(batch: &mut dyn FnMut()) {
    std::hint::black_box(batch)();
    std::hint::black_box(());
}

fn vary(builder: Builder, variant: &str) -> Builder {
    #[cfg(feature = "inspect")]
    use phaseloop::inspect::{Metrics, SlowCallbacks, Stopwatch, WhyAlive};
    match variant {
        "node" => builder.profile(Profile::Node),
        "browser" => builder.profile(Profile::Browser),
        #[cfg(feature = "inspect")]
        "Metrics" => builder.observer(Metrics::new()),
        #[cfg(feature = "inspect")]
        "SlowCallbacks" => builder.observer(SlowCallbacks::new(Duration::from_secs(1), drop)),
        #[cfg(feature = "inspect")]
        "Stopwatch" => builder.observer(Stopwatch::new().unwrap()),
        #[cfg(feature = "inspect")]
        "WhyAlive" => builder.observer(WhyAlive::new()),
        other if other.is_empty() || other.starts_with("batch=") => builder,
        other => panic!("this build has no variant {other}"),
    }
}
