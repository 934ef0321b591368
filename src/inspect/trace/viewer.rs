//! A trace as a page that steps through it.

use super::{Origin, Trace, kind_name, millis};
use serde_json::{Value, json};
use std::collections::HashMap;

impl Trace {
    /// The viewer: one HTML file, which needs no network.
    pub fn to_html(&self) -> String {
        // JSON has `<` only in strings, and with none left, no text can end the script element.
        let data = self.viewer_data().to_string().replace('<', "\\u003c");
        format!(
            include_str!("viewer/page.html"),
            style = include_str!("viewer/page.css"),
            script = include_str!("viewer/page.js"),
            data = data,
        )
    }

    /// Rows are arrays, and share their origins, to keep a long trace small. `page.js` names the
    /// columns.
    fn viewer_data(&self) -> Value {
        let (mut origins, mut numbers) = (Vec::new(), HashMap::new());
        let mut number = |origin| {
            *numbers.entry(origin).or_insert_with(|| {
                let &Origin { kind, name, ref label, ref file, line } = origin;
                origins.push(json!([kind_name(kind), name, label, file, line]));
                origins.len() - 1
            })
        };
        let mut callbacks = Vec::new();
        for it in &self.callbacks {
            let (origin, phase) = (number(&it.origin), it.phase.to_string());
            let began = millis(it.began());
            callbacks.push(json!([origin, phase, it.turn, began, it.depth, it.cause(), it.wait]));
        }
        let mut waits = Vec::new();
        for it in &self.waits {
            waits.push(json!([number(&it.origin), it.from, it.until, it.due.map(millis)]));
        }
        json!({
            "origins": origins,
            "callbacks": callbacks,
            "waits": waits,
            "output": self.output,
            "sources": self.sources,
            "dropped": self.dropped,
        })
    }
}
