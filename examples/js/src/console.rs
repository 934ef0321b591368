//! Where a script's output goes.

use serde::Serialize;
use std::cell::{Cell, RefCell};
use std::io::{self, Write};

/// A run that is kept in memory is ended when it has printed this much.
const MOST_KEPT_BYTES: usize = 4 << 20;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Stream {
    Out,
    Error,
    /// The host's own report of an uncaught error. It goes to standard error too.
    Report,
}

/// A line of output, with the stream that began it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Line {
    pub stream: Stream,
    pub text: String,
}

/// An error that nothing caught.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Uncaught {
    /// Its first line of text, and any advice on it.
    pub text: String,
    /// Its line, if that is known and in the main file.
    pub line: Option<u32>,
}

pub enum Console {
    /// Straight to the process's own streams.
    Live,
    Kept(Transcript),
}

#[derive(Default)]
pub struct Transcript {
    writes: RefCell<Vec<(Stream, String)>>,
    uncaught: RefCell<Vec<Uncaught>>,
    bytes: Cell<usize>,
}

impl Console {
    pub fn kept() -> Self {
        Console::Kept(Transcript::default())
    }

    pub fn write(&self, stream: Stream, text: &str) -> io::Result<()> {
        match (self, stream) {
            (Console::Live, Stream::Out) => {
                let mut out = io::stdout();
                out.write_all(text.as_bytes()).and_then(|()| out.flush())
            }
            (Console::Live, _) => io::stderr().write_all(text.as_bytes()),
            (Console::Kept(Transcript { writes, bytes, .. }), _) => {
                bytes.set(bytes.get() + text.len());
                if bytes.get() > MOST_KEPT_BYTES {
                    let reason = "when it had printed over 4 MiB";
                    return Err(io::Error::new(io::ErrorKind::QuotaExceeded, reason));
                }
                writes.borrow_mut().push((stream, text.into()));
                Ok(())
            }
        }
    }

    /// Keeps an error, unless it is the last one over again.
    pub fn keep_uncaught(&self, error: Uncaught) {
        if let Console::Kept(Transcript { uncaught, .. }) = self
            && uncaught.borrow().last() != Some(&error)
        {
            uncaught.borrow_mut().push(error);
        }
    }

    pub fn uncaught(&self) -> Vec<Uncaught> {
        let Console::Kept(transcript) = self else { return Vec::new() };
        transcript.uncaught.borrow().clone()
    }

    /// The first lines that were kept, for a run that had no end.
    pub fn beginning(&self) -> Vec<String> {
        const LINES: usize = 20;
        const WIDTH: usize = 60;
        let lines = self.lines();
        let first = lines.iter().take(LINES).map(|line| line.text.chars().take(WIDTH).collect());
        let more = lines.len().saturating_sub(LINES);
        first.chain((more > 0).then(|| format!("({more} more lines)"))).collect()
    }

    /// What was kept of all the streams, in the order written, as a terminal would show it.
    pub fn lines(&self) -> Vec<Line> {
        let Console::Kept(transcript) = self else { return Vec::new() };
        let (mut lines, mut open) = (Vec::new(), None::<Line>);
        for (stream, text) in transcript.writes.borrow().iter() {
            // A report begins a line of its own.
            lines.extend(open.take_if(|_| *stream == Stream::Report));
            for piece in text.split_inclusive('\n') {
                let line = open.get_or_insert(Line { stream: *stream, text: String::new() });
                line.text.push_str(piece.lines().next().unwrap_or_default());
                lines.extend(open.take_if(|_| piece.ends_with('\n')));
            }
        }
        lines.extend(open);
        lines
    }
}
