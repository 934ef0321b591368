//! The work that a loop holds, as its events describe it.
//!
//! A piece of work has one entry from its `Created` event to its `Released` event. A tool passes on
//! only the events of the kinds that it needs, and events about work with no entry are ignored.

use super::origin::{Origin, Place};
use super::terms::is_standing;
use crate::observe::{Event, Kind, Work};
use foldhash::HashMap;
use slab::Slab;
use std::time::Duration;

/// The register never shrinks below this capacity, so that everyday work does not reallocate.
const MIN_CAPACITY: usize = 4096;

#[derive(Default)]
pub(super) struct Register {
    entries: Slab<Entry>,
    slots: HashMap<Work, usize>,
    /// How many entries there have ever been.
    created: u64,
}

#[derive(Clone)]
pub(super) struct Entry {
    pub work: Work,
    pub origin: Origin,
    /// Its position in the order of creation, from 1.
    pub number: u64,
    pub born: Duration,
    /// When its latest callback began or, for a pool job, when the loop learnt that it had begun.
    pub last_ran: Option<Duration>,
    /// A timer's deadline.
    pub due: Option<Duration>,
    /// Whether it is a pool job that no worker has taken up.
    pub is_queued: bool,
    /// For an activity, the task in which it last ran.
    #[cfg(feature = "http")]
    pub task: Option<Work>,
    /// Whether it is a request whose answer has begun.
    pub is_answered: bool,
    is_referenced: bool,
    /// False once its callback has begun, unless more callbacks are to come.
    is_waiting: bool,
}

impl Register {
    /// Applies an event, and returns the entry that it has made or changed. `now` is called only if
    /// the time is needed.
    #[inline(always)]
    pub fn apply(&mut self, event: Event, now: impl FnOnce() -> Duration) -> Option<&Entry> {
        match event {
            Event::Created { work, name, location, label } => {
                let origin =
                    Origin { kind: work.kind(), name, place: Place::Rust(location), label };
                Some(self.insert(work, origin, now()))
            }
            Event::CallbackBegan(work) => self.update(work, |entry| entry.begin_callback(now())),
            Event::Answered { work, .. } => self.update(work, |entry| entry.is_answered = true),
            Event::JobBegan { work, .. } => self.update(work, |entry| {
                (entry.last_ran, entry.is_queued) = (Some(now()), false);
            }),
            Event::Armed { work, due } => self.update(work, |entry| {
                (entry.due, entry.is_waiting) = (Some(due), true);
            }),
            Event::Referenced { work, referenced } => {
                self.update(work, |entry| entry.is_referenced = referenced)
            }
            Event::Released(work) => {
                self.remove(work);
                None
            }
            _ => None,
        }
    }

    pub fn get(&self, work: Work) -> Option<&Entry> {
        self.slots.get(&work).map(|&slot| &self.entries[slot])
    }

    pub fn get_mut(&mut self, work: Work) -> Option<&mut Entry> {
        self.slots.get(&work).map(|&slot| &mut self.entries[slot])
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().map(|(_, entry)| entry)
    }

    fn insert(&mut self, work: Work, origin: Origin, born: Duration) -> &Entry {
        self.created += 1;
        let vacant = self.entries.vacant_entry();
        self.slots.insert(work, vacant.key());
        vacant.insert(Entry {
            work,
            origin,
            number: self.created,
            born,
            last_ran: None,
            due: None,
            is_queued: work.kind() == Kind::Job,
            #[cfg(feature = "http")]
            task: None,
            is_answered: false,
            is_referenced: can_keep_alive(work) && work.kind() != Kind::Task,
            is_waiting: true,
        })
    }

    fn update(&mut self, work: Work, change: impl FnOnce(&mut Entry)) -> Option<&Entry> {
        let entry = self.get_mut(work)?;
        change(entry);
        Some(entry)
    }

    fn remove(&mut self, work: Work) {
        let Some(slot) = self.slots.remove(&work) else { return };
        self.entries.remove(slot);
        // Give the memory back after a burst. Waiting until little is in use amortises the cost.
        if self.entries.capacity() > MIN_CAPACITY.max(8 * self.entries.len()) {
            self.entries.compact(|entry, _, slot| self.slots.insert(entry.work, slot).is_some());
            self.slots.shrink_to_fit();
        }
    }
}

/// What lets the monitor read a large register a part at a time.
#[cfg(feature = "http")]
impl Register {
    /// The number of the newest entry that there has been.
    pub fn newest_number(&self) -> u64 {
        self.created
    }

    /// How many slots there are. An entry stays in its slot, unless this shrinks.
    pub fn capacity(&self) -> usize {
        self.entries.capacity()
    }

    pub fn in_slots(&self, slots: std::ops::Range<usize>) -> impl Iterator<Item = &Entry> {
        slots.filter_map(|slot| self.entries.get(slot))
    }
}

impl Entry {
    pub fn begin_callback(&mut self, now: Duration) {
        self.last_ran = Some(now);
        self.is_waiting = is_standing(self.work) || self.work.kind() == Kind::Task;
    }

    #[cfg(feature = "http")]
    pub fn idle_since(&self) -> Duration {
        self.last_ran.unwrap_or(self.born)
    }

    pub fn keeps_alive(&self) -> bool {
        self.is_referenced && self.is_waiting
    }
}

pub(super) fn can_keep_alive(work: Work) -> bool {
    !matches!(work.kind(), Kind::Script | Kind::Tick | Kind::Microtask | Kind::Activity)
}
