//! A trace as a page that steps through it. The page's own code is in `viewer/`.

use super::{Label, Origin, Step, Trace, When, kind_name, millis};
use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::{Value, json};
use std::cell::RefCell;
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
        let data = serde_json::to_string(&Data(self)).expect("every key is a string");
        let data = data.replace('<', "\\u003c");
        format!(
            include_str!("viewer/page.html"),
            style = include_str!("viewer/page.css"),
            script = SCRIPT,
            data = data,
        )
    }
}

/// What the page is given. Rows are arrays, and share their origins and stacks, to keep a long trace
/// small. `trace.js` names the columns.
struct Data<'a>(&'a Trace);

impl Serialize for Data<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (trace, mut data) = (self.0, serializer.serialize_map(None)?);
        let (mut origins, mut stacks) = (Numbering::default(), Numbering::<[Label]>::default());
        data.serialize_entry(
            "callbacks",
            &rows(&trace.callbacks, |it| {
                let (origin, cause) =
                    (origins.number(&*it.origin), it.cause.map(|it| it.when.number()));
                let [entry, note] =
                    [&it.entry, &it.note].map(|it| it.as_deref().map(|it| stacks.number(it)));
                let (phase, ended) = (it.phase.to_string(), millis(it.ended()));
                json!([
                    origin,
                    phase,
                    it.turn,
                    ended,
                    it.depth,
                    it.cause(),
                    cause,
                    it.wait,
                    entry,
                    note
                ])
            }),
        )?;
        data.serialize_entry("steps", &rows(&trace.steps, |it| step(it, &mut stacks)))?;
        data.serialize_entry(
            "lateSteps",
            &rows(&trace.late_steps, |(when, it)| json!([when.number(), step(it, &mut stacks)])),
        )?;
        data.serialize_entry(
            "waits",
            &rows(&trace.waits, |it| {
                let (origin, due) = (origins.number(&*it.origin), it.due.map(millis));
                json!([origin, it.from.number(), it.until.map(When::number), it.order, due])
            }),
        )?;
        data.serialize_entry(
            "origins",
            &rows(origins.items, |it: &Origin| {
                json!([kind_name(it.kind), it.name, it.label, trace.position(it)])
            }),
        )?;
        data.serialize_entry("stacks", &rows(stacks.items, |it| it.iter().map(label).collect()))?;
        data.serialize_entry("output", &trace.output)?;
        data.serialize_entry(
            "about",
            &json!({
                "profile": format!("{:?}", trace.profile),
                "isOfScript": trace.is_of_script(),
                "ending": trace.ending.as_ref().map(label),
                "hasReturned": trace.has_returned,
                "jobsUnknownFrom": trace.jobs_unknown_from.map(When::number),
                "sources": trace.sources,
                "dropped": trace.dropped,
            }),
        )?;
        data.end()
    }
}

fn step<'a>(step: &'a Step, stacks: &mut Numbering<'a, [Label]>) -> Value {
    json!([step.callback, millis(step.at), step.stack.as_deref().map(|it| stacks.number(it))])
}

fn label(label: &Label) -> Value {
    json!([label.text, label.position, label.note, label.is_error])
}

/// An array of which only one row at a time is held as a value, which is many times larger than its text.
fn rows<T>(items: impl IntoIterator<Item = T>, row: impl FnMut(T) -> Value) -> impl Serialize {
    struct Rows<I>(RefCell<I>);

    impl<I: Iterator<Item = Value>> Serialize for Rows<I> {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.collect_seq(&mut *self.0.borrow_mut())
        }
    }

    Rows(RefCell::new(items.into_iter().map(row)))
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
