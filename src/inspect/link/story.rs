//! What went through the links of a run, in words.

use super::route::Route;
use crate::observe::Activity;
use std::cell::Cell;
use std::fmt::{self, Display};
use std::rc::Rc;
use std::time::Duration;

const PREVIEW_CHARS: usize = 80;

/// A message of up to this many bytes is shown whole, with escapes.
const SHORT_MESSAGE: usize = 4;

/// Only so much of a message is searched for text.
const PREVIEW_BYTES: usize = 400;

/// Of a longer story, the middle is left out.
const MAX_LINES: usize = 400;

#[derive(Clone, Copy, PartialEq, Hash)]
pub(super) enum Direction {
    ToServer,
    ToClient,
}

/// A connection's name, such as `B3`: the third of the second link.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Name {
    pub link: usize,
    pub number: usize,
}

impl Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", letters(self.link), self.number)
    }
}

impl Display for Direction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Direction::ToServer { "->" } else { "<-" })
    }
}

fn letters(link: usize) -> String {
    char::from(b'A' + (link % 26) as u8).to_string().repeat(link / 26 + 1)
}

/// The first printable bytes of a message.
pub(super) struct Preview<'a>(pub &'a [u8]);

impl Display for Preview<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Preview(bytes) = *self;
        if bytes.len() <= SHORT_MESSAGE {
            return bytes.escape_ascii().fmt(f);
        }
        let start = &bytes[..bytes.len().min(PREVIEW_BYTES)];
        // In a binary protocol, lengths and ids are printable by chance, but seldom three in a row.
        let runs = start.split(|byte| !byte.is_ascii_graphic() && !byte.is_ascii_whitespace());
        let runs = runs.map(<[u8]>::trim_ascii).filter(|run| run.len() >= 3);
        let words = runs.flat_map(|run| run.split(u8::is_ascii_whitespace));
        let words = Vec::from_iter(words.filter(|word| !word.is_empty())).join(&b' ');
        match String::from_utf8_lossy(&words) {
            // The first byte is often the message's type.
            text if text.is_empty() => {
                write!(f, "{} ({} bytes)", bytes[0].escape_ascii(), bytes.len())
            }
            text if text.len() <= PREVIEW_CHARS && start.len() == bytes.len() => f.write_str(&text),
            text => write!(f, "{text:.PREVIEW_CHARS$}..."),
        }
    }
}

/// Shows `line` to the loop's observers, as a callback of its own.
pub(super) fn report(route: &Route, line: impl Display) {
    Activity::at("Link", route.site, line).run(|| ());
}

#[derive(Default)]
pub(super) struct Story {
    routes: Vec<Rc<Route>>,
    lines: Vec<String>,
    /// How many lines were left out of the middle.
    skipped: usize,
    /// How many lines came before anything was varied, once something is.
    set_up: Option<usize>,
    /// The loop's time, and that of the latest line.
    pub clock: Rc<Cell<Duration>>,
    now: Duration,
}

impl Story {
    pub fn add_link(&mut self, route: Rc<Route>) {
        self.routes.push(route);
    }

    /// Forgets what has happened so far, if that was only the set-up.
    pub fn begin_varying(&mut self) {
        if self.set_up.is_none() {
            self.set_up = Some(self.lines.len() + std::mem::take(&mut self.skipped));
            self.lines.clear();
        }
    }

    pub fn tell(&mut self, name: Name, what: impl Display) {
        let now = self.clock.get();
        let line = format!("{name} {what}");
        report(&self.routes[name.link], &line);
        if now != std::mem::replace(&mut self.now, now) {
            self.push(format!("at {now:?}:"));
        }
        self.push(line);
    }

    fn push(&mut self, line: String) {
        if self.lines.len() == MAX_LINES {
            self.lines.remove(MAX_LINES / 2);
            self.skipped += 1;
        }
        self.lines.push(line);
    }
}

impl Display for Story {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (link, route) in self.routes.iter().enumerate() {
            let (link, server) = (letters(link), route.server);
            let place = format!("{}:{}", route.site.file(), route.site.line());
            writeln!(f, "{link}1, {link}2, ... are the connections to {server} ({place})")?;
        }
        if let Some(steps @ 1..) = self.set_up {
            writeln!(f, "  ({steps} steps of set-up)")?;
        }
        for (index, line) in self.lines.iter().enumerate() {
            if index == MAX_LINES / 2 && self.skipped > 0 {
                writeln!(f, "  ({} more steps)", self.skipped)?;
            }
            writeln!(f, "  {line}")?;
        }
        Ok(())
    }
}
