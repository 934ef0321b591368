//! The check phase's queue. An immediate's id is its position in the queue, counted from the loop's
//! start, so handles need no table.

use crate::containers::{Callback, Visit};
use std::collections::{BTreeSet, VecDeque};

#[derive(Default)]
pub(crate) struct ImmediateQueue {
    /// A cleared immediate leaves a `None`, which keeps the others in their positions.
    queue: VecDeque<Option<Callback>>,
    /// The id of the queue's front.
    front: u64,
    /// How many keep the loop alive.
    referenced: usize,
    /// The ids of those that do not. They are rare, so a set is cheaper than a flag on each.
    unreferenced: BTreeSet<u64>,
}

impl ImmediateQueue {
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
    #[inline]
    pub fn pop_before(&mut self, end: u64) -> Option<(u64, Callback)> {
        while self.front < end {
            let (id, slot) = (self.front, self.queue.pop_front()?);
            self.front += 1;
            if let Some(callback) = slot {
                self.uncount(id);
                return Some((id, callback));
            }
        }
        None
    }

    pub fn remove(&mut self, id: u64) -> Option<Callback> {
        let callback = self.slot(id)?.take()?;
        self.uncount(id);
        Some(callback)
    }

    /// The callback of an immediate that is still waiting.
    #[inline]
    pub fn get_mut(&mut self, id: u64) -> Option<&mut Callback> {
        self.slot(id)?.as_mut()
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

    #[inline]
    pub fn visit_containers(&mut self, visit: &mut impl Visit) {
        visit(&mut self.queue);
    }

    pub fn take_all(&mut self) -> Vec<Callback> {
        let emptied = ImmediateQueue { front: self.next_id(), ..ImmediateQueue::default() };
        std::mem::replace(self, emptied).queue.into_iter().flatten().collect()
    }

    #[inline]
    fn slot(&mut self, id: u64) -> Option<&mut Option<Callback>> {
        self.queue.get_mut(id.checked_sub(self.front)? as usize)
    }

    #[inline]
    fn uncount(&mut self, id: u64) {
        if self.unreferenced.is_empty() || !self.unreferenced.remove(&id) {
            self.referenced -= 1;
        }
    }
}
