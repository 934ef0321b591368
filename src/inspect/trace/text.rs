//! A trace as a text timeline.

use super::{Callback, Trace, kind_name, millis};
use std::fmt;

impl fmt::Display for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "    #      at ms    took ms  turn  phase       kind        callback")?;
        let mut output = self.output.iter().peekable();
        for begun in 0..=self.callbacks.len() {
            if let Some(index) = begun.checked_sub(1) {
                write_row(f, begun, &self.callbacks[index])?;
            }
            while let Some((_, text)) = output.next_if(|(after, _)| *after == begun) {
                text.split('\n').try_for_each(|line| writeln!(f, "{:61}> {}", "", plain(line)))?;
            }
        }
        if self.dropped > 0 {
            writeln!(f, "The recorder was full, and dropped {} later events.", self.dropped)?;
        }
        Ok(())
    }
}

fn write_row(f: &mut fmt::Formatter<'_>, number: usize, callback: &Callback) -> fmt::Result {
    let Callback { origin, phase, turn, depth, .. } = callback;
    let (at, took) = (millis(callback.began()), millis(callback.ended() - callback.began()));
    let (kind, indent) = (kind_name(origin.kind), "  ".repeat(*depth));
    write!(f, "{number:5} {at:10.3} {took:10.3} {turn:5}  {phase:10}  {kind:10}  {indent}")?;
    write!(f, "{} ({}", plain(origin.title()), plain(&origin.position()))?;
    match callback.cause() {
        Some(cause) => writeln!(f, ", from #{})", cause + 1),
        None => writeln!(f, ")"),
    }
}

/// Keeps a program's text from forging a row, or commanding the terminal.
fn plain(text: &str) -> String {
    let mut shown = String::new();
    for c in text.chars() {
        if c.is_control() && c != '\t' { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown
}
