//! Where a script's output goes.

use std::cell::{Cell, RefCell};
use std::io::{self, Write};

/// A run that is kept in memory is ended when it has printed this much.
const MOST_KEPT_BYTES: usize = 4 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Stream {
    Out,
    Error,
}

pub enum Console {
    /// Straight to the process's own streams.
    Live,
    Kept(Transcript),
}

#[derive(Default)]
pub struct Transcript {
    writes: RefCell<Vec<(Stream, String)>>,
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
            (Console::Live, Stream::Error) => io::stderr().write_all(text.as_bytes()),
            (Console::Kept(Transcript { writes, bytes }), _) => {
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

    /// The first lines that were kept, for a run that had no end.
    pub fn beginning(&self) -> Vec<String> {
        const LINES: usize = 20;
        const WIDTH: usize = 60;
        let text = self.text(&[Stream::Out, Stream::Error]);
        let first = text.lines().take(LINES).map(|line| line.chars().take(WIDTH).collect());
        let more = text.lines().skip(LINES).count();
        first.chain((more > 0).then(|| format!("({more} more lines)"))).collect()
    }

    /// What was kept of these streams, in the order written.
    pub fn text(&self, streams: &[Stream]) -> String {
        let Console::Kept(transcript) = self else { return String::new() };
        let writes = transcript.writes.borrow();
        writes.iter().filter(|(stream, _)| streams.contains(stream)).map(|(_, it)| &**it).collect()
    }
}
