//! The report of a loop that is being held.

use crate::Phase;
use crate::inspect::origin::{Bracketed, Origin};
use crate::inspect::terms::millis;
use std::fmt;
use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

/// A turn that has held its loop for longer than the
/// [limit](super::MonitorBuilder::stall_limit), and has not ended yet. It prints as one line.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Stall {
    /// The loop's number, as in the monitor's answers.
    pub loop_number: usize,
    /// How long the loop has been held so far.
    pub held: Duration,
    /// The phase that it is in.
    pub phase: Phase,
    /// The call that made the running callback, such as `"set_timeout"`. If no callback runs, it is
    /// `"a tokio task"` or `"code outside any callback"`.
    pub name: &'static str,
    /// Where that call stands, if there is one.
    pub location: Option<&'static Location<'static>>,
    /// How long that code has run. It is far less than `held` when many short callbacks hold the
    /// loop together, as an endless chain of ticks does.
    pub running_for: Duration,
    pub(super) label: Option<Arc<str>>,
    pub(super) within: Option<Arc<str>>,
}

/// What has the thread of a loop that is awake.
pub(super) struct Running {
    pub phase: Phase,
    pub code: Code,
    pub since: Duration,
    /// The outermost label, such as a request's, if the code has another of its own.
    pub within: Option<Arc<str>>,
}

pub(super) enum Code {
    Callback(Origin),
    /// The loop does not hear of tokio's tasks, so this is any long gap in its poll phase.
    Tokio,
    /// The loop's own code, or the `Drop` of something that a finished callback owned.
    Other,
}

impl Code {
    pub fn name(&self) -> &'static str {
        match self {
            Code::Callback(origin) => origin.name,
            Code::Tokio => "a tokio task",
            Code::Other => "code outside any callback",
        }
    }

    pub fn origin(&self) -> Option<&Origin> {
        if let Code::Callback(origin) = self { Some(origin) } else { None }
    }
}

impl Stall {
    /// The label of the running callback, such as `GET /report`.
    pub fn label(&self) -> Option<&str> {
        self.label.as_deref()
    }
}

impl fmt::Display for Stall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Stall { loop_number, phase, name, .. } = self;
        let (label, within) = (Bracketed(self.label()), Bracketed(self.within.as_deref()));
        let (held, running_for) = (millis(self.held), millis(self.running_for));
        write!(
            f,
            "loop {loop_number} has been held for {held:.0} ms in the {phase} phase: {name}"
        )?;
        if let Some(location) = self.location {
            write!(f, " at {}:{}", location.file(), location.line())?;
        }
        let link = if self.within.is_some() { " in" } else { "" };
        write!(f, "{label}{link}{within} has run for {running_for:.0} ms")
    }
}
