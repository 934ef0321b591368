//! Why a promise is rejected.

use std::any::Any;
use std::error::Error as StdError;
use std::panic::Location;
use std::sync::Arc;
use std::{fmt, io};

/// Any error, shared: what a promise is rejected with.
///
/// Every `Error + Send + Sync` converts into it, so `?` works in fallible handlers. For that reason
/// it cannot be an `Error` itself, but it converts into `Box<dyn Error>` and `io::Error`.
///
/// ```
/// use phaseloop::Reason;
///
/// let reason = Reason::from("x".parse::<u8>().unwrap_err());
/// assert!(reason.downcast_ref::<std::num::ParseIntError>().is_some());
/// assert_eq!(Reason::msg("no").to_string(), "no");
/// ```
#[derive(Clone)]
pub struct Reason(Arc<Cause>);

struct Cause {
    error: Box<dyn StdError + Send + Sync>,
    location: Option<&'static Location<'static>>,
}

impl Reason {
    /// A reason that is only a message.
    #[track_caller]
    pub fn msg(message: impl fmt::Display) -> Self {
        Self::from_boxed(message.to_string().into())
    }

    /// Takes an error that is boxed already, which `From` cannot do.
    #[track_caller]
    pub fn from_boxed(error: Box<dyn StdError + Send + Sync>) -> Self {
        Reason(Arc::new(Cause { error, location: Some(Location::caller()) }))
    }

    /// The original error, if it is an `E`.
    pub fn downcast_ref<E: StdError + 'static>(&self) -> Option<&E> {
        let error = &self.0.error;
        error.downcast_ref().or_else(|| error.downcast_ref::<InContext>()?.reason.downcast_ref())
    }

    /// Says what was being done, in front of the message. [`downcast_ref`](Reason::downcast_ref)
    /// still finds the original error.
    ///
    /// ```
    /// let reason = phaseloop::Reason::from(std::fmt::Error).context("page 7");
    /// assert!(reason.to_string().starts_with("page 7: "));
    /// assert!(reason.downcast_ref::<std::fmt::Error>().is_some());
    /// ```
    #[must_use]
    pub fn context(self, context: impl fmt::Display) -> Self {
        let location = self.0.location;
        let error = Box::new(InContext { context: context.to_string(), reason: self });
        Reason(Arc::new(Cause { error, location }))
    }

    /// For a reason that the crate makes, whose line would mean nothing to a user.
    pub(crate) fn unplaced(error: impl Into<Box<dyn StdError + Send + Sync>>) -> Self {
        Reason(Arc::new(Cause { error: error.into(), location: None }))
    }

    /// A reason that displays the message of a panic, from `catch_unwind` or a thread's `join`.
    pub fn from_panic(panic: Box<dyn Any + Send>) -> Self {
        let reason = Self::unplaced(message_of(&*panic).unwrap_or("a panic without a message"));
        // The payload is a user's value too, and its `Drop` may panic in turn. That second payload
        // could do the same, so it is leaked unless it is plain text.
        if let Err(second) = super::catch(|| drop(panic))
            && message_of(&*second).is_none()
        {
            std::mem::forget(second);
        }
        reason
    }

    /// Gives a reason that knows no line of its own the line that asked for the failed work.
    pub(crate) fn placed_at(mut self, location: &'static Location<'static>) -> Self {
        if let Some(cause) = Arc::get_mut(&mut self.0) {
            cause.location.get_or_insert(location);
        }
        self
    }

    pub(super) fn as_error(&self) -> &(dyn StdError + 'static) {
        &*self.0.error
    }

    pub(super) fn location(&self) -> Option<&'static Location<'static>> {
        self.0.location
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.error.fmt(f)
    }
}

impl fmt::Debug for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.0.error, f)
    }
}

impl<E: StdError + Send + Sync + 'static> From<E> for Reason {
    #[track_caller]
    fn from(error: E) -> Self {
        Self::from_boxed(Box::new(error))
    }
}

impl From<Reason> for Box<dyn StdError + Send + Sync> {
    /// Gives back the original error, unless a clone of the reason still shares it.
    fn from(reason: Reason) -> Self {
        match Arc::try_unwrap(reason.0) {
            Ok(cause) => cause.error,
            Err(shared) => Box::new(SharedError(Reason(shared))),
        }
    }
}

impl From<Reason> for Box<dyn StdError> {
    fn from(reason: Reason) -> Self {
        Box::<dyn StdError + Send + Sync>::from(reason)
    }
}

impl From<Reason> for io::Error {
    /// A reason made from an `io::Error` keeps its kind.
    fn from(reason: Reason) -> Self {
        let kind = reason.downcast_ref::<io::Error>().map_or(io::ErrorKind::Other, io::Error::kind);
        let error = Box::<dyn StdError + Send + Sync>::from(reason);
        error.downcast().map_or_else(|other| io::Error::new(kind, other), |original| *original)
    }
}

/// What [`Reason::context`] makes.
#[derive(Debug)]
struct InContext {
    context: String,
    reason: Reason,
}

impl fmt::Display for InContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.context, self.reason)
    }
}

impl StdError for InContext {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        self.reason.0.error.source()
    }
}

/// A [`Reason`] as an `Error`.
#[derive(Debug)]
struct SharedError(Reason);

impl fmt::Display for SharedError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl StdError for SharedError {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        self.0.0.error.source()
    }
}

fn message_of(panic: &(dyn Any + Send)) -> Option<&str> {
    let literal = panic.downcast_ref::<&str>().copied();
    literal.or_else(|| panic.downcast_ref::<String>().map(String::as_str))
}
