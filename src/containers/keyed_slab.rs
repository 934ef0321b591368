//! A slab whose entries can also be found by a number: a hash table, chained through the entries.
//!
//! A bucket is only four bytes, so the table stays in the cache at sizes where a `HashMap` from
//! numbers to indexes does not.

use super::elastic_slab::{ElasticSlab, NIL};
use super::trim::{Trim, capacity_for};
use std::ops::{Index, IndexMut};

const MIN_BUCKETS: usize = 64;

struct Entry<T> {
    value: T,
    key: u64,
    next_in_bucket: u32,
}

pub(crate) struct KeyedSlab<T> {
    entries: ElasticSlab<Entry<T>>,
    /// The first entry of each bucket. The length is a power of two.
    buckets: Vec<u32>,
}

impl<T> Default for KeyedSlab<T> {
    fn default() -> Self {
        KeyedSlab { entries: ElasticSlab::default(), buckets: vec![NIL; MIN_BUCKETS] }
    }
}

/// Neighbouring keys get neighbouring buckets, which spares the cache. The key's high bits are
/// mixed in, so that round numbers do not all share one bucket.
#[inline]
fn bucket_of(key: u64, buckets: usize) -> usize {
    let high = (key >> buckets.ilog2()).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
    key.wrapping_add(high) as usize & (buckets - 1)
}

impl<T> KeyedSlab<T> {
    /// The index of the entry with this key.
    #[inline(always)]
    pub fn find(&self, key: u64) -> Option<u32> {
        let mut index = self.buckets[bucket_of(key, self.buckets.len())];
        while index != NIL {
            let entry = &self.entries[index];
            if entry.key == key {
                return Some(index);
            }
            index = entry.next_in_bucket;
        }
        None
    }

    /// Adds an entry under a key that no other has, and returns its index.
    #[inline]
    pub fn insert(&mut self, key: u64, value: T) -> u32 {
        if self.entries.len() * 2 >= self.buckets.len() {
            self.rehash(self.buckets.len() * 4);
        }
        let bucket = bucket_of(key, self.buckets.len());
        let index = self.entries.insert(Entry { value, key, next_in_bucket: self.buckets[bucket] });
        self.buckets[bucket] = index;
        index
    }

    #[inline]
    pub fn remove(&mut self, index: u32) {
        let Entry { key, next_in_bucket, .. } = self.entries.remove(index);
        let bucket = bucket_of(key, self.buckets.len());
        let mut link = &mut self.buckets[bucket];
        while *link != index {
            let before = *link;
            link = &mut self.entries[before].next_in_bucket;
        }
        *link = next_in_bucket;
    }

    pub fn get(&self, index: u32) -> Option<&T> {
        self.entries.get(index).map(|entry| &entry.value)
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    #[cold]
    fn rehash(&mut self, buckets: usize) {
        self.buckets = vec![NIL; buckets];
        for (index, entry) in self.entries.iter_mut() {
            let first = &mut self.buckets[bucket_of(entry.key, buckets)];
            entry.next_in_bucket = std::mem::replace(first, index);
        }
    }
}

impl<T> Trim for KeyedSlab<T> {
    fn is_oversized(&self) -> bool {
        self.entries.is_oversized()
    }

    fn shrink(&mut self) {
        self.entries.shrink();
        self.rehash(capacity_for(self.entries.len()).next_power_of_two());
    }
}

impl<T> Index<u32> for KeyedSlab<T> {
    type Output = T;

    #[inline]
    fn index(&self, index: u32) -> &T {
        &self.entries[index].value
    }
}

impl<T> IndexMut<u32> for KeyedSlab<T> {
    #[inline]
    fn index_mut(&mut self, index: u32) -> &mut T {
        &mut self.entries[index].value
    }
}
