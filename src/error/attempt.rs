//! Errors that say what was being done, and to what.

use std::error::Error;
use std::path::Path;
use std::{fmt, io};

/// Puts what was attempted in front of an error's message. On success nothing is formatted.
pub(crate) trait Context<T>: Sized {
    /// `attempt` completes "cannot ...".
    fn or_cannot(self, attempt: fmt::Arguments<'_>) -> io::Result<T>;

    fn doing(self, verb: &str, path: &Path) -> io::Result<T> {
        self.or_cannot(format_args!("{verb} '{}'", path.display()))
    }
}

impl<T> Context<T> for io::Result<T> {
    fn or_cannot(self, attempt: fmt::Arguments<'_>) -> io::Result<T> {
        self.map_err(|cause| {
            io::Error::new(cause.kind(), Failed { attempt: attempt.to_string(), cause })
        })
    }
}

struct Failed {
    attempt: String,
    cause: io::Error,
}

impl fmt::Display for Failed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot {}: {}", self.attempt, self.cause)
    }
}

/// The message, because this is what `unwrap` prints.
impl fmt::Debug for Failed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.to_string(), f)
    }
}

impl Error for Failed {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(&self.cause)
    }
}
