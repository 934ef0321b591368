//! The two threads that report stalls.
//!
//! The *watchdog* finds a stall and takes its stack, which must be done while the stall lasts. The
//! *reporter* looks up the names and calls the hook. Both of those can be slow, and the watchdog must
//! not miss another stall meanwhile.

use super::hold::Capture;
use super::loops::Loops;
use super::stall::Stall;
use super::symbols::Symbols;
use std::convert::Infallible;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::time::Duration;
use std::{io, thread};

/// With this many reports waiting for a hook that blocks, the watchdog waits too.
const MAX_BACKLOG: usize = 256;

pub(super) type StallHook = Box<dyn FnMut(&Stall) + Send>;

/// The threads end when this is dropped.
pub(super) struct Watchdog {
    _keep_going: mpsc::Sender<Infallible>,
}

impl Watchdog {
    pub fn start(
        loops: Arc<Loops>,
        symbols: Arc<Symbols>,
        limit: Duration,
        hook: StallHook,
    ) -> io::Result<Self> {
        let (keep_going, stopped) = mpsc::channel();
        let (found, to_report) = mpsc::sync_channel(MAX_BACKLOG);
        let named = |name: &str| thread::Builder::new().name(name.into());
        named("phaseloop-reporter").spawn(move || report(to_report, &symbols, hook))?;
        named("phaseloop-watchdog").spawn(move || {
            let mut pause = limit;
            while stopped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                pause = check(&loops, limit, &found);
            }
        })?;
        Ok(Watchdog { _keep_going: keep_going })
    }
}

/// Passes the new stalls on, and returns how long it is until the next check.
fn check(loops: &Loops, limit: Duration, found: &SyncSender<(Stall, Capture)>) -> Duration {
    let (loops, mut pause) = (loops.all(), limit);
    // One lock can stall every loop of a cluster, so their stacks are taken side by side.
    thread::scope(|scope| {
        for one in &loops {
            let checked = one.state().check_for_stall(one.number, limit);
            match checked {
                Ok((stall, running)) => {
                    pause = Duration::ZERO;
                    let capture = move || drop(found.send((stall, Capture::of(one, &running))));
                    // A process that is out of threads still gets its report.
                    if thread::Builder::new().spawn_scoped(scope, capture.clone()).is_err() {
                        capture();
                    }
                }
                Err(until_next) => pause = pause.min(until_next),
            }
        }
    });
    pause
}

fn report(stalls: Receiver<(Stall, Capture)>, symbols: &Symbols, mut hook: StallHook) {
    for (stall, capture) in stalls {
        stall.hold.get_or_init(|| capture.resolve(symbols));
        // The panic has been printed, and the next stall should still be reported.
        let _ = catch_unwind(AssertUnwindSafe(|| hook(&stall)));
    }
}
