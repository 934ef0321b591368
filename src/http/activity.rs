//! Whom a connection is waiting for, and for how long.
//!
//! Only time spent waiting for the client counts: a slow handler or a quiet event stream has no
//! limit. The server's sweep does the counting, so a request sets no timer and reads no clock.

use super::incoming::Uploads;
use super::limits::Limits;
use std::cell::Cell;
use std::task::Waker;
use std::time::Duration;

pub(super) struct Activity {
    /// Handlers that are running, and response bodies that have no next piece yet.
    working: Cell<usize>,
    /// The connection is new, or part of a request's head has come.
    awaits_head: Cell<bool>,
    /// The client has stopped sending. It may have gone, and only a write would tell.
    client_ended: Cell<bool>,
    waited: Cell<Duration>,
    cut: Cell<bool>,
    task: Waker,
    pub uploads: Uploads,
}

impl Activity {
    pub fn new(task: Waker) -> Self {
        Activity {
            working: Cell::new(0),
            awaits_head: Cell::new(true),
            client_ended: Cell::new(false),
            waited: Cell::default(),
            cut: Cell::new(false),
            task,
            uploads: Uploads::default(),
        }
    }

    /// From here the header timeout runs, and more bytes do not restart it.
    #[inline]
    pub fn head_began(&self) {
        if !self.awaits_head.replace(true) {
            self.waited.take();
        }
    }

    #[inline]
    pub fn head_arrived(&self) {
        self.awaits_head.set(false);
        self.waited.take();
    }

    #[inline]
    pub fn awaits_head(&self) -> bool {
        self.awaits_head.get()
    }

    /// Restarts the idle timeout.
    #[inline]
    pub fn made_progress(&self) {
        if !self.awaits_head() {
            self.waited.take();
        }
    }

    pub fn client_ended(&self) {
        self.client_ended.set(true);
    }

    /// No timeout runs from here on.
    pub fn hand_over(&self) {
        self.client_ended.set(false);
        self.work_began();
    }

    #[inline]
    pub fn work_began(&self) {
        self.working.set(self.working.get() + 1);
    }

    #[inline]
    pub fn work_ended(&self) {
        self.working.set(self.working.get() - 1);
    }

    #[inline]
    pub fn is_working(&self) -> bool {
        self.working.get() > 0
    }

    /// Counts one sweep. The wait began at some point of the first period, so that period is
    /// counted only at the second sweep, and no timeout is early.
    pub fn age(&self, period: Duration, limits: &Limits) {
        let limit = if self.awaits_head() { limits.header_timeout } else { limits.idle_timeout };
        if self.is_working() && !self.client_ended.get() {
            self.waited.take();
        } else if self.waited.get() >= limit {
            self.cut();
        } else {
            self.waited.set(self.waited.get().saturating_add(period));
        }
    }

    /// Ends the connection after one more poll.
    pub fn cut(&self) {
        self.cut.set(true);
        self.wake();
    }

    #[inline]
    pub fn is_cut(&self) -> bool {
        self.cut.get()
    }

    pub fn wake(&self) {
        self.task.wake_by_ref();
    }
}
