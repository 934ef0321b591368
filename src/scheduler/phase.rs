//! The names of the phases.

use std::fmt;

/// Where a loop is. A drain counts as part of the phase that it follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Phase {
    /// The main script, before any turn.
    Script,
    /// Timeouts, intervals and sleeps that are due.
    Timers,
    /// I/O results that were known at once, such as a finished write.
    Pending,
    /// Idle hooks.
    Idle,
    /// Prepare hooks.
    Prepare,
    /// Ready descriptors, finished requests and messages. The only phase that sleeps.
    Poll,
    /// Immediates, then check hooks.
    Check,
    /// Close callbacks.
    Close,
    /// The hooks that run when nothing is left alive.
    BeforeExit,
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Phase::Script => "script",
            Phase::Timers => "timers",
            Phase::Pending => "pending",
            Phase::Idle => "idle",
            Phase::Prepare => "prepare",
            Phase::Poll => "poll",
            Phase::Check => "check",
            Phase::Close => "close",
            Phase::BeforeExit => "beforeExit",
        })
    }
}
