//! The loop reads tokio's paused clock as its virtual clock, so both see the same time.

use crate::scheduler::SharedClock;
use std::cell::Cell;
use std::pin::pin;
use std::task::{Context, Waker};
use std::time::{Duration, Instant};
use tokio::runtime::{EnterGuard, Handle};

pub(super) struct PausedClock {
    handle: Handle,
    last_reading: Cell<Instant>,
}

impl PausedClock {
    pub fn new(handle: Handle) -> Self {
        PausedClock { handle, last_reading: Cell::new(Instant::now()) }
    }
}

impl SharedClock for PausedClock {
    fn now(&self) -> Instant {
        if let Some(_entered) = try_enter(&self.handle) {
            self.last_reading.set(tokio::time::Instant::now().into_std());
        }
        self.last_reading.get()
    }

    fn advance(&self, span: Duration) {
        if let Some(_entered) = try_enter(&self.handle) {
            // The first poll moves the clock. The rest of the future only yields.
            let _ = pin!(tokio::time::advance(span)).poll(&mut Context::from_waker(Waker::noop()));
        }
    }
}

/// Fails while the thread ends: a runtime that is kept in a thread-local can outlive tokio's own.
pub(super) fn try_enter(handle: &Handle) -> Option<EnterGuard<'_>> {
    let is_too_late = Handle::try_current().is_err_and(|error| error.is_thread_local_destroyed());
    (!is_too_late).then(|| handle.enter())
}
