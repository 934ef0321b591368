//! A map from work to what a tool knows of it.

use crate::observe::Work;
use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

/// The loop makes the keys, so the default hasher's defence would be time spent for nothing.
pub(super) type WorkMap<T> = HashMap<Work, T, BuildHasherDefault<Fibonacci>>;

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
