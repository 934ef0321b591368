//! The thread pool, as a script sees it. Three things come on top of `spawn_blocking`.
//!
//! **Its size.** A script may set `UV_THREADPOOL_SIZE` after our loop has been built. So the loop
//! gets threads to spare, and jobs beyond the script's size wait here.
//!
//! **Slow jobs on the virtual clock.** There a job takes no time, so a hash would beat every timer,
//! and a pool would never be full. A slow job first holds its thread for a while, on a timer.
//!
//! **A shortcut for the explorer.** A `readFile` is four trips to the pool, and three of those calls
//! interleave in 34,650 ways. But a script sees only each call's last trip. So the earlier trips
//! are no choice: each takes exactly one turn, and the last may then take any time, which allows the
//! same orders of callbacks. That fails if the pool is full, or if one call changes a file that
//! another is using. The run then stops, and the search starts again without the shortcut.

use crate::host::{Ending, HOST, Pace};
use crate::limits::Stop;
use crate::native::Native;
use crate::script::Script;
use phaseloop::browser::message_channel;
use phaseloop::{set_timeout, spawn_blocking};
use rquickjs::Result;
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::time::Duration;

const SIZE_VARIABLE: &str = "UV_THREADPOOL_SIZE";
/// These are libuv's.
const DEFAULT_SIZE: usize = 4;
const LARGEST_SIZE: usize = 1024;

pub struct Pool {
    /// How many the loop's pool may start.
    pub threads: usize,
    /// How many the script has asked for.
    size: Cell<usize>,
    /// Jobs that count against `size` here, because the loop's pool would not hold them to it.
    occupied: Cell<usize>,
    waiting: RefCell<VecDeque<Box<dyn FnOnce()>>>,
    unfinished: Cell<usize>,
    has_taken_shortcut: Cell<bool>,
}

fn size_from(text: Option<String>) -> usize {
    text.map_or(DEFAULT_SIZE, |text| text.trim().parse().unwrap_or(0).clamp(1, LARGEST_SIZE))
}

impl Pool {
    pub fn new(script: &Script) -> Self {
        let size = size_from(std::env::var(SIZE_VARIABLE).ok());
        Pool {
            threads: if script.source.contains(SIZE_VARIABLE) { LARGEST_SIZE } else { size },
            size: size.into(),
            occupied: Cell::default(),
            waiting: RefCell::default(),
            unfinished: Cell::default(),
            has_taken_shortcut: Cell::default(),
        }
    }
}

fn with_pool<R>(f: impl FnOnce(&Pool) -> R) -> R {
    HOST.with(|host| f(&host.pool))
}

fn pace() -> Pace {
    HOST.with(|host| host.setup.pace)
}

pub fn has_shortcut() -> bool {
    pace() == Pace::Explored { varies_every_trip: false }
}

fn give_up_shortcut() {
    HOST.with(|host| host.halt(Ending::Stopped(Stop::NeedsEveryTrip)));
}

pub fn define(native: &Native) -> Result<()> {
    native.function("giveUpShortcut", give_up_shortcut)?;
    // Returns false if there are not that many threads.
    native.function("setPoolSize", |text: Option<String>| {
        with_pool(|pool| {
            pool.size.set(size_from(text));
            pool.size.get() <= pool.threads
        })
    })
}

/// Runs `work` on the pool, and then `done` in the poll phase. On the virtual clock it takes `cost`.
pub fn submit<T: Send + 'static>(
    cost: Duration,
    work: impl FnOnce() -> T + Send + 'static,
    done: impl FnOnce(T) + 'static,
) {
    count_job();
    let done = traced(done);
    let start = move || {
        let is_slow = pace() == Pace::Virtual && !cost.is_zero();
        let occupies = is_slow || with_pool(|pool| pool.size.get() < pool.threads);
        with_pool(|pool| pool.occupied.set(pool.occupied.get() + usize::from(occupies)));
        let run = move || {
            hide_next();
            spawn_blocking(work).on_done(move |result| {
                finish_job(occupies);
                match result {
                    Ok(value) => done(value),
                    Err(error) => HOST.with(|host| {
                        host.halt(Ending::HostFailed(error.into()));
                        host.enter(|_| Ok(()))
                    }),
                }
                start_waiting_jobs();
            });
        };
        if is_slow {
            hide_next();
            set_timeout(cost, run);
        } else {
            run();
        }
    };
    with_pool(|pool| pool.waiting.borrow_mut().push_back(Box::new(start)));
    start_waiting_jobs();
    if pace() == Pace::Real {
        // A read of a pipe or a terminal may never end.
        HOST.with(|host| host.usage.prepare_for_sleep(host.tracer.is_on()));
    }
}

/// The explorer's shortcut: calls `done` in the next poll phase, with no choice in it.
pub fn take_shortcut(done: impl FnOnce() + 'static) {
    with_pool(|pool| pool.has_taken_shortcut.set(true));
    count_job();
    let done = traced(|()| done());
    let (near, far) = message_channel();
    far.on_message(|done: Box<dyn FnOnce()>| {
        finish_job(false);
        done();
    });
    hide_next();
    near.post(Box::new(|| done(())));
}

/// A trace shows each job in the pool's queue, whichever timer or message stands in for it.
fn traced<T>(done: impl FnOnce(T)) -> impl FnOnce(T) {
    let queued = HOST.with(|host| host.tracer.queue_on_pool());
    |value| HOST.with(|host| host.tracer.run(queued, || done(value)))
}

fn hide_next() {
    HOST.with(|host| host.tracer.hide_next());
}

fn count_job() {
    with_pool(|pool| {
        pool.unfinished.set(pool.unfinished.get() + 1);
        if pool.has_taken_shortcut.get() && pool.unfinished.get() > pool.size.get() {
            give_up_shortcut();
        }
    });
}

fn finish_job(occupied: bool) {
    with_pool(|pool| {
        pool.unfinished.set(pool.unfinished.get() - 1);
        pool.occupied.set(pool.occupied.get() - usize::from(occupied));
    });
}

fn start_waiting_jobs() {
    let next = |pool: &Pool| {
        let has_capacity = pool.occupied.get() < pool.size.get();
        has_capacity.then(|| pool.waiting.borrow_mut().pop_front())?
    };
    while let Some(start) = with_pool(next) {
        start();
    }
}
