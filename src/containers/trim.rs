//! Giving back the room that a burst of work left behind.

use std::collections::{BinaryHeap, HashMap, VecDeque};
use std::hash::{BuildHasher, Hash};

/// Room for this many entries is always kept, so that everyday work does not allocate it anew.
pub(super) const KEPT_CAPACITY: usize = 4096;

pub(crate) trait Trim {
    /// Frees spare capacity, if there is a lot of it. Otherwise it costs only a comparison.
    fn trim(&mut self);
}

/// The capacity to shrink to, if under a quarter is in use. It leaves room to double, so that a
/// container whose size swings does not shrink and grow by turns.
#[inline]
pub(super) fn trimmed_capacity(len: usize, capacity: usize) -> Option<usize> {
    (capacity > 2 * KEPT_CAPACITY && len < capacity / 4).then(|| KEPT_CAPACITY.max(2 * len))
}

macro_rules! trim_by_shrinking {
    ($([$($parameters:tt)+] $container:ty),+) => {$(
        impl<$($parameters)+> Trim for $container {
            #[inline]
            fn trim(&mut self) {
                if let Some(capacity) = trimmed_capacity(self.len(), self.capacity()) {
                    self.shrink_to(capacity);
                }
            }
        }
    )+};
}

trim_by_shrinking!(
    [T] Vec<T>,
    [T] VecDeque<T>,
    [T] BinaryHeap<T>,
    [K: Eq + Hash, V, S: BuildHasher] HashMap<K, V, S>
);
