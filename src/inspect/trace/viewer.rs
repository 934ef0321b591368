//! A trace as a page that steps through it. The page's own code is in `viewer/`.

use super::{Label, Origin, Trace, When, kind_name, millis};
use serde_json::{Value, json};
use std::collections::HashMap;
use std::hash::Hash;

/// One module, in files that each use only those before them.
const SCRIPT: &str = concat!(
    include_str!("viewer/trace.js"),
    include_str!("viewer/explain.js"),
    include_str!("viewer/draw.js"),
    include_str!("viewer/controls.js"),
);

impl Trace {
    /// The viewer: one HTML file, which needs no network.
    pub fn to_html(&self) -> String {
        // JSON has `<` only in strings. With none left, no text can end the script element.
        let data = self.viewer_data().replace('<', "\\u003c");
        format!(
            include_str!("viewer/page.html"),
            style = include_str!("viewer/page.css"),
            script = SCRIPT,
            data = data,
        )
    }

    /// Rows are arrays, and share their origins and stacks, to keep a long trace small. `trace.js`
    /// names the columns.
    fn viewer_data(&self) -> String {
        let (mut origins, mut stacks) = (Numbering::default(), Numbering::default());
        let callbacks = array(self.callbacks.iter().map(|it| {
            let (origin, cause) = (origins.number(&*it.origin), it.cause.map(|it| point(it.when)));
            let (phase, ended) = (it.phase.to_string(), millis(it.ended()));
            json!([origin, phase, it.turn, ended, it.depth, it.cause(), cause, it.wait])
        }));
        let steps = array(self.steps.iter().map(|it| {
            json!([it.callback, millis(it.at), it.stack.as_deref().map(|it| stacks.number(it))])
        }));
        let waits = array(self.waits.iter().map(|it| {
            let (origin, due) = (origins.number(&*it.origin), it.due.map(millis));
            json!([origin, point(it.from), it.until.map(point), it.order, due])
        }));
        let origins =
            array(origins.items.into_iter().map(|it: &Origin| {
                json!([kind_name(it.kind), it.name, it.label, self.position(it)])
            }));
        let stacks = array(stacks.items.into_iter().map(|it| it.iter().map(frame).collect()));
        let output = array(self.output.iter().map(|piece| json!(piece)));
        let about = json!({
            "profile": format!("{:?}", self.profile),
            "isOfScript": self.is_of_script(),
            "failure": self.failure.as_ref().map(|(error, step)| (frame(error), step)),
            "sources": self.sources,
            "dropped": self.dropped,
        });
        format!("[{about},{origins},{stacks},{callbacks},{steps},{waits},{output}]")
    }
}

/// A number that orders points: even during a step, and odd between it and the next.
fn point(when: When) -> usize {
    match when {
        When::During(step) => 2 * step,
        When::After(step) => 2 * step + 1,
    }
}

fn frame(label: &Label) -> Value {
    json!([label.text, label.position])
}

/// The text of a JSON array. Only one row at a time is held as a value, which is many times larger.
fn array(rows: impl Iterator<Item = Value>) -> String {
    let mut text = String::from("[");
    for (index, row) in rows.enumerate() {
        text.extend((index > 0).then_some(','));
        text.push_str(&row.to_string());
    }
    text + "]"
}

/// Numbers the distinct items that it is shown, from 0.
struct Numbering<'a, T: ?Sized> {
    items: Vec<&'a T>,
    numbers: HashMap<&'a T, usize>,
}

impl<T: ?Sized> Default for Numbering<'_, T> {
    fn default() -> Self {
        Numbering { items: Vec::new(), numbers: HashMap::new() }
    }
}

impl<'a, T: Eq + Hash + ?Sized> Numbering<'a, T> {
    fn number(&mut self, item: &'a T) -> usize {
        *self.numbers.entry(item).or_insert_with(|| {
            self.items.push(item);
            self.items.len() - 1
        })
    }
}
