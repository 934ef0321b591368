//! What stops a script that does not end by itself: a limit, or Ctrl-C.
//!
//! A script can be stuck in three ways, and each needs its own look at the limits. In an endless
//! chain of callbacks, `Host::enter` looks. In one endless callback, QuickJS's interrupt handler
//! does. In a long sleep neither runs, so another thread wakes the loop.

use crate::Failure;
use crate::host::HOST;
use cap::Cap;
use phaseloop::Remote;
use std::alloc::System;
use std::cell::{Cell, OnceCell};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, mpsc};
use std::time::{Duration, Instant};
use std::{fmt, process, thread};

/// Counts the heap, QuickJS's included. A script can catch QuickJS's own out-of-memory error, or
/// lose it in a promise, so the limit is ours to enforce.
#[global_allocator]
static HEAP: Cap<System> = Cap::new(System, usize::MAX);

static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);
/// The script listens for SIGINT itself, so Ctrl-C is its business.
pub static SCRIPT_HEARS_INTERRUPT: AtomicBool = AtomicBool::new(false);
static SLEEPING_LOOP: Mutex<Option<Remote>> = Mutex::new(None);

/// As a shell reports a death by SIGINT.
const EXIT_INTERRUPTED: u8 = 130;

#[derive(Clone, Copy)]
pub struct Limits {
    pub seconds: Option<u64>,
    pub callbacks: Option<u64>,
    pub heap_mebibytes: usize,
    /// Whether the user can change them, as on a command line and not in the playground.
    pub are_options: bool,
}

impl Limits {
    /// The end of a message that names the option for a limit, if the user has options.
    pub fn option(&self, name: &str) -> String {
        if self.are_options { format!(" ({name})") } else { String::new() }
    }

    pub fn heap_bytes(&self) -> usize {
        self.heap_mebibytes.saturating_mul(1 << 20)
    }
}

/// Why the host has stopped a run.
pub enum Stop {
    /// With which limit it was, and what the script was doing.
    Limit(String),
    /// With what the script was doing.
    Interrupt(String),
    /// The explorer's shortcut does not hold for this script (see `pool.rs`).
    NeedsEveryTrip,
}

impl Stop {
    pub fn exit_code(&self) -> u8 {
        if matches!(self, Stop::Interrupt(_)) { EXIT_INTERRUPTED } else { 1 }
    }
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Stop::Limit(reason) => write!(f, "stopped {reason}"),
            Stop::Interrupt(workload) => write!(f, "interrupted: {workload}"),
            Stop::NeedsEveryTrip => f.write_str("stopped: that schedule is not of this script"),
        }
    }
}

/// How much of its limits a run has used.
pub struct Usage {
    limits: Limits,
    began: Instant,
    callbacks: Cell<u64>,
    /// Dropping it lets the thread that waits for the timeout go.
    watchdog: OnceCell<mpsc::Sender<()>>,
}

impl Usage {
    pub fn new(limits: Limits) -> Self {
        Usage { limits, began: Instant::now(), callbacks: Cell::new(0), watchdog: OnceCell::new() }
    }

    pub fn count_callback(&self) {
        self.callbacks.set(self.callbacks.get() + 1);
    }

    /// Why the run must stop, if it must. `workload` says what the script is doing.
    pub fn check(&self, workload: impl FnOnce() -> String) -> Option<Stop> {
        let Limits { seconds, callbacks, heap_mebibytes, .. } = self.limits;
        let option = |name| self.limits.option(name);
        if IS_INTERRUPTED.load(Relaxed) {
            return Some(Stop::Interrupt(workload()));
        }
        let reason = if heap_in_use() > self.limits.heap_bytes() {
            format!(
                "at the heap's limit of {heap_mebibytes} MiB{}: out of memory",
                option("--max-heap")
            )
        } else if let Some(most) = callbacks.filter(|&most| self.callbacks.get() > most) {
            format!("at the limit of {most} callbacks{}: {}", option("--max-callbacks"), workload())
        } else {
            let most = seconds.filter(|&most| self.began.elapsed().as_secs() >= most)?;
            format!("at the limit of {most} s{}: {}", option("--timeout"), workload())
        };
        Some(Stop::Limit(reason))
    }

    /// Call this once the loop has something that it may wait for a long time. It is not done for
    /// every run, because making a remote can add a turn, which unreferenced callbacks would notice.
    pub fn prepare_for_sleep(&self, is_traced: bool) {
        let timeout = self.limits.seconds.map(Duration::from_secs);
        if !is_traced && timeout.is_none() {
            return;
        }
        self.watchdog.get_or_init(|| {
            *SLEEPING_LOOP.lock().unwrap() = Some(phaseloop::remote().weak());
            let (run_is_alive, end_of_run) = mpsc::channel();
            if let Some(left) = timeout.map(|it| it.saturating_sub(self.began.elapsed())) {
                thread::spawn(move || {
                    if end_of_run.recv_timeout(left) == Err(mpsc::RecvTimeoutError::Timeout) {
                        wake_loop();
                    }
                });
            }
            run_is_alive
        });
    }
}

pub fn heap_in_use() -> usize {
    HEAP.allocated()
}

/// Has the loop look at the limits.
fn wake_loop() {
    if let Some(remote) = &*SLEEPING_LOOP.lock().unwrap() {
        // If the loop is gone, the run is over already.
        let _ = remote.post(|| {
            HOST.with(|host| {
                host.tracer.hide_running();
                host.unwind_if_over();
            })
        });
    }
}

/// Makes Ctrl-C end the run and not the process, so that the trace is still written. Another one ends
/// the process, in case the script is stuck in a system call.
pub fn catch_interrupts() -> Result<(), Failure> {
    // A wrapper such as `timeout` or npm may deliver one Ctrl-C twice.
    const SAME_INTERRUPT: Duration = Duration::from_secs(1);
    let mut first = None;
    let on_interrupt = move || {
        if SCRIPT_HEARS_INTERRUPT.load(Relaxed) {
            return;
        }
        if first.get_or_insert_with(Instant::now).elapsed() > SAME_INTERRUPT {
            process::exit(EXIT_INTERRUPTED.into());
        }
        IS_INTERRUPTED.store(true, Relaxed);
        wake_loop();
    };
    Ok(ctrlc::set_handler(on_interrupt)?)
}
