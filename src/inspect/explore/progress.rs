//! The line that a long search keeps up to date on a terminal.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

const FIRST_DELAY: Duration = Duration::from_secs(2);
const INTERVAL: Duration = Duration::from_millis(250);

/// It writes to the stream itself, since a test's harness would hold back `eprint!` until the end.
pub(super) struct Progress {
    /// `None` if standard error is no terminal.
    next_update: Option<Instant>,
    /// Of the line that shows.
    width: usize,
}

impl Progress {
    pub fn new() -> Self {
        let next_update = io::stderr().is_terminal().then(|| Instant::now() + FIRST_DELAY);
        Progress { next_update, width: 0 }
    }

    pub fn update(&mut self, line: impl Display) {
        if self.next_update.is_some_and(|due| due <= Instant::now()) {
            self.next_update = Some(Instant::now() + INTERVAL);
            self.show(&line.to_string());
        }
    }

    /// The cursor is left at the start, so that the program's own output overwrites the line.
    fn show(&mut self, line: &str) {
        let width = std::mem::replace(&mut self.width, line.len());
        let _ = io::stderr().write_all(format!("\r{line:width$}\r").as_bytes());
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.width > 0 {
            self.show("");
        }
    }
}
