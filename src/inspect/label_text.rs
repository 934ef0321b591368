//! A label that is `Copy`, for the reports that are.

use crate::observe::Activity;
use std::fmt;

/// The text of a label, stored inline. It is empty if there is no label.
#[derive(Clone, Copy)]
pub(super) struct LabelText {
    bytes: [u8; Activity::MAX_LABEL],
    length: usize,
}

impl LabelText {
    pub fn new(label: Option<&str>) -> Self {
        let (label, mut bytes) = (label.unwrap_or_default(), [0; Activity::MAX_LABEL]);
        bytes[..label.len()].copy_from_slice(label.as_bytes());
        LabelText { bytes, length: label.len() }
    }

    pub fn get(&self) -> Option<&str> {
        str::from_utf8(&self.bytes[..self.length]).ok().filter(|label| !label.is_empty())
    }
}

/// As it follows a line in a report: ` [GET /notes]`, or nothing.
impl fmt::Display for LabelText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(label) = self.get() else { return Ok(()) };
        // A label may be a stranger's text, which must not start a new line of the log.
        write!(f, " [{}]", label.replace(char::is_control, "\u{fffd}"))
    }
}

impl fmt::Debug for LabelText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.get().fmt(f)
    }
}
