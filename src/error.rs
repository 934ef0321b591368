//! Why a run ends early ([`Error`]), and why a promise is rejected ([`Reason`]).

use std::any::Any;
use std::error::Error as StdError;
use std::panic::{self, AssertUnwindSafe, Location};
use std::sync::Arc;
use std::{fmt, io};

/// What `catch_unwind` hands back.
pub(crate) type Panic = Box<dyn Any + Send>;

/// Runs a user's code. The loop's state is never borrowed meanwhile, so a panic leaves it whole.
#[inline(always)]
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
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Error::Io(error) => write!(f, "the loop failed: {error}"),
            Error::Script(reason) => reason.fmt(f),
            Error::UnhandledRejection(reason) => {
                write!(f, "unhandled promise rejection: {reason}")?;
                reason.location().map_or(Ok(()), |place| write!(f, " (from {place})"))
            }
            Error::Nested => f.write_str(
                "a loop is already running on this thread: \
                 use `spawn` or `.await` here, or start the second loop on a thread of its own",
            ),
            Error::Stuck(place) => write!(
                f,
                "`block_on` at {place} would wait forever: \
                 nothing keeps the loop alive, and nothing holds a waker of it"
            ),
            Error::Stopped => f.write_str("`stop` was called before `block_on` had its result"),
            Error::LoopGone => f.write_str("the loop is gone: its runtime has been dropped"),
        }
    }
}

/// The same as `Display`, because this is what a `main` that returns the error prints.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl StdError for Error {}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Error::Io(error)
    }
}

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
        self.0.error.downcast_ref()
    }

    /// For a reason that the crate makes, whose line would mean nothing to a user.
    pub(crate) fn unplaced(error: impl Into<Box<dyn StdError + Send + Sync>>) -> Self {
        Reason(Arc::new(Cause { error: error.into(), location: None }))
    }

    pub(crate) fn from_panic(panic: Panic) -> Self {
        let literal = panic.downcast_ref::<&str>().copied();
        let message = literal.or_else(|| panic.downcast_ref::<String>().map(String::as_str));
        Self::unplaced(message.unwrap_or("a panic without a message"))
    }

    /// Gives a reason that knows no line of its own the line that asked for the failed work.
    pub(crate) fn placed_at(mut self, location: &'static Location<'static>) -> Self {
        if let Some(cause) = Arc::get_mut(&mut self.0) {
            cause.location.get_or_insert(location);
        }
        self
    }

    fn location(&self) -> Option<&'static Location<'static>> {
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
