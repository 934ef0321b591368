//! A slab that can shrink while some entries remain.
//!
//! An entry's index never changes, so in a plain slab one survivor of a burst can pin all the memory
//! before it. When this one is nearly empty, it moves the survivors to a map and frees the slab. A
//! survivor moves back when the slab is about to give its index to a newcomer.

use super::trim::{KEPT_CAPACITY, Trim};
use slab::Slab;
use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};

/// An index that no entry has: the end of a linked list.
pub(crate) const NIL: u32 = u32::MAX;

/// The slab is freed when its capacity is this many times its length. The map is slower, so it
/// should get few.
const SPARSE: usize = 16;

pub(crate) struct ElasticSlab<T> {
    slab: Slab<T>,
    survivors: BTreeMap<u32, T>,
}

impl<T> Default for ElasticSlab<T> {
    fn default() -> Self {
        ElasticSlab { slab: Slab::new(), survivors: BTreeMap::new() }
    }
}

impl<T> ElasticSlab<T> {
    #[inline]
    pub fn insert(&mut self, value: T) -> u32 {
        if !self.survivors.is_empty() {
            self.move_survivors_back();
        }
        let index = self.slab.insert(value);
        assert!(index < NIL as usize, "a loop holds under 2^32 handles of one kind");
        index as u32
    }

    /// # Panics
    /// If there is no such entry.
    #[inline]
    pub fn remove(&mut self, index: u32) -> T {
        if self.survivors.is_empty() {
            self.slab.remove(index as usize)
        } else {
            self.remove_from_either(index)
        }
    }

    #[inline]
    pub fn get(&self, index: u32) -> Option<&T> {
        self.slab.get(index as usize).or_else(|| survivor(&self.survivors, index))
    }

    #[inline]
    pub fn get_mut(&mut self, index: u32) -> Option<&mut T> {
        self.slab.get_mut(index as usize).or_else(|| survivor_mut(&mut self.survivors, index))
    }

    pub fn len(&self) -> usize {
        self.slab.len() + self.survivors.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (u32, &mut T)> {
        let in_slab = self.slab.iter_mut().map(|(index, value)| (index as u32, value));
        in_slab.chain(self.survivors.iter_mut().map(|(&index, value)| (index, value)))
    }

    pub fn into_values(self) -> impl Iterator<Item = T> {
        self.slab.into_iter().map(|(_, value)| value).chain(self.survivors.into_values())
    }

    #[cold]
    fn move_survivors_back(&mut self) {
        while let Some(value) = self.survivors.remove(&(self.slab.vacant_key() as u32)) {
            self.slab.insert(value);
        }
    }

    #[cold]
    fn remove_from_either(&mut self, index: u32) -> T {
        self.survivors.remove(&index).unwrap_or_else(|| self.slab.remove(index as usize))
    }
}

// These two are out of line, which keeps the search of the map out of every use of the slab.

#[cold]
fn survivor<T>(survivors: &BTreeMap<u32, T>, index: u32) -> Option<&T> {
    survivors.get(&index)
}

#[cold]
fn survivor_mut<T>(survivors: &mut BTreeMap<u32, T>, index: u32) -> Option<&mut T> {
    survivors.get_mut(&index)
}

impl<T> Trim for ElasticSlab<T> {
    fn is_oversized(&self) -> bool {
        let capacity = self.slab.capacity();
        capacity > 4 * KEPT_CAPACITY && self.slab.len() < capacity / SPARSE
    }

    fn shrink(&mut self) {
        let entries = std::mem::take(&mut self.slab).into_iter();
        self.survivors.extend(entries.map(|(index, value)| (index as u32, value)));
    }
}

impl<T> Index<u32> for ElasticSlab<T> {
    type Output = T;

    #[inline]
    fn index(&self, index: u32) -> &T {
        self.get(index).expect("the entry exists")
    }
}

impl<T> IndexMut<u32> for ElasticSlab<T> {
    #[inline]
    fn index_mut(&mut self, index: u32) -> &mut T {
        self.get_mut(index).expect("the entry exists")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scattered_survivors_pin_nothing_and_keep_their_indexes_through_the_next_burst() {
        let mut slab = ElasticSlab::default();
        (0..100_000).for_each(|value| assert_eq!(slab.insert(value), value));
        let (survivors, others): (Vec<u32>, _) = (0..100_000).partition(|index| index % 100 == 0);
        others.iter().for_each(|&index| assert_eq!(slab.remove(index), index));
        slab.trim();
        assert_eq!((slab.slab.capacity(), slab.len()), (0, 1000));
        assert!(survivors.iter().all(|&index| slab[index] == index));

        assert_eq!(slab.remove(99_900), 99_900);
        others.iter().take(50_000).for_each(|&index| assert_eq!(slab.insert(index), index));
        assert!(slab.iter_mut().all(|(index, value)| index == *value));
        assert_eq!((slab.len(), slab.get(NIL)), (50_999, None));
    }
}
