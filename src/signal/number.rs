//! The names of signals.

use crate::sys;
use std::fmt;

/// A signal. The constants are its usual names, without `SIG`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Signal(i32);

macro_rules! named {
    ($($(#[doc = $doc:literal])+ $(#[cfg($system:meta)])? $name:ident = $raw:ident,)+) => {
        impl Signal {
            $($(#[doc = $doc])+ $(#[cfg($system)])? pub const $name: Signal = Signal(sys::signal::$raw);)+
        }

        impl fmt::Display for Signal {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match *self {
                    $($(#[cfg($system)])? Signal::$name => f.write_str(stringify!($raw)),)+
                    Signal(number) => write!(f, "signal {number}"),
                }
            }
        }
    };
}

named! {
    /// The terminal has gone. Daemons take it as a request to reload.
    #[cfg(unix)]
    HUP = SIGHUP,
    /// Ctrl-C.
    INT = SIGINT,
    /// Ctrl-Break.
    #[cfg(windows)]
    BREAK = SIGBREAK,
    /// Ctrl-backslash.
    #[cfg(unix)]
    QUIT = SIGQUIT,
    /// Ends a process, and cannot be caught.
    KILL = SIGKILL,
    /// For the program's own use.
    #[cfg(unix)]
    USR1 = SIGUSR1,
    /// For the program's own use.
    #[cfg(unix)]
    USR2 = SIGUSR2,
    /// A write to a pipe with no reader. Rust programs start with it ignored.
    #[cfg(unix)]
    PIPE = SIGPIPE,
    /// A timer of the `alarm` call.
    #[cfg(unix)]
    ALRM = SIGALRM,
    /// The usual request to shut down. On Windows: the console is closing, or the system is.
    TERM = SIGTERM,
    /// A child has exited or stopped.
    #[cfg(unix)]
    CHLD = SIGCHLD,
    /// Resumes a stopped process.
    #[cfg(unix)]
    CONT = SIGCONT,
    /// Stops a process, and cannot be caught.
    #[cfg(unix)]
    STOP = SIGSTOP,
    /// Ctrl-Z.
    #[cfg(unix)]
    TSTP = SIGTSTP,
    /// The terminal has a new size.
    #[cfg(unix)]
    WINCH = SIGWINCH,
}

impl Signal {
    /// The signal with this number. An invalid one is refused where it is used.
    pub const fn from_raw(number: i32) -> Self {
        Signal(number)
    }

    /// Its number, as in `ExitStatusExt::signal`.
    pub const fn as_raw(self) -> i32 {
        self.0
    }
}

impl fmt::Debug for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
