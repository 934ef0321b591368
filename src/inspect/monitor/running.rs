//! The code that has the thread of a loop that is awake.

use crate::Phase;
use crate::inspect::origin::Origin;
use std::sync::Arc;
use std::time::Duration;

#[derive(Clone)]
pub(super) struct Running {
    pub phase: Phase,
    pub code: Code,
    /// When this code began.
    pub since: Duration,
    /// When the turn began, or the loop last woke.
    pub awake_since: Duration,
    /// The outermost label, such as a request's, if the code has another of its own.
    pub within: Option<Arc<str>>,
}

#[derive(Clone, PartialEq)]
pub(super) enum Code {
    Callback(Origin),
    /// tokio's tasks cause no events, so this is any long gap in the poll phase.
    Tokio,
    /// The loop's own code, or the `Drop` of something that a finished callback owned.
    Other,
}

impl Running {
    pub fn outermost_label(&self) -> Option<&str> {
        self.within.as_deref().or_else(|| self.code.origin()?.label.as_deref())
    }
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
