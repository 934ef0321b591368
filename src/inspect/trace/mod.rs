//! A record of every callback, and the three ways to show it.

mod chrome;
mod label;
mod recorder;
mod text;
mod viewer;

use super::{kind_name, millis};
use crate::Phase;
use crate::observe::Kind;
pub use label::Label;
use label::Origin;
pub use recorder::Recorder;
use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;
use std::{fs, io};

/// What a [`Recorder`] has heard. It prints as a text timeline.
#[derive(Clone, Debug)]
pub struct Trace {
    callbacks: Vec<Callback>,
    waits: Vec<Wait>,
    phases: Vec<Span>,
    /// Every line logged, with the number of callbacks begun by then.
    output: Vec<(usize, String)>,
    sources: BTreeMap<String, String>,
    dropped: u64,
    /// How far apart the events of one instant can be drawn without reaching the next instant.
    spacing: Duration,
}

/// One call that the loop made.
#[derive(Clone, Debug)]
pub struct Callback {
    origin: Origin,
    phase: Phase,
    turn: u64,
    began: Moment,
    ended: Moment,
    /// How many callbacks enclose it.
    depth: usize,
    cause: Option<Cause>,
    /// The stay in a queue that it ended, as an index into `Trace::waits`.
    wait: Option<usize>,
    logs: Vec<String>,
}

/// A time, and a place among the events of that time: the virtual clock has many.
#[derive(Clone, Copy, Debug, Default)]
struct Moment {
    at: Duration,
    tie: u32,
}

/// Which callback scheduled some work, and when.
#[derive(Clone, Copy, Debug)]
struct Cause {
    callback: usize,
    moment: Moment,
}

/// One stay in a queue, measured in callbacks begun: it is there while that count is in the range.
#[derive(Clone, Debug)]
struct Wait {
    origin: Origin,
    from: usize,
    until: Option<usize>,
    due: Option<Duration>,
}

#[derive(Clone, Copy, Debug)]
struct Span {
    phase: Phase,
    turn: u64,
    began: Moment,
    ended: Moment,
}

impl Trace {
    /// The callbacks, in the order that they began.
    pub fn callbacks(&self) -> &[Callback] {
        &self.callbacks
    }

    /// How many events came after the recorder was full.
    pub fn dropped(&self) -> u64 {
        self.dropped
    }

    /// Writes a file in the format that its extension names: `.txt`, `.json` or `.html`.
    ///
    /// # Errors
    /// If the extension is another, or the file cannot be written. The error names the path.
    pub fn save(&self, path: impl AsRef<Path>) -> io::Result<()> {
        let path = path.as_ref();
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        let written = match extension.to_str() {
            Some("txt") => fs::write(path, self.to_string()),
            Some("json") => fs::write(path, self.to_json()),
            Some("html") => fs::write(path, self.to_html()),
            _ => {
                let advice = "a trace's name must end in .txt, .json or .html";
                Err(io::Error::new(io::ErrorKind::InvalidInput, advice))
            }
        };
        written.map_err(|error| {
            io::Error::new(error.kind(), format!("cannot write {}: {error}", path.display()))
        })
    }
}

impl Callback {
    /// The sort of work that it belongs to.
    pub fn kind(&self) -> Kind {
        self.origin.kind
    }

    /// The call that made that work, such as `"set_timeout"`.
    pub fn name(&self) -> &'static str {
        self.origin.name
    }

    /// The text of its [`Label`], if it was given one.
    pub fn label(&self) -> Option<&str> {
        self.origin.label.as_deref()
    }

    /// The file of the call that made the work, unless a [`Label`] gave another.
    pub fn file(&self) -> &str {
        &self.origin.file
    }

    /// The line in that file, from 1.
    pub fn line(&self) -> u32 {
        self.origin.line
    }

    /// The phase in which it ran, or whose drain it was part of.
    pub fn phase(&self) -> Phase {
        self.phase
    }

    /// How many turns had begun: 0 for the main script.
    pub fn turn(&self) -> u64 {
        self.turn
    }

    /// When it began, on the loop's clock.
    pub fn began(&self) -> Duration {
        self.began.at
    }

    /// When it ended. For one that is still running, the same as [`began`](Callback::began).
    pub fn ended(&self) -> Duration {
        self.ended.at
    }

    /// The callback that scheduled or woke it, as an index into [`Trace::callbacks`].
    pub fn cause(&self) -> Option<usize> {
        self.cause.map(|cause| cause.callback)
    }

    /// The lines that it gave to [`Recorder::log`].
    pub fn logs(&self) -> &[String] {
        &self.logs
    }
}
