//! What a trace calls a piece of work, and where it says that the work came from.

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
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Label {
    pub(super) text: Option<String>,
    pub(super) position: Option<(String, u32)>,
    pub(super) is_hidden: bool,
}

impl Label {
    /// Leaves work out of the trace. It is for a host's own plumbing, which the author of a script
    /// would not recognise.
    pub fn hidden() -> Self {
        Label { is_hidden: true, ..Label::default() }
    }

    /// Adds a position. Lines count from 1.
    #[must_use]
    pub fn at(self, file: impl Into<String>, line: u32) -> Self {
        Label { position: Some((file.into(), line)), ..self }
    }

    /// How many bytes of text it holds.
    pub(super) fn size(&self) -> usize {
        self.text.as_ref().map_or(0, String::len)
            + self.position.as_ref().map_or(0, |(file, _)| file.len())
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

/// The call that made some work, as the loop reported it and labels have changed it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Origin {
    pub kind: Kind,
    pub name: &'static str,
    pub label: Option<String>,
    pub file: Cow<'static, str>,
    pub line: u32,
    /// Whether `file` and `line` are a label's, and not the Rust caller's.
    pub is_placed: bool,
}

impl Origin {
    pub fn new(kind: Kind, name: &'static str, call_site: &'static Location<'static>) -> Self {
        let (file, line) = (call_site.file().into(), call_site.line());
        Origin { kind, name, label: None, file, line, is_placed: false }
    }

    /// For work that was made before the recorder was listening.
    pub fn unknown(kind: Kind) -> Self {
        Origin {
            kind,
            name: "earlier work",
            label: None,
            file: "".into(),
            line: 0,
            is_placed: false,
        }
    }

    /// What the label leaves out stays as it was.
    pub fn relabelled(mut self, label: Label) -> Self {
        self.label = label.text.or(self.label);
        if let Some((file, line)) = label.position {
            (self.file, self.line, self.is_placed) = (file.into(), line, true);
        }
        self
    }

    pub fn title(&self) -> &str {
        self.label.as_deref().unwrap_or(self.name)
    }
}
