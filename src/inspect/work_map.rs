//! A map from work to what a tool knows of it.

use crate::observe::Work;
use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

/// A map keeps room for this many entries, so that everyday work does not allocate it anew.
const KEPT_CAPACITY: usize = 1024;

/// The loop makes the keys, so no client can pick some that collide, and a cheap hash will do.
pub(super) type WorkMap<T> = HashMap<Work, T, BuildHasherDefault<Fibonacci>>;

pub(super) trait Forget {
    /// Removes an entry. After a burst of work, it also gives the spare room back.
    fn forget(&mut self, work: Work);
}

impl<T> Forget for WorkMap<T> {
    #[inline]
    fn forget(&mut self, work: Work) {
        self.remove(&work);
        if self.capacity() > 4 * KEPT_CAPACITY && self.len() < self.capacity() / 8 {
            self.shrink_to(KEPT_CAPACITY.max(2 * self.len()));
        }
    }
}

/// Multiplies by 2⁶⁴ over the golden ratio, which spreads consecutive numbers evenly.
#[derive(Default)]
pub(super) struct Fibonacci(u64);

impl Hasher for Fibonacci {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u64(byte.into()));
    }

    fn write_usize(&mut self, word: usize) {
        self.write_u64(word as u64);
    }

    fn write_u64(&mut self, word: u64) {
        self.0 = (self.0 ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }

    /// The table picks a bucket by the low bits, and the product's best bits are its high ones.
    fn finish(&self) -> u64 {
        self.0.rotate_left(26)
    }
}
