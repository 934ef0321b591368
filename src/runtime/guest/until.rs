//! How long the poll phase gives the thread to tokio.

use crate::scheduler::Nanos;
use std::time::Duration;

/// Each of these also ends as soon as the loop has work.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::runtime) enum Until {
    /// Until tokio has polled its sockets, and run each task that is ready. It does not sleep.
    Polled,
    /// Until this time on the real clock.
    Deadline(Option<Nanos>),
    /// Until all of tokio's tasks wait. The virtual clock stands still.
    Idle,
    /// Until the virtual clock has moved: to this time, or to an earlier timer of tokio's.
    Moved(Option<Nanos>),
    /// Until the virtual clock has reached a timer of tokio's, or this much real time has passed.
    MovedWithin(Duration),
}
