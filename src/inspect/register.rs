//! The work that a loop holds, as its events tell it.
//!
//! There is one entry from `Created` to `Released`, so the register is never larger than the loop.

use super::origin::Origin;
use super::terms::is_standing;
use super::work_map::{Forget, WorkMap};
use crate::observe::{Event, Kind, Work};
use std::time::Duration;

#[derive(Default)]
pub(super) struct Register {
    entries: WorkMap<Entry>,
    made: u64,
}

#[derive(Clone)]
pub(super) struct Entry {
    #[cfg(feature = "http")]
    pub work: Work,
    pub origin: Origin,
    /// For a trace that begins later, and has to be told of this work. Only the loop can make one.
    #[cfg(feature = "http")]
    pub created: Event,
    /// Its place in the order of creation.
    pub number: u64,
    pub born: Duration,
    /// When its latest callback began or, for a pool job, when the loop heard that it had.
    pub last_ran: Option<Duration>,
    is_referenced: bool,
    /// False once its callback has begun, unless more callbacks are to come.
    is_waiting: bool,
}

impl Register {
    /// Takes note of an event, and returns the entry that it is about. `now` is called only if needed.
    #[inline]
    pub fn hear(&mut self, event: Event, now: impl FnOnce() -> Duration) -> Option<&Entry> {
        match event {
            Event::Created { work, name, location } => {
                self.made += 1;
                let entry = Entry {
                    #[cfg(feature = "http")]
                    work,
                    origin: Origin::new(work, name, location),
                    #[cfg(feature = "http")]
                    created: event,
                    number: self.made,
                    born: now(),
                    last_ran: None,
                    is_referenced: can_keep_alive(work) && work.kind() != Kind::Task,
                    is_waiting: true,
                };
                Some(self.entries.entry(work).insert_entry(entry).into_mut())
            }
            Event::CallbackBegan(work) => self.update(work, |entry| {
                entry.last_ran = Some(now());
                entry.is_waiting = is_standing(work) || work.kind() == Kind::Task;
            }),
            Event::JobBegan { work, .. } => self.update(work, |entry| entry.last_ran = Some(now())),
            Event::Armed { work, .. } => self.update(work, |entry| entry.is_waiting = true),
            Event::Referenced { work, referenced } => {
                self.update(work, |entry| entry.is_referenced = referenced)
            }
            Event::Released(work) => {
                self.entries.forget(work);
                None
            }
            _ => None,
        }
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.values()
    }

    #[cfg(feature = "http")]
    pub fn get(&self, work: Work) -> Option<&Entry> {
        self.entries.get(&work)
    }

    #[inline]
    fn update(&mut self, work: Work, change: impl FnOnce(&mut Entry)) -> Option<&Entry> {
        let entry = self.entries.get_mut(&work)?;
        change(entry);
        Some(entry)
    }
}

impl Entry {
    pub fn keeps_alive(&self) -> bool {
        self.is_referenced && self.is_waiting
    }
}

#[inline]
pub(super) fn can_keep_alive(work: Work) -> bool {
    !matches!(work.kind(), Kind::Script | Kind::Tick | Kind::Microtask | Kind::Activity)
}
