//! The tokio peer: current_thread + LocalSet (variant `localrt`: LocalRuntime), and hyper for HTTP.
//! Variant `delayqueue` keeps timers in a `DelayQueue`.

mod servers;

use peers::*;
use std::cell::Cell;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;
use tokio::runtime::Builder;
use tokio::sync::{Notify, oneshot};
use tokio::task::{LocalSet, spawn_blocking, spawn_local, yield_now};
use tokio::time::{Instant, Sleep, sleep};
use tokio_util::time::DelayQueue;

/// Counts callbacks down and wakes the waiter at zero.
struct Latch {
    left: Cell<u64>,
    done: Notify,
}

impl Latch {
    fn new(n: u64) -> &'static Latch {
        Box::leak(Box::new(Latch { left: Cell::new(n), done: Notify::new() }))
    }

    /// Returns whether more are to come.
    fn hit(&self) -> bool {
        self.left.set(self.left.get() - 1);
        if self.left.get() == 0 {
            self.done.notify_one();
        }
        self.left.get() > 0
    }
}

async fn turn(n: u64) -> Spent {
    let watch = Stopwatch::start();
    for _ in 0..n {
        yield_now().await;
    }
    watch.stop()
}

fn tick(latch: &'static Latch) {
    spawn_local(async move {
        if latch.hit() {
            tick(latch)
        }
    });
}

/// A Sleep enters the wheel on its first poll.
async fn armed(durations: impl Iterator<Item = Duration>) -> Vec<Pin<Box<Sleep>>> {
    let mut sleeps = durations.map(|delay| Box::pin(sleep(delay)));
    let mut all = Vec::with_capacity(sleeps.size_hint().0);
    tokio::task::unconstrained(poll_fn(|cx| {
        for mut timer in &mut sleeps {
            assert!(timer.as_mut().poll(cx).is_pending());
            all.push(timer);
        }
        Poll::Ready(())
    }))
    .await;
    all
}

async fn in_flight<F: Future<Output = ()> + 'static>(
    n: u64,
    op: impl Fn() -> F + Copy + 'static,
) -> Spent {
    let left: &'static Cell<u64> = Box::leak(Box::new(Cell::new(n)));
    let watch = Stopwatch::start();
    let lane = |_| {
        spawn_local(async move {
            while left.get() > 0 {
                left.set(left.get() - 1);
                op().await;
            }
        })
    };
    for handle in (0..IN_FLIGHT).map(lane).collect::<Vec<_>>() {
        handle.await.unwrap();
    }
    watch.stop()
}

async fn workload(name: String, n: u64) -> Spent {
    let uses_queue = variant("delayqueue");
    let latch = Latch::new(n);
    let watch = Stopwatch::start();
    match name.as_str() {
        "turn" => return turn(n).await,
        "turn_io" => {
            let listener = servers::listen(0);
            let idle = spawn_local(async move { listener.accept().await });
            yield_now().await;
            let spent = turn(n).await;
            idle.abort();
            return spent;
        }
        "immediates" => {
            for _ in 0..n {
                spawn_local(async move { latch.hit() });
            }
            latch.done.notified().await;
        }
        "ticks" => {
            tick(latch);
            latch.done.notified().await;
        }
        "promise_chain" => {
            let (tx, rx) = oneshot::channel::<u64>();
            let mut link = spawn_local(async move { rx.await.unwrap() });
            for _ in 0..n {
                link = spawn_local(async move { link.await.unwrap() + 1 });
            }
            tx.send(0).unwrap();
            assert_eq!(link.await.unwrap(), n);
        }
        "spawn" => {
            let (mut sum, mut batch) = (0, Vec::new());
            for at in (0..n).step_by(BATCH as usize) {
                batch.extend((at..n.min(at + BATCH)).map(|i| spawn_local(async move { i })));
                for handle in batch.drain(..) {
                    sum += handle.await.unwrap();
                }
            }
            assert_eq!(sum, n * (n - 1) / 2);
        }
        "timers_fire" if uses_queue => {
            let (mut queue, now) = (DelayQueue::new(), Instant::now());
            for i in 0..n {
                queue.insert_at(i, now + short_delay(i));
            }
            while poll_fn(|cx| queue.poll_expired(cx)).await.is_some() {
                latch.hit();
            }
            assert_eq!(latch.left.get(), 0);
            return watch.stop();
        }
        "timers_fire" => {
            for i in 0..n {
                let due = Instant::now() + short_delay(i);
                spawn_local(async move {
                    tokio::time::sleep_until(due).await;
                    latch.hit()
                });
            }
            latch.done.notified().await;
        }
        "timers_cancel" if uses_queue => {
            let (mut queue, now) = (DelayQueue::new(), Instant::now());
            let keys: Vec<_> =
                (0..n).map(|i| queue.insert_at(i, now + distinct_delay(i, n))).collect();
            for key in &keys {
                queue.remove(key);
            }
            yield_now().await;
            return watch.stop();
        }
        "timers_cancel" => {
            drop(armed((0..n).map(|i| distinct_delay(i, n))).await);
            yield_now().await;
        }
        "timers_refresh" => {
            let mut live = armed((0..LIVE_TIMERS).map(|_| LONG)).await;
            let watch = Stopwatch::start();
            for at in (0..n).step_by(BATCH as usize) {
                let due = Instant::now() + LONG; // one clock read per turn, like libuv
                for i in at..n.min(at + BATCH) {
                    live[scatter(i, LIVE_TIMERS) as usize].as_mut().reset(due);
                }
                yield_now().await;
            }
            return watch.stop();
        }
        "pool_serial" => {
            for _ in 0..n {
                spawn_blocking(|| ()).await.unwrap();
            }
        }
        "pool_batch" => {
            for handle in (0..n).map(|_| spawn_blocking(|| ())).collect::<Vec<_>>() {
                handle.await.unwrap();
            }
        }
        "fs_stat" => {
            let file = Fixture::create();
            let path = file.path();
            let op = move || async move {
                assert_eq!(tokio::fs::metadata(path).await.unwrap().len(), FILE_LEN as u64)
            };
            return in_flight(n, op).await;
        }
        "fs_read" => {
            let file = Fixture::create();
            let path = file.path();
            let op = move || async move {
                assert_eq!(tokio::fs::read(path).await.unwrap().len(), FILE_LEN)
            };
            return in_flight(n, op).await;
        }
        "wake" => {
            let ours = Arc::new((Notify::new(), Notify::new()));
            let theirs = ours.clone();
            let thread = std::thread::spawn(move || {
                Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
                    for _ in 0..n {
                        theirs.0.notified().await;
                        theirs.1.notify_one();
                    }
                })
            });
            let watch = Stopwatch::start();
            for _ in 0..n {
                ours.0.notify_one();
                ours.1.notified().await;
            }
            let spent = watch.stop();
            thread.join().unwrap();
            return spent;
        }
        "serve-echo" => servers::echo(servers::listen(n)).await,
        "serve-http" => servers::http(servers::listen(n)).await,
        other => unsupported(other),
    }
    watch.stop()
}

fn main() {
    let (name, n) = arguments();
    let mut builder = Builder::new_current_thread();
    builder.enable_all().max_blocking_threads(POOL_THREADS);
    let task = |n| {
        let name = name.clone();
        async move { spawn_local(workload(name, n)).await.unwrap() }
    };
    let run: Box<dyn Fn(u64) -> Spent> = if variant("localrt") {
        let runtime = builder.build_local(Default::default()).unwrap();
        Box::new(move |n| runtime.block_on(task(n)))
    } else {
        let (runtime, set) = (builder.build().unwrap(), LocalSet::new());
        Box::new(move |n| set.block_on(&runtime, task(n)))
    };
    if name.starts_with("serve-") {
        run(n);
    } else {
        measure(n, run);
    }
}
