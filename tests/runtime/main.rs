//! The loop and all that needs no socket.

mod awaiting_time;
mod bounds;
mod context;
#[cfg(unix)] // Only there does a loop have a descriptor.
mod embedding;
mod events;
mod failure;
mod faults;
mod hooks;
mod lifetime;
mod memory;
mod page;
mod promises;
mod requests;
mod tasks;
mod timers;
mod turns;
mod virtual_clock;

use phaseloop::events::{AbortController, EventEmitter};
use phaseloop::{Error, Profile, Promise, Reason, Runtime, Timer, Wait, fs, time};
use phaseloop::{block_on, current_phase, next_tick, queue_microtask, run, spawn, spawn_blocking};
use phaseloop::{set_immediate, set_interval, set_timeout, yield_now};
use std::cell::{Cell, RefCell};
use std::future::{pending, poll_fn};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Barrier, mpsc};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};
use std::{io, thread};
use support::*;

/// Runs `main` on the virtual clock under `Profile::Node`, and returns what it logged.
fn logged(main: impl FnOnce(&Log)) -> Vec<String> {
    let log = Log::default();
    virtual_runtime(Profile::Node).run(|| main(&log)).unwrap();
    log.take()
}

fn now_ms() -> u128 {
    time::elapsed().as_millis()
}

struct Bomb;

impl Drop for Bomb {
    fn drop(&mut self) {
        panic!("boom");
    }
}
