//! A trace as a text timeline: a row for each callback, and under it the lines that it printed.

use super::{Callback, Trace, kind_name, millis};
use std::fmt;

impl fmt::Display for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "    #      at ms    took ms  turn  phase       kind        callback")?;
        let mut output = self.output.iter().peekable();
        // A line that is written in pieces stands under the callback that finishes it.
        let mut line = String::new();
        for number in 0..=self.steps.len() {
            let step = number.checked_sub(1).map(|index| &self.steps[index]);
            if let Some(step) = step.filter(|step| step.stack.is_none()) {
                self.write_row(f, step.callback + 1, &self.callbacks[step.callback])?;
            }
            while let Some((_, piece)) = output.next_if(|(step, _)| *step == number) {
                line.push_str(piece);
                if line.ends_with('\n') || output.peek().is_none() {
                    for part in std::mem::take(&mut line).split_terminator('\n') {
                        writeln!(f, "{:61}> {}", "", plain(part))?;
                    }
                }
            }
        }
        if self.dropped > 0 {
            writeln!(f, "The recorder was full, and dropped {} later events.", self.dropped)?;
        }
        if let Some(ending) = &self.ending {
            let place = ending.position.as_ref().filter(|(_, line)| *line > 0);
            let place = place.map(|(file, line)| format!(" at {file}:{line}"));
            let text = ending.text.as_deref().unwrap_or("no reason was given");
            writeln!(f, "The run ended{}: {}", plain(&place.unwrap_or_default()), plain(text))?;
        }
        Ok(())
    }
}

impl Trace {
    fn write_row(
        &self,
        f: &mut fmt::Formatter<'_>,
        number: usize,
        callback: &Callback,
    ) -> fmt::Result {
        let Callback { origin, phase, turn, depth, .. } = callback;
        let (at, took) = (millis(callback.began()), millis(callback.ended() - callback.began()));
        let (kind, indent) = (kind_name(origin.kind), "  ".repeat(*depth));
        write!(f, "{number:5} {at:10.3} {took:10.3} {turn:5}  {phase:10}  {kind:10}  {indent}")?;
        let position = self.position(origin).map(|(file, line)| format!("{}:{line}", plain(file)));
        let cause = callback.cause().map(|cause| format!("from #{}", cause + 1));
        match Vec::from_iter(position.into_iter().chain(cause)).join(", ").as_str() {
            "" => writeln!(f, "{}", plain(origin.title())),
            details => writeln!(f, "{} ({details})", plain(origin.title())),
        }
    }
}

/// Escapes control characters, so that a program's text cannot forge a row or command the terminal.
fn plain(text: &str) -> String {
    let mut shown = String::new();
    for c in text.chars() {
        if c.is_control() && c != '\t' { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown
}
