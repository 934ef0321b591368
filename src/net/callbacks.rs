//! The listeners of a Node-style handle. Those of all its events share one list, which keeps the
//! handle small.

use crate::scheduler::{Flow, Scheduler};
use std::cell::Cell;

/// Up to this length the list has no spare capacity, since most handles have only a few listeners.
const EXACT_LEN: usize = 8;

pub(super) struct Callbacks<L>(Cell<Vec<L>>);

impl<L> Default for Callbacks<L> {
    fn default() -> Self {
        Callbacks(Cell::default())
    }
}

impl<L> Callbacks<L> {
    pub fn add(&self, listener: L) {
        self.with_list(|listeners| {
            listeners.reserve_exact(usize::from(listeners.len() < EXACT_LEN));
            listeners.push(listener);
        });
    }

    /// Offers each listener that is here now to `call`, then drains if the profile does so.
    #[inline]
    pub fn emit(&self, scheduler: &Scheduler, mut call: impl FnMut(&mut L)) -> Flow {
        self.with_list(|listeners| {
            listeners.iter_mut().try_for_each(|listener| scheduler.guard(|| call(listener)))
        })?;
        scheduler.drain_between_callbacks()
    }

    /// Takes the list out while `use_it` runs, so that a listener can add another. Only the loop
    /// emits, so one emit never runs inside another.
    pub fn with_list<R>(&self, use_it: impl FnOnce(&mut Vec<L>) -> R) -> R {
        let mut listeners = self.0.take();
        let result = use_it(&mut listeners);
        let added = self.0.replace(listeners);
        added.into_iter().for_each(|listener| self.add(listener));
        result
    }

    pub fn clear(&self) {
        self.0.take();
    }
}
