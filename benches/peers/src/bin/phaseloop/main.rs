//! phaseloop, through its public API, under the default profile (variant `node`: `Profile::Node`).
//! Variant `await` does the turn, pool, file and echo workloads from tasks instead of callbacks.
//! Variant `context` does the work with a value of a `context::Local` set.
//! The `http_server` example serves the HTTP workloads.

mod echo;

use peers::*;
use phaseloop::context::Local;
use phaseloop::net::{Server, Socket};
use phaseloop::{Profile, Promise, Remote, Request, Runtime, Timer};
use phaseloop::{fs, next_tick, set_immediate, set_timeout, spawn, spawn_blocking, yield_now};
use std::cell::{Cell, RefCell};

thread_local! {
    /// Finished ops, checked after each run.
    static DONE: Cell<u64> = const { Cell::new(0) };
    /// Requests yet to be started.
    static LEFT: Cell<u64> = const { Cell::new(0) };
    /// The other loop, in `wake`.
    static OTHER: RefCell<Option<Remote>> = const { RefCell::new(None) };
}

static REQUEST_ID: Local<u64> = Local::new();

fn new_runtime() -> Runtime {
    let builder = Runtime::builder().pool_threads(POOL_THREADS);
    if variant("node") { builder.profile(Profile::Node).build() } else { builder.build() }.unwrap()
}

fn done() {
    DONE.set(DONE.get() + 1);
}

/// Counts an op whose callback carries its index, as the other peers' callbacks do.
fn done_with(i: u64) {
    std::hint::black_box(i);
    done();
}

fn never() {
    panic!("a long timer fired")
}

fn timed(runtime: &mut Runtime, main: impl FnOnce()) -> Spent {
    let sets_value = variant("context");
    let watch = Stopwatch::start();
    runtime.run(|| if sets_value { REQUEST_ID.run(7, main) } else { main() }).unwrap();
    watch.stop()
}

/// Called by the last op, to show that the value was carried all the way.
#[cold]
fn check_context() {
    assert_eq!(REQUEST_ID.get().is_some(), variant("context"));
}

fn turn(left: u64, listener: Option<Server>) {
    if left > 0 {
        set_immediate(move || {
            done();
            turn(left - 1, listener)
        });
    } else if let Some(server) = listener {
        server.close();
    }
}

async fn turn_await(n: u64, listener: Option<Server>) {
    for _ in 0..n {
        yield_now().await;
        done();
    }
    turn(0, listener)
}

fn tick(left: u64) {
    if left > 0 {
        next_tick(move || {
            done();
            tick(left - 1)
        });
    } else {
        check_context();
    }
}

async fn spawn_and_join(n: u64) {
    let (mut sum, mut batch) = (0, Vec::new());
    for at in (0..n).step_by(BATCH as usize) {
        batch.extend((at..n.min(at + BATCH)).map(|i| spawn(async move { i })));
        for handle in batch.drain(..) {
            sum += handle.await.unwrap();
        }
    }
    assert_eq!(sum, n * (n - 1) / 2);
    spawn(async { check_context() }).await.unwrap();
    DONE.set(n);
}

fn refresh(live: Vec<Timer>, at: u64, n: u64, finish: impl FnOnce(Vec<Timer>) + 'static) {
    if at >= n {
        return finish(live);
    }
    for i in at..n.min(at + BATCH) {
        live[scatter(i, LIVE_TIMERS) as usize].refresh();
        done();
    }
    set_immediate(move || refresh(live, at + BATCH, n, finish));
}

/// Takes one of the requests that are left, if there is one.
fn claim() -> bool {
    LEFT.replace(LEFT.get().saturating_sub(1)) > 0
}

/// Makes one request after another.
fn lane<T: Send + 'static>(
    op: impl Fn() -> Request<T> + Copy + 'static,
    check: impl Fn(T) + Copy + 'static,
) {
    if claim() {
        op().on_done(move |result| {
            check(result.unwrap());
            done();
            lane(op, check)
        });
    }
}

/// `n` requests, `width` at a time.
fn in_flight<T: Send + 'static>(
    runtime: &mut Runtime,
    (n, width): (u64, u64),
    op: impl Fn() -> Request<T> + Copy + 'static,
    check: impl Fn(T) + Copy + 'static,
) -> Spent {
    LEFT.set(n);
    if !variant("await") {
        return timed(runtime, || (0..width).for_each(|_| lane(op, check)));
    }
    let task = move || async move {
        while claim() {
            check(op().await.unwrap());
            done();
        }
    };
    timed(runtime, || (0..width).for_each(|_| drop(spawn(task()))))
}

/// Posts to the other loop, which posts back, until `hops` posts have been made.
fn bounce(hops: u64) {
    if hops > 0 {
        let next = move || {
            done();
            bounce(hops - 1)
        };
        OTHER.with_borrow(|other| other.as_ref().unwrap().post(next)).unwrap();
    } else {
        // Each loop exits when the other lets go of its remote.
        OTHER.take().unwrap().post(|| drop(OTHER.take())).unwrap();
    }
}

fn wake(runtime: &mut Runtime, n: u64) -> Spent {
    let (ours, (tx, rx)) = (runtime.remote(), std::sync::mpsc::channel());
    let thread = std::thread::spawn(move || {
        let mut runtime = new_runtime();
        OTHER.set(Some(ours));
        tx.send(runtime.remote()).unwrap();
        runtime.run(|| ()).unwrap();
    });
    OTHER.set(Some(rx.recv().unwrap()));
    let spent = timed(runtime, || bounce(2 * n));
    thread.join().unwrap();
    spent
}

fn workload(runtime: &mut Runtime, name: &str, n: u64) -> Spent {
    match name {
        "turn" | "turn_io" => {
            let listen = || Server::listen(loopback(0), |_: Socket| ()).unwrap();
            let listener = (name == "turn_io").then(|| runtime.enter(listen).unwrap());
            if variant("await") {
                timed(runtime, || drop(spawn(turn_await(n, listener))))
            } else {
                timed(runtime, || turn(n, listener))
            }
        }
        "immediates" => {
            timed(runtime, || (0..n).for_each(|i| drop(set_immediate(move || done_with(i)))))
        }
        "ticks" => timed(runtime, || tick(n)),
        "promise_chain" => timed(runtime, || {
            let (first, resolver) = Promise::<u64>::with_resolvers();
            (0..n).fold(first, |p, _| p.then(|x| x + 1)).then(|x| DONE.set(x));
            resolver.resolve(0);
        }),
        "spawn" => timed(runtime, || drop(spawn(spawn_and_join(n)))),
        "timers_fire" => timed(runtime, || {
            (0..n).for_each(|i| drop(set_timeout(short_delay(i), move || done_with(i))))
        }),
        "timers_cancel" => timed(runtime, || {
            let timers: Vec<_> = (0..n).map(|i| set_timeout(distinct_delay(i, n), never)).collect();
            for timer in timers {
                timer.clear();
            }
            set_immediate(move || DONE.set(n));
        }),
        "timers_refresh" => {
            let live = runtime
                .enter(|| (0..LIVE_TIMERS).map(|_| set_timeout(LONG, never)).collect())
                .unwrap();
            let (tx, rx) = std::sync::mpsc::channel();
            let watch = Stopwatch::start();
            let finish = move |live: Vec<Timer>| {
                tx.send(watch.stop()).unwrap();
                for timer in live {
                    timer.clear();
                }
            };
            runtime.run(|| refresh(live, 0, n, finish)).unwrap();
            rx.recv().unwrap()
        }
        "pool_serial" => in_flight(runtime, (n, 1), || spawn_blocking(|| ()), |()| ()),
        "pool_batch" => in_flight(runtime, (n, n), || spawn_blocking(|| ()), |()| ()),
        "fs_stat" => {
            let file = Fixture::create();
            let path = file.path();
            in_flight(
                runtime,
                (n, IN_FLIGHT),
                move || fs::metadata(path),
                |m| assert_eq!(m.len(), FILE_LEN as u64),
            )
        }
        "fs_read" => {
            let file = Fixture::create();
            let path = file.path();
            in_flight(
                runtime,
                (n, IN_FLIGHT),
                move || fs::read(path),
                |bytes| assert_eq!(bytes.len(), FILE_LEN),
            )
        }
        "wake" => wake(runtime, n),
        other => unsupported(other),
    }
}

fn main() {
    let (name, n) = arguments();
    let mut runtime = new_runtime();
    if name == "serve-echo" {
        return echo::serve(&mut runtime, loopback(n));
    }
    measure(n, |n| {
        DONE.set(0);
        let spent = workload(&mut runtime, &name, n);
        assert_eq!(DONE.get(), n);
        spent
    });
}
