//! A trace in Chrome's trace event format.

use super::{Callback, Moment, Trace, kind_name, millis};
use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::{Value, json};
use std::io::{self, Write};
use std::iter::once;

/// Serialises one event at a time. As one tree of values, a full trace would take hundreds of megabytes.
struct Events<'a>(&'a Trace);

impl Serialize for Events<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.events().map(|mut event| {
            (event["pid"], event["tid"]) = (1.into(), 1.into());
            event
        }))
    }
}

impl Trace {
    /// Chrome trace JSON, which Perfetto opens: a span for each phase and each callback, and an
    /// arrow from cause to effect.
    ///
    /// Events at one instant of the virtual clock are drawn a few microseconds apart, in order.
    pub fn to_json(&self) -> String {
        let mut json = Vec::new();
        self.write_json(&mut json).expect("a vector takes every write");
        String::from_utf8(json).expect("JSON is UTF-8")
    }

    pub(super) fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut serializer = serde_json::Serializer::new(out);
        let mut file = serializer.serialize_map(None)?;
        file.serialize_entry("otherData", &json!({ "dropped": self.dropped }))?;
        file.serialize_entry("traceEvents", &Events(self))?;
        Ok(file.end()?)
    }

    fn events(&self) -> impl Iterator<Item = Value> {
        let title = json!({"ph": "M", "name": "thread_name", "args": {"name": "loop"}});
        let phases = self.phases.iter().map(|span| {
            let (name, args) = (span.phase.to_string(), json!({"turn": span.turn}));
            self.slice(&name, "phase", span.began, span.ended, args)
        });
        let callbacks = self.callbacks.iter().enumerate().flat_map(|(index, callback)| {
            let arrow = self.arrow(index, callback).into_iter().flatten();
            once(self.callback_slice(index, callback)).chain(arrow)
        });
        let end = self.phases.last().map_or(0.0, |span| self.micros(span.ended));
        let dropped = (self.dropped > 0).then(|| format!("dropped {} later events", self.dropped));
        let ending = self.ending.as_ref().and_then(|ending| ending.text.clone());
        let notices = dropped.into_iter().chain(ending);
        let notices =
            notices.map(move |name| json!({"ph": "i", "s": "g", "name": name, "ts": end}));
        once(title).chain(phases).chain(callbacks).chain(notices)
    }

    fn callback_slice(&self, index: usize, callback: &Callback) -> Value {
        let Callback { origin, began, ended, .. } = callback;
        let args = json!({
            "number": index + 1,
            "cause": callback.cause().map(|cause| cause + 1),
            "call": origin.name,
            "source": self.position(origin).map(|(file, line)| format!("{file}:{line}")),
            "phase": callback.phase.to_string(),
            "turn": callback.turn,
            "at_ms": millis(began.at),
            "logs": callback.logs,
        });
        self.slice(origin.title(), &kind_name(origin.kind), *began, *ended, args)
    }

    fn slice(&self, name: &str, category: &str, from: Moment, to: Moment, args: Value) -> Value {
        let length = self.nanos(to).saturating_sub(self.nanos(from)) as f64 / 1e3;
        let start = self.micros(from);
        json!({"ph": "X", "name": name, "cat": category, "ts": start, "dur": length, "args": args})
    }

    /// The two ends of an arrow. Perfetto ties each to the innermost slice around its time.
    fn arrow(&self, index: usize, effect: &Callback) -> Option<[Value; 2]> {
        // A callback that its cause called at once is drawn inside its cause, and needs no arrow.
        let cause = effect.cause.filter(|_| effect.depth == 0 || effect.wait.is_some())?;
        let ends = [("s", cause.moment), ("f", effect.began)];
        Some(ends.map(|(end, moment)| {
            let at = self.micros(moment);
            json!({"ph": end, "bp": "e", "name": "schedules", "cat": "cause", "id": index, "ts": at})
        }))
    }

    fn nanos(&self, moment: Moment) -> u128 {
        (moment.at + self.spacing * moment.rank).as_nanos()
    }

    fn micros(&self, moment: Moment) -> f64 {
        self.nanos(moment) as f64 / 1e3
    }
}
