//! What a trace calls a piece of work, and where it says that it came from.

use crate::observe::Kind;
use std::borrow::Cow;
use std::panic::Location;

/// A name for some work, and perhaps a source position in place of the Rust caller's.
///
/// ```
/// use phaseloop::inspect::Label;
///
/// let plain = Label::from("retry");
/// let from_a_script = Label::from("setTimeout").at("puzzle.js", 3);
/// let position_only = Label::default().at("puzzle.js", 3);
/// ```
#[derive(Clone, Debug, Default)]
pub struct Label {
    text: Option<String>,
    position: Option<(String, u32)>,
}

impl Label {
    /// Adds a position. Lines count from 1.
    #[must_use]
    pub fn at(self, file: impl Into<String>, line: u32) -> Self {
        Label { position: Some((file.into(), line)), ..self }
    }
}

impl From<String> for Label {
    fn from(text: String) -> Self {
        Label { text: Some(text), position: None }
    }
}

impl From<&str> for Label {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Origin {
    pub kind: Kind,
    pub name: &'static str,
    pub label: Option<String>,
    pub file: Cow<'static, str>,
    pub line: u32,
}

impl Origin {
    pub fn new(kind: Kind, name: &'static str, place: &'static Location<'static>) -> Self {
        Origin { kind, name, label: None, file: place.file().into(), line: place.line() }
    }

    /// What the label leaves out stays as it was.
    pub fn relabel(&mut self, label: Label) {
        self.label = label.text.or(self.label.take());
        if let Some((file, line)) = label.position {
            (self.file, self.line) = (file.into(), line);
        }
    }

    pub fn title(&self) -> &str {
        self.label.as_deref().unwrap_or(self.name)
    }

    pub fn position(&self) -> String {
        format!("{}:{}", self.file, self.line)
    }
}
