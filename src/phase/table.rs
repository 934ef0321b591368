//! A slab whose keys go stale, so that an old handle or event never reaches a slot's next tenant.

use slab::Slab;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Key {
    pub slot: u32,
    pub generation: u32,
}

impl Key {
    /// The key of a new tenant of `slot`. `generations` counts the table's tenants so far.
    #[inline]
    pub fn issue(slot: usize, generations: &mut u32) -> Self {
        *generations = generations.wrapping_add(1);
        let slot = u32::try_from(slot).expect("a loop holds under 2^32 handles of one kind");
        Key { slot, generation: *generations }
    }

    pub fn to_bits(self) -> u64 {
        u64::from(self.generation) << 32 | u64::from(self.slot)
    }

    pub fn from_bits(bits: u64) -> Self {
        Key { slot: bits as u32, generation: (bits >> 32) as u32 }
    }
}

pub(crate) struct Table<T> {
    slots: Slab<(u32, T)>,
    generations: u32,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Table { slots: Slab::new(), generations: 0 }
    }
}

impl<T> Table<T> {
    #[inline]
    pub fn insert(&mut self, value: T) -> Key {
        let key = Key::issue(self.slots.vacant_key(), &mut self.generations);
        self.slots.insert((key.generation, value));
        key
    }

    #[inline]
    pub fn get_mut(&mut self, key: Key) -> Option<&mut T> {
        let (generation, value) = self.slots.get_mut(key.slot as usize)?;
        (*generation == key.generation).then_some(value)
    }

    #[inline]
    pub fn remove(&mut self, key: Key) -> Option<T> {
        self.get_mut(key)?;
        Some(self.slots.remove(key.slot as usize).1)
    }

    /// The key of whoever lives in `slot` now.
    #[inline]
    pub fn key_at(&self, slot: u32) -> Option<Key> {
        self.slots.get(slot as usize).map(|&(generation, _)| Key { slot, generation })
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.slots.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    pub fn take_all(&mut self) -> Vec<T> {
        std::mem::take(&mut self.slots).into_iter().map(|(_, (_, value))| value).collect()
    }
}
