//! What a trace calls a piece of work, and where it says that the work came from.

use crate::inspect::origin::{Origin, Place};
use crate::observe::Kind;
use std::sync::Arc;

/// A name for some work, and perhaps a source position in place of the Rust caller's.
///
/// ```
/// use phaseloop::inspect::Label;
///
/// let plain = Label::from("retry");
/// let from_a_script = Label::from("setTimeout").at("puzzle.js", 3);
/// let position_only = Label::default().at("puzzle.js", 3);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Label {
    pub(super) text: Option<String>,
    pub(super) position: Option<(String, u32)>,
    pub(super) note: Option<String>,
    pub(super) is_hidden: bool,
    pub(super) is_error: bool,
}

impl Label {
    /// Leaves work out of the trace. It is for a host's own plumbing, which the author of a script
    /// would not recognise.
    pub fn hidden() -> Self {
        Label { is_hidden: true, ..Label::default() }
    }

    /// Adds a position. Lines count from 1, and 0 stands for a line that is not known.
    #[must_use]
    pub fn at(self, file: impl Into<String>, line: u32) -> Self {
        Label { position: Some((file.into(), line)), ..self }
    }

    /// Adds a sentence or two for the viewer, with what the host knows and the queues do not show.
    /// It explains a step, the running callback or the end of the run.
    #[must_use]
    pub fn note(self, note: impl Into<String>) -> Self {
        Label { note: Some(note.into()), ..self }
    }

    /// Makes a step one that shows an error, and marks its line.
    #[must_use]
    pub fn error(self) -> Self {
        Label { is_error: true, ..self }
    }

    /// How many bytes of text it holds.
    pub(super) fn size(&self) -> usize {
        let file = self.position.iter().map(|(file, _)| file);
        self.text.iter().chain(&self.note).chain(file).map(String::len).sum()
    }
}

impl From<String> for Label {
    fn from(text: String) -> Self {
        Label { text: Some(text), ..Label::default() }
    }
}

impl From<&str> for Label {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

/// How labels change what a trace says of some work.
impl Origin {
    /// For work that was made before the recording began.
    pub(super) fn unknown(kind: Kind) -> Self {
        Origin { kind, name: "earlier work", place: Place::Unknown, label: None }
    }

    /// What the label leaves out stays as it was.
    pub(super) fn relabelled(self, label: Label) -> Self {
        let place = label.position.map(|(file, line)| Place::Script(file.into(), line));
        let label = label.text.map(Arc::from).or(self.label);
        Origin { place: place.unwrap_or(self.place), label, ..self }
    }

    pub(super) fn title(&self) -> &str {
        self.label.as_deref().unwrap_or(self.name)
    }
}
