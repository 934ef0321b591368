//! Why a run ends early, and the crate's other kinds of failure.

mod attempt;
mod reason;

pub(crate) use attempt::Context;
pub use reason::Reason;
use std::any::Any;
use std::error::Error as StdError;
use std::panic::{self, AssertUnwindSafe, Location};
use std::{fmt, io};

/// What `catch_unwind` hands back.
pub(crate) type Panic = Box<dyn Any + Send>;

/// Runs a user's code. The loop's state is never borrowed meanwhile, so a panic leaves it whole.
#[inline]
pub(crate) fn catch<R>(f: impl FnOnce() -> R) -> Result<R, Panic> {
    panic::catch_unwind(AssertUnwindSafe(f))
}

/// Why a loop could not start, or ended before its work did.
#[non_exhaustive]
pub enum Error {
    /// The system refused the loop something that it needs, such as a descriptor.
    Io(io::Error),
    /// The script given to [`try_run`](crate::try_run) failed.
    Script(Reason),
    /// A rejected promise had no handler when a drain ended.
    UnhandledRejection(Reason),
    /// A loop was started from inside a running one.
    Nested,
    /// Nothing is left that could wake the future of the `block_on` call at this place.
    Stuck(&'static Location<'static>),
    /// [`stop`](crate::stop) ended a `block_on` before its future was done.
    Stopped,
    /// A [`Remote`](crate::Remote) posted to a loop whose runtime has been dropped.
    LoopGone,
    /// The [`frozen`](crate::time::frozen) future at this place waits for a timer, which cannot fire,
    /// or has waited for the real world for too long.
    Frozen(&'static Location<'static>),
    /// On the virtual clock, no timer is set, and nothing more comes through the link or the
    /// [hook](crate::observe::before_jump) that was made at this place.
    Deadlock(&'static Location<'static>),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Error::Io(error) => write!(f, "the loop failed: {error}"),
            Error::Script(reason) => reason.fmt(f),
            Error::UnhandledRejection(reason) => {
                write!(f, "unhandled promise rejection: {reason}")?;
                reason.location().map_or(Ok(()), |site| write!(f, " (from {site})"))
            }
            Error::Nested => f.write_str(
                "a loop is already running on this thread: \
                 use `spawn` or `.await` here, or start the second loop on a thread of its own",
            ),
            Error::Stuck(site) => write!(
                f,
                "`block_on` at {site} would wait forever: \
                 nothing keeps the loop alive, and nothing holds a waker of it; \
                 start whatever it awaits, and leave that referenced"
            ),
            Error::Stopped => f.write_str("`stop` was called before `block_on` had its result"),
            Error::LoopGone => f.write_str("the loop is gone: its runtime has been dropped"),
            Error::Frozen(site) => write!(
                f,
                "`time::frozen` at {site} would wait forever: no timer can fire while it holds the \
                 clock; move the sleep out of it, or raise `frozen_timeout` if it waits for \
                 something slow"
            ),
            Error::Deadlock(site) => write!(
                f,
                "the run would wait forever: no timer is set, and nothing more comes through the \
                 link or hook at {site}; give the wait a time limit, or raise `frozen_timeout` if \
                 it is for something slow"
            ),
        }
    }
}

/// The same as `Display`, because this is what a `main` that returns the error prints.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl StdError for Error {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        match self {
            Error::Io(error) => Some(error),
            Error::Script(reason) | Error::UnhandledRejection(reason) => Some(reason.as_error()),
            _ => None,
        }
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Error::Io(error)
    }
}

/// Implements `Debug` as the type's name alone, for handles whose insides say nothing to a user.
macro_rules! opaque_debug {
    ($name:ident $(<$($parameter:tt),+>)?) => {
        impl $(<$($parameter),+>)? std::fmt::Debug for $name $(<$($parameter),+>)? {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    };
}
pub(crate) use opaque_debug;
