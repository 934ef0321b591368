//! What the Rust peers share: the command line, the sizes of the workloads, and the stopwatch.
//! `benches/README.md` defines each workload.

use std::net::SocketAddr;
use std::path::Path;
use std::process::exit;
use std::time::{Duration, Instant};

/// Threads in every peer's pool.
pub const POOL_THREADS: usize = 4;
/// File requests under way at once.
pub const IN_FLIGHT: u64 = 64;
/// Tasks spawned before they are joined, and timers refreshed between two turns.
pub const BATCH: u64 = 1000;
/// Timers that `timers_refresh` keeps.
pub const LIVE_TIMERS: u64 = 100_000;
/// A delay that no run reaches.
pub const LONG: Duration = Duration::from_secs(60);
/// Bytes in the [`Fixture`].
pub const FILE_LEN: usize = 4096;
/// Bytes in each read of a streamed file.
pub const CHUNK_LEN: usize = 64 << 10;
/// tungstenite zeroes its buffer for each read. Its default size, 128 KiB, would drown the rest.
pub const WEBSOCKET_BUFFER_LEN: usize = 4096;

/// A permutation of `0..n`, for any `n` that the prime 7919 does not divide.
pub fn scatter(i: u64, n: u64) -> u64 {
    i * 7919 % n
}

/// The delay of timer `i` in `timers_fire`.
pub fn short_delay(i: u64) -> Duration {
    Duration::from_millis(1 + i % 100)
}

/// The delay of timer `i` of `n` in `timers_cancel`.
pub fn distinct_delay(i: u64, n: u64) -> Duration {
    LONG + Duration::from_millis(scatter(i, n))
}

/// Whether the environment's `VARIANT` is `name`.
pub fn variant(name: &str) -> bool {
    std::env::var("VARIANT").is_ok_and(|chosen| chosen == name)
}

/// The workload, and its count of operations or its port.
pub fn arguments() -> (String, u64) {
    let mut arguments = std::env::args().skip(1);
    match (arguments.next(), arguments.next().and_then(|n| n.parse().ok())) {
        (Some(workload), Some(n @ 1..)) => (workload, n),
        _ => {
            eprintln!("usage: PEER WORKLOAD N | PEER serve-echo PORT | PEER serve-http PORT");
            exit(2)
        }
    }
}

/// Exits with the status that leaves this peer out of the workload.
pub fn unsupported(why: &str) -> ! {
    eprintln!("unsupported workload: {why}");
    exit(3)
}

/// `127.0.0.1:port`, the only host that a peer listens on or connects to.
pub fn loopback(port: u64) -> SocketAddr {
    SocketAddr::from(([127, 0, 0, 1], u16::try_from(port).expect("a port is below 65536")))
}

/// The CPU time of all threads of process `pid`, by the clock that Linux derives from that number.
#[cfg(target_os = "linux")]
pub fn cpu_time(pid: u32) -> Duration {
    let clock = nix::time::ClockId::from_raw((!pid << 3 | 2) as _);
    clock.now().expect("the process's CPU clock").into()
}

/// Exits, because only Linux has such a clock.
#[cfg(not(target_os = "linux"))]
pub fn cpu_time(_pid: u32) -> Duration {
    unsupported("the peers measure on Linux only")
}

/// A `NAME: N kB` line of a file under `/proc`.
pub fn kilobytes(path: &str, name: &str) -> u64 {
    let text = std::fs::read_to_string(path).expect("Linux's /proc");
    let value = text.lines().find_map(|line| line.strip_prefix(name)?.strip_suffix("kB"));
    value.and_then(|it| it.trim().parse().ok()).expect("a line with that name")
}

/// Times a workload. Set-up goes before `start`, and tear-down after `stop`.
#[derive(Debug)]
pub struct Stopwatch {
    wall: Instant,
    cpu: Duration,
}

/// What a [`Stopwatch`] measured.
#[derive(Debug)]
pub struct Spent {
    wall: Duration,
    cpu: Duration,
}

impl Stopwatch {
    /// Reads both clocks.
    pub fn start() -> Self {
        Stopwatch { wall: Instant::now(), cpu: cpu_time(std::process::id()) }
    }

    /// The time since the start.
    pub fn stop(self) -> Spent {
        Spent { wall: self.wall.elapsed(), cpu: cpu_time(std::process::id()) - self.cpu }
    }
}

/// Warms up with a tenth of `n` operations, runs `n`, and prints the result line.
pub fn measure(n: u64, mut run: impl FnMut(u64) -> Spent) {
    run((n / 10).max(1));
    let spent = run(n);
    let [wall, cpu] = [spent.wall, spent.cpu].map(|time| time.as_nanos() as f64 / n as f64);
    let rss = kilobytes("/proc/self/status", "VmHWM:");
    println!(r#"{{"wall":{wall:.2},"cpu":{cpu:.2},"peak_rss_kb":{rss}}}"#);
}

/// A temporary file, removed on drop.
#[derive(Debug)]
pub struct Fixture(&'static Path);

impl Fixture {
    /// Writes [`FILE_LEN`] bytes.
    pub fn create() -> Self {
        let path = std::env::temp_dir().join(format!("peer-fixture-{}", std::process::id()));
        std::fs::write(&path, [b'x'; FILE_LEN]).expect("a writable temporary folder");
        Fixture(Box::leak(path.into_boxed_path()))
    }

    /// Static, so that a callback carries it for free.
    pub fn path(&self) -> &'static Path {
        self.0
    }
}

impl Drop for Fixture {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(self.0);
    }
}
