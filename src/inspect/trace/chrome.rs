//! A trace in Chrome's trace event format.

use super::{Callback, Moment, Trace, kind_name, millis};
use serde_json::{Value, json};

impl Trace {
    /// Chrome trace JSON, which Perfetto opens: a span for each phase and each callback, and an
    /// arrow from cause to effect.
    ///
    /// Events at one instant of the virtual clock are drawn a few microseconds apart, in order.
    pub fn to_json(&self) -> String {
        let mut events = vec![json!({"ph": "M", "name": "thread_name", "args": {"name": "loop"}})];
        for span in &self.phases {
            let (name, args) = (span.phase.to_string(), json!({"turn": span.turn}));
            events.push(self.slice(&name, "phase", span.began, span.ended, args));
        }
        for (index, callback) in self.callbacks.iter().enumerate() {
            events.push(self.callback_slice(index, callback));
            events.extend(self.arrow(index, callback).into_iter().flatten());
        }
        if self.dropped > 0 {
            let end = self.phases.last().map_or(0.0, |span| self.micros(span.ended));
            let name = format!("dropped {} later events", self.dropped);
            events.push(json!({"ph": "i", "s": "g", "name": name, "ts": end}));
        }
        for event in &mut events {
            (event["pid"], event["tid"]) = (1.into(), 1.into());
        }
        let mut file = json!({"otherData": {"dropped": self.dropped}});
        file["traceEvents"] = events.into();
        file.to_string()
    }

    fn callback_slice(&self, index: usize, callback: &Callback) -> Value {
        let Callback { origin, began, ended, .. } = callback;
        let args = json!({
            "number": index + 1,
            "cause": callback.cause().map(|cause| cause + 1),
            "call": origin.name,
            "source": origin.position(),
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

    /// Each end of a flow binds to the innermost slice around its time.
    fn arrow(&self, index: usize, effect: &Callback) -> Option<[Value; 2]> {
        // A callback that its cause called at once is drawn inside that.
        let cause = effect.cause.filter(|_| effect.depth == 0 || effect.wait.is_some())?;
        let ends = [("s", cause.moment), ("f", effect.began)];
        Some(ends.map(|(end, moment)| {
            let at = self.micros(moment);
            json!({"ph": end, "bp": "e", "name": "schedules", "cat": "cause", "id": index, "ts": at})
        }))
    }

    fn nanos(&self, moment: Moment) -> u128 {
        (moment.at + self.spacing * moment.tie).as_nanos()
    }

    fn micros(&self, moment: Moment) -> f64 {
        self.nanos(moment) as f64 / 1e3
    }
}
