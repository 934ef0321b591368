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
                    return Err(io::Error::other("over 4 MiB of it. Does the script ever end?"));
                }
                writes.borrow_mut().push((stream, text.into()));
                Ok(())
            }
        }
    }

    /// What was kept of these streams, in the order written.
    pub fn text(&self, streams: &[Stream]) -> String {
        let Console::Kept(transcript) = self else { return String::new() };
        let writes = transcript.writes.borrow();
        writes.iter().filter(|(stream, _)| streams.contains(stream)).map(|(_, it)| &**it).collect()
    }
}
