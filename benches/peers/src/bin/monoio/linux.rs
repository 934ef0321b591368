//! The workloads that monoio can do.

use monoio::io::{AsyncReadRent, AsyncWriteRentExt};
use monoio::net::{ListenerOpts, TcpListener, TcpStream};
use peers::*;
use std::cell::Cell;
use std::future::poll_fn;
use std::task::{Poll, Waker};

/// Counts callbacks down and wakes the waiter at zero.
struct Latch {
    left: Cell<u64>,
    waiter: Cell<Option<Waker>>,
}

impl Latch {
    /// Returns whether more are to come.
    fn hit(&self) -> bool {
        self.left.set(self.left.get() - 1);
        if self.left.get() == 0 {
            self.waiter.take().into_iter().for_each(Waker::wake);
        }
        self.left.get() > 0
    }

    async fn wait(&self) {
        poll_fn(|cx| {
            self.waiter.set(Some(cx.waker().clone()));
            if self.left.get() == 0 { Poll::Ready(()) } else { Poll::Pending }
        })
        .await
    }
}

fn tick(latch: &'static Latch) {
    monoio::spawn(async move {
        if latch.hit() {
            tick(latch)
        }
    });
}

async fn echo(mut stream: TcpStream) {
    let mut buf = Vec::with_capacity(65536); // the kernel holds it while the read is pending
    loop {
        let (Ok(1..), filled) = stream.read(buf).await else { return };
        let (Ok(_), sent) = stream.write_all(filled).await else { return };
        buf = sent;
        buf.clear();
    }
}

async fn workload(name: String, n: u64) -> Spent {
    let latch: &'static Latch =
        Box::leak(Box::new(Latch { left: Cell::new(n), waiter: Cell::new(None) }));
    let watch = Stopwatch::start();
    match name.as_str() {
        "immediates" => {
            for _ in 0..n {
                monoio::spawn(async move { latch.hit() });
            }
            latch.wait().await;
        }
        "ticks" => {
            tick(latch);
            latch.wait().await;
        }
        "promise_chain" => {
            let mut link = monoio::spawn(async { 0 });
            for _ in 0..n {
                link = monoio::spawn(async move { link.await + 1 });
            }
            assert_eq!(link.await, n);
        }
        "spawn" => {
            let (mut sum, mut batch) = (0, Vec::new());
            for at in (0..n).step_by(BATCH as usize) {
                batch.extend((at..n.min(at + BATCH)).map(|i| monoio::spawn(async move { i })));
                for handle in batch.drain(..) {
                    sum += handle.await;
                }
            }
            assert_eq!(sum, n * (n - 1) / 2);
        }
        "fs_read" => {
            let file = Fixture::create();
            let path = file.path();
            let watch = Stopwatch::start();
            let lane = |_| {
                monoio::spawn(async move {
                    while latch.left.get() > 0 {
                        latch.hit();
                        assert_eq!(monoio::fs::read(path).await.unwrap().len(), FILE_LEN);
                    }
                })
            };
            for handle in (0..IN_FLIGHT).map(lane).collect::<Vec<_>>() {
                handle.await;
            }
            return watch.stop();
        }
        "serve-echo" => {
            let opts = ListenerOpts::new().reuse_port(false).backlog(1024);
            let listener = TcpListener::bind_with_config(loopback(n), &opts).unwrap();
            loop {
                let (stream, _) = listener.accept().await.unwrap();
                let _ = stream.set_nodelay(true);
                monoio::spawn(echo(stream));
            }
        }
        other => unsupported(other),
    }
    watch.stop()
}

pub fn main() {
    let (name, n) = arguments();
    let mut ring = io_uring::IoUring::builder();
    ring.setup_single_issuer().setup_defer_taskrun().setup_coop_taskrun();
    let built = monoio::RuntimeBuilder::<monoio::IoUringDriver>::new().uring_builder(ring).build();
    let mut runtime =
        built.unwrap_or_else(|error| unsupported(&format!("{name} (no io_uring here: {error})")));
    let mut run = |n| {
        let task = workload(name.clone(), n);
        runtime.block_on(async { monoio::spawn(task).await })
    };
    if name.starts_with("serve-") {
        run(n);
    } else {
        measure(n, run);
    }
}
