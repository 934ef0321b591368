//! The data inside a viewer, for tests that need no browser. The viewer's `trace.js` names the columns.

use serde_json::Value;

pub struct Data {
    origins: Vec<Value>,
    stacks: Vec<Value>,
    callbacks: Vec<Value>,
    steps: Vec<Value>,
    waits: Vec<Value>,
}

fn number(value: &Value) -> Option<usize> {
    value.as_u64().map(|number| number as usize)
}

impl Data {
    pub fn of(page: &str) -> Self {
        let (_, rest) = page.split_once(r#"type="application/json">"#).unwrap();
        let json = rest.split_once("</script>").unwrap().0;
        let mut data: Value = serde_json::from_str(json).unwrap();
        let [origins, stacks, callbacks, steps, waits] =
            ["origins", "stacks", "callbacks", "steps", "waits"]
                .map(|name| serde_json::from_value(data[name].take()).unwrap());
        Data { origins, stacks, callbacks, steps, waits }
    }

    /// For each callback, the callback that scheduled it.
    pub fn causes(&self) -> Vec<Option<usize>> {
        self.callbacks.iter().map(|row| number(&row[5])).collect()
    }

    /// Each call that is a step: its number, and the call and its stack as `name:line`, with `?` for what is unknown.
    pub fn calls(&self) -> impl Iterator<Item = (usize, Vec<String>)> {
        let frame = |frame: &Value| match (frame[0].as_str().unwrap_or("?"), number(&frame[1][1])) {
            (name, Some(0)) => format!("{name}:?"),
            (name, Some(line)) => format!("{name}:{line}"),
            (name, None) => name.into(),
        };
        self.steps.iter().zip(1..).filter_map(move |(row, step)| {
            Some((step, self.stacks[number(&row[2])?].as_array()?.iter().map(frame).collect()))
        })
    }

    /// The callbacks that wait in the queue of `kind` during a step, first in line first.
    pub fn queue(&self, kind: &str, step: usize) -> Vec<usize> {
        let mut waiting = Vec::from_iter(self.waits.iter().enumerate().filter(|(_, row)| {
            let stay = number(&row[1]).unwrap()..number(&row[2]).unwrap_or(usize::MAX);
            self.origins[number(&row[0]).unwrap()][0] == kind && stay.contains(&(2 * step))
        }));
        waiting.sort_by_key(|(_, row)| number(&row[3]));
        let callback = |wait| self.callbacks.iter().position(|row| number(&row[7]) == Some(wait));
        waiting.into_iter().map(|(wait, _)| callback(wait).expect("all that waits, runs")).collect()
    }
}
