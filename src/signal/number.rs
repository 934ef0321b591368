//! The names of signals.

use crate::sys;
use std::fmt;

/// A signal. The constants are its usual names, without `SIG`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Signal(i32);

impl Signal {
    /// Ctrl-C.
    pub const INT: Signal = Signal::from_raw(sys::signal::SIGINT);
    /// Ends a process, and cannot be caught.
    pub const KILL: Signal = Signal::from_raw(sys::signal::SIGKILL);
    /// The usual request to shut down. On Windows: the console is closing.
    pub const TERM: Signal = Signal::from_raw(sys::signal::SIGTERM);

    /// The signal with this number. An invalid one is refused where it is used.
    pub const fn from_raw(number: i32) -> Self {
        Signal(number)
    }

    /// Its number, as in `ExitStatusExt::signal`.
    pub const fn as_raw(self) -> i32 {
        self.0
    }
}

impl fmt::Display for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match sys::signal::name(self.0) {
            Some(name) => f.write_str(name),
            None => write!(f, "signal {}", self.0),
        }
    }
}

impl fmt::Debug for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
