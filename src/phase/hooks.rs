//! Callbacks that run on every turn: one such set each for idle, prepare and check.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

/// Called with its own id.
pub(crate) type HookFn = Rc<dyn Fn(u64)>;

struct Entry {
    callback: HookFn,
    referenced: bool,
}

/// Ids rise, so a walk by id meets the hooks in the order added, and is not upset by a hook that
/// adds or removes others.
#[derive(Default)]
pub(crate) struct HookSet {
    entries: BTreeMap<u64, Entry>,
    next_id: u64,
    referenced: usize,
}

impl HookSet {
    pub fn add(&mut self, callback: HookFn) -> u64 {
        let id = self.next_id;
        self.next_id += 1;
        self.referenced += 1;
        self.entries.insert(id, Entry { callback, referenced: true });
        id
    }

    pub fn remove(&mut self, id: u64) -> Option<HookFn> {
        self.set_ref(id, false);
        self.entries.remove(&id).map(|entry| entry.callback)
    }

    /// A range that holds the ids of the hooks that exist now, and of no later one.
    pub fn ids(&self) -> Range<u64> {
        0..self.next_id
    }

    /// The first hook in `ids`, which is then advanced past it.
    pub fn next(&self, ids: &mut Range<u64>) -> Option<(u64, HookFn)> {
        let (&id, entry) = self.entries.range(ids.clone()).next()?;
        ids.start = id + 1;
        Some((id, entry.callback.clone()))
    }

    pub fn has_ref(&self, id: u64) -> bool {
        self.entries.get(&id).is_some_and(|entry| entry.referenced)
    }

    /// Returns whether that changed anything.
    pub fn set_ref(&mut self, id: u64, referenced: bool) -> bool {
        let entry = self.entries.get_mut(&id).filter(|entry| entry.referenced != referenced);
        let Some(entry) = entry else { return false };
        entry.referenced = referenced;
        self.referenced = if referenced { self.referenced + 1 } else { self.referenced - 1 };
        true
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    #[inline]
    pub fn keeps_alive(&self) -> bool {
        self.referenced > 0
    }

    pub fn take_all(&mut self) -> Vec<HookFn> {
        self.referenced = 0;
        std::mem::take(&mut self.entries).into_values().map(|entry| entry.callback).collect()
    }
}
