//! The check phase's queue. An immediate's id is its place in line, so handles need no table.

use super::callback::Callback;
use std::collections::{BTreeSet, VecDeque};

#[derive(Default)]
pub(crate) struct Immediates {
    /// A cleared immediate leaves a `None`, which keeps the others in their places.
    queue: VecDeque<Option<Callback>>,
    /// The id of the queue's front.
    front: u64,
    /// How many keep the loop alive.
    referenced: usize,
    /// Rare, so they are kept apart and cost the others no flag.
    unreferenced: BTreeSet<u64>,
}

impl Immediates {
    #[inline(always)]
    pub fn push(&mut self, callback: Callback) -> u64 {
        let id = self.next_id();
        self.referenced += 1;
        self.queue.push_back(Some(callback));
        id
    }

    #[inline]
    pub fn next_id(&self) -> u64 {
        self.front + self.queue.len() as u64
    }

    /// Takes the oldest immediate whose id is below `end`.
    #[inline(always)]
    pub fn pop_before(&mut self, end: u64) -> Option<(u64, Callback)> {
        while self.front < end {
            let (id, place) = (self.front, self.queue.pop_front()?);
            self.front += 1;
            if let Some(callback) = place {
                self.forget(id);
                return Some((id, callback));
            }
        }
        None
    }

    pub fn remove(&mut self, id: u64) -> Option<Callback> {
        let callback = self.place(id)?.take()?;
        self.forget(id);
        Some(callback)
    }

    /// The callback of an immediate that is still waiting.
    #[inline]
    pub fn get_mut(&mut self, id: u64) -> Option<&mut Callback> {
        self.place(id)?.as_mut()
    }

    pub fn has_ref(&mut self, id: u64) -> bool {
        self.get_mut(id).is_some() && !self.unreferenced.contains(&id)
    }

    /// Returns whether that changed anything.
    pub fn set_ref(&mut self, id: u64, referenced: bool) -> bool {
        if self.get_mut(id).is_none() || self.has_ref(id) == referenced {
            return false;
        }
        if referenced {
            self.unreferenced.remove(&id);
            self.referenced += 1;
        } else {
            self.unreferenced.insert(id);
            self.referenced -= 1;
        }
        true
    }

    #[inline]
    pub fn keeps_alive(&self) -> bool {
        self.referenced > 0
    }

    pub fn take_all(&mut self) -> Vec<Callback> {
        let emptied = Immediates { front: self.next_id(), ..Immediates::default() };
        std::mem::replace(self, emptied).queue.into_iter().flatten().collect()
    }

    #[inline]
    fn place(&mut self, id: u64) -> Option<&mut Option<Callback>> {
        self.queue.get_mut(id.checked_sub(self.front)? as usize)
    }

    #[inline(always)]
    fn forget(&mut self, id: u64) {
        if self.unreferenced.is_empty() || !self.unreferenced.remove(&id) {
            self.referenced -= 1;
        }
    }
}
