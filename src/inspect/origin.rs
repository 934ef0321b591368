//! Where a piece of work came from.

use crate::observe::Kind;
use std::fmt;
use std::panic::Location;
use std::sync::Arc;

/// What every report uses to tell one piece of work from another.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Origin {
    pub kind: Kind,
    /// The call that made the work, such as `"set_timeout"`.
    pub name: &'static str,
    pub place: Place,
    pub label: Option<Arc<str>>,
}

/// Where that call stands.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Place {
    Rust(&'static Location<'static>),
    /// A file and a line that the host of a script has given to a trace.
    Script(Arc<str>, u32),
    /// The work is older than the trace.
    Unknown,
}

#[cfg(feature = "http")]
impl Origin {
    /// Whether this crate made the work for its own use, as it does the task of a connection.
    pub fn is_internal(&self) -> bool {
        let source_folder = file!().rsplit_once("inspect").map_or(file!(), |(folder, _)| folder);
        self.place.location().is_some_and(|location| location.file().starts_with(source_folder))
    }
}

impl Place {
    pub fn location(&self) -> Option<&'static Location<'static>> {
        if let Place::Rust(location) = self { Some(location) } else { None }
    }

    pub fn file_and_line(&self) -> Option<(&str, u32)> {
        match self {
            Place::Rust(location) => Some((location.file(), location.line())),
            Place::Script(file, line) => Some((file, *line)),
            Place::Unknown => None,
        }
    }

    pub fn is_in_script(&self) -> bool {
        matches!(self, Place::Script(..))
    }
}

/// Prints a label as it follows a line in a report: ` [GET /notes]`, or nothing.
pub(super) struct Bracketed<'a>(pub Option<&'a str>);

impl fmt::Display for Bracketed<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(label) = self.0 else { return Ok(()) };
        // A label may come from a client, who must not be able to start a new line of the log.
        write!(f, " [{}]", label.replace(char::is_control, "\u{fffd}"))
    }
}
