//! The thread that reports stalls. It is not the server's, so that a hook may block.

use super::loops::Loops;
use super::stall::Stall;
use std::convert::Infallible;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{io, thread};

pub(super) type StallHook = Box<dyn FnMut(&Stall) + Send>;

/// The thread ends when this is dropped.
pub(super) struct Watchdog {
    _keep_going: mpsc::Sender<Infallible>,
}

impl Watchdog {
    pub fn start(loops: Arc<Loops>, limit: Duration, mut hook: StallHook) -> io::Result<Self> {
        let (keep_going, stopped) = mpsc::channel();
        thread::Builder::new().name("phaseloop-watchdog".into()).spawn(move || {
            let mut pause = limit;
            while stopped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                pause = check(&loops, limit, &mut hook);
            }
        })?;
        Ok(Watchdog { _keep_going: keep_going })
    }
}

/// Reports the new stalls, and returns how long it is until there can be another.
fn check(loops: &Loops, limit: Duration, hook: &mut StallHook) -> Duration {
    let pauses = loops.all().into_iter().map(|one| {
        let found = one.state().check_for_stall(one.number, limit);
        match found {
            Ok(stall) => {
                // The panic has been printed, and the next stall should still be reported.
                let _ = catch_unwind(AssertUnwindSafe(|| hook(&stall)));
                Duration::ZERO
            }
            Err(pause) => pause,
        }
    });
    pauses.min().unwrap_or(limit)
}
