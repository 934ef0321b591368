//! Giving back the capacity that a burst of work left behind.

use std::collections::{BinaryHeap, HashMap, VecDeque};
use std::hash::{BuildHasher, Hash};

/// Capacity for this many entries is always kept, so that everyday work does not allocate it anew.
pub(super) const KEPT_CAPACITY: usize = 4096;

pub(crate) trait Trim {
    /// Whether it has far more capacity than it needs. That takes only a comparison or two.
    fn is_oversized(&self) -> bool;

    /// Frees the spare capacity of a container that is oversized.
    fn shrink(&mut self);

    fn trim(&mut self) {
        if self.is_oversized() {
            self.shrink();
        }
    }
}

/// Goes over a loop's containers, either to look for an oversized one or to shrink them.
pub(crate) struct Trimmer {
    shrinks: bool,
    has_found: bool,
}

impl Trimmer {
    /// Whether `visit_all` shows it an oversized container. If `shrinks`, each such one is shrunk.
    pub fn run(shrinks: bool, visit_all: impl FnOnce(&mut Trimmer)) -> bool {
        let mut trimmer = Trimmer { shrinks, has_found: false };
        visit_all(&mut trimmer);
        trimmer.has_found
    }

    #[inline]
    pub fn visit(&mut self, container: &mut impl Trim) {
        if container.is_oversized() {
            self.found(container);
        }
    }

    #[cold]
    #[inline(never)]
    fn found(&mut self, container: &mut impl Trim) {
        self.has_found = true;
        if self.shrinks {
            container.shrink();
        }
    }
}

pub(super) fn is_oversized(len: usize, capacity: usize) -> bool {
    capacity > 2 * KEPT_CAPACITY && len < capacity / 4
}

/// It leaves space to double, so that a container whose size swings does not shrink and grow by turns.
pub(super) fn capacity_for(len: usize) -> usize {
    KEPT_CAPACITY.max(2 * len)
}

macro_rules! trim_by_shrinking {
    ($([$($parameters:tt)+] $container:ty),+) => {$(
        impl<$($parameters)+> Trim for $container {
            fn is_oversized(&self) -> bool {
                is_oversized(self.len(), self.capacity())
            }

            fn shrink(&mut self) {
                self.shrink_to(capacity_for(self.len()));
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
