//! A priority queue, least first, that stays fast with a million items.
//!
//! One binary heap of that size misses the cache at every level. So only the nearest items are in
//! a heap. The rest wait unsorted in bands that double in width, and a band is sorted out only when
//! the heap has run empty.
//!
//! Items cannot be removed from the middle. Instead the owner says which are still *live*, and the
//! stale ones are dropped when they come to the front.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

pub(crate) trait Banded: Copy + Ord {
    /// The item's priority, rounded down. A greater item must not have a smaller period.
    fn period(&self) -> u64;
}

pub(crate) struct RadixHeap<T> {
    /// The items of `period` and earlier.
    near: BinaryHeap<Reverse<T>>,
    period: u64,
    /// The later items, by the highest bit in which their period differs from `period`.
    bands: Vec<Vec<T>>,
    len: usize,
}

impl<T: Banded> Default for RadixHeap<T> {
    fn default() -> Self {
        RadixHeap { near: BinaryHeap::new(), period: 0, bands: Vec::new(), len: 0 }
    }
}

impl<T: Banded> RadixHeap<T> {
    /// How many items there are, stale ones included.
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn push(&mut self, item: T) {
        self.len += 1;
        self.sort_in(item);
    }

    /// The least item that is live. The stale ones before it are dropped.
    pub fn first(&mut self, is_live: impl Fn(&T) -> bool) -> Option<T> {
        while self.len > 0 {
            match self.near.peek() {
                Some(Reverse(item)) if is_live(item) => return Some(*item),
                Some(_) => self.len -= usize::from(self.near.pop().is_some()),
                None => self.split_first_band()?,
            }
        }
        None
    }

    pub fn retain(&mut self, is_live: impl Fn(&T) -> bool) {
        self.near.retain(|Reverse(item)| is_live(item));
        self.bands.iter_mut().for_each(|band| band.retain(&is_live));
        self.len = self.near.len() + self.bands.iter().map(Vec::len).sum::<usize>();
    }

    pub fn shrink_to_fit(&mut self) {
        self.near.shrink_to_fit();
        self.bands.iter_mut().for_each(Vec::shrink_to_fit);
    }

    pub fn clear(&mut self) {
        self.near.clear();
        self.bands.iter_mut().for_each(Vec::clear);
        (self.period, self.len) = (0, 0);
    }

    fn sort_in(&mut self, item: T) {
        if item.period() <= self.period {
            return self.near.push(Reverse(item));
        }
        let band = (item.period() ^ self.period).ilog2() as usize;
        if band >= self.bands.len() {
            self.bands.resize_with(band + 1, Vec::new);
        }
        self.bands[band].push(item);
    }

    /// Moves on to the earliest period that has an item. Those of later bands stay where they are.
    fn split_first_band(&mut self) -> Option<()> {
        let band = std::mem::take(self.bands.iter_mut().find(|band| !band.is_empty())?);
        self.period = band.iter().map(T::period).min()?;
        band.into_iter().for_each(|item| self.sort_in(item));
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    impl Banded for (u64, u64) {
        fn period(&self) -> u64 {
            self.0 >> 28
        }
    }

    #[test]
    fn items_of_every_distance_leave_in_order() {
        let (mut heap, mut live) = (RadixHeap::default(), BTreeSet::new());
        for rank in 0..3000_u64 {
            let scattered = rank.wrapping_mul(0x9e37_79b9_7f4a_7c15);
            let item = (scattered >> (rank % 41), rank);
            heap.push(item);
            live.insert(item);
            match scattered >> 58 {
                0 => heap.retain(|item| live.contains(item)),
                1..8 => drop(live.pop_last()),
                8..32 => assert_eq!(heap.first(|item| live.contains(item)), live.pop_first()),
                _ => {}
            }
        }
        while let Some(first) = heap.first(|item| live.contains(item)) {
            assert_eq!(live.pop_first(), Some(first));
        }
        assert_eq!((heap.len(), live.len()), (0, 0));
    }
}
