//! The latest traces and profiles, kept so that each has an address to reload and to save.

use crate::http::Bytes;
use serde_json::{Value, json};
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::time::{SystemTime, UNIX_EPOCH};

/// A trace can take ten megabytes.
pub(super) const MAX_RECORDINGS: usize = 8;

#[derive(Default)]
pub(super) struct Recordings {
    latest_first: RefCell<VecDeque<Recording>>,
    count: Cell<u64>,
}

#[derive(Clone)]
pub(super) struct Recording {
    /// Such as `trace-1760000000-1.html`. The time keeps a later process from using it again.
    pub name: String,
    pub title: String,
    pub content_type: &'static str,
    pub body: Bytes,
    made: SystemTime,
}

/// What sort of file a recording is: the start of its name, its extension and its content type.
pub(super) type Format = (&'static str, &'static str, &'static str);

impl Recordings {
    pub fn add(
        &self,
        (stem, extension, content_type): Format,
        title: String,
        body: Bytes,
    ) -> Recording {
        self.count.update(|count| count + 1);
        let made = SystemTime::now();
        let name = format!("{stem}-{}-{}.{extension}", unix_millis(made) / 1000, self.count.get());
        let recording = Recording { name, title, content_type, body, made };
        let mut all = self.latest_first.borrow_mut();
        all.truncate(MAX_RECORDINGS - 1);
        all.push_front(recording.clone());
        recording
    }

    pub fn get(&self, name: &str) -> Option<Recording> {
        self.latest_first.borrow().iter().find(|recording| recording.name == name).cloned()
    }

    pub fn list(&self) -> Value {
        let describe = |Recording { name, title, made, .. }: &Recording| json!({ "name": name, "title": title, "at": unix_millis(*made) });
        self.latest_first.borrow().iter().map(describe).collect()
    }
}

pub(super) fn unix_millis(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64
}
