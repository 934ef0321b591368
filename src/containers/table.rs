//! A slab whose keys go stale, so that an old handle or event never reaches a later entry that
//! has been given the same slot.

use super::elastic_slab::ElasticSlab;
use super::trim::Trim;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Key {
    pub slot: u32,
    /// Tells apart the entries that have had this slot.
    pub generation: u32,
}

impl Key {
    pub fn to_bits(self) -> u64 {
        u64::from(self.generation) << 32 | u64::from(self.slot)
    }

    /// A descriptor's name in the poll set.
    pub fn token(self) -> mio::Token {
        mio::Token(self.to_bits() as usize)
    }

    pub fn from_bits(bits: u64) -> Self {
        Key { slot: bits as u32, generation: (bits >> 32) as u32 }
    }
}

pub(crate) struct Table<T> {
    /// Each value, after its generation.
    slots: ElasticSlab<(u32, T)>,
    last_generation: u32,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Table { slots: ElasticSlab::default(), last_generation: 0 }
    }
}

impl<T> Table<T> {
    #[inline]
    pub fn insert(&mut self, value: T) -> Key {
        self.last_generation = self.last_generation.wrapping_add(1);
        let generation = self.last_generation;
        Key { slot: self.slots.insert((generation, value)), generation }
    }

    pub fn get_mut(&mut self, key: Key) -> Option<&mut T> {
        let (generation, value) = self.slots.get_mut(key.slot)?;
        (*generation == key.generation).then_some(value)
    }

    /// The entry that has `slot` now, whatever its generation.
    pub fn at_slot(&mut self, slot: u32) -> Option<(Key, &mut T)> {
        let (generation, value) = self.slots.get_mut(slot)?;
        Some((Key { slot, generation: *generation }, value))
    }

    #[inline]
    pub fn remove(&mut self, key: Key) -> Option<T> {
        self.get_mut(key)?;
        Some(self.remove_slot(key.slot))
    }

    /// Removes a value that the caller has just found.
    pub fn remove_slot(&mut self, slot: u32) -> T {
        self.slots.remove(slot).1
    }

    pub fn len(&self) -> usize {
        self.slots.len()
    }

    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.slots.iter_mut().map(|(_, (_, value))| value)
    }

    pub fn take_all(&mut self) -> Vec<T> {
        std::mem::take(&mut self.slots).into_values().map(|(_, value)| value).collect()
    }
}

impl<T> Trim for Table<T> {
    fn is_oversized(&self) -> bool {
        self.slots.is_oversized()
    }

    fn shrink(&mut self) {
        self.slots.shrink();
    }
}
