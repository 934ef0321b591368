//! A slab in pages, so that its memory can be freed while some entries remain.
//!
//! An entry's index never changes, so in a single slab one survivor at the far end would pin all
//! the room before it. Here it pins only its own page. New entries go to the first page that has
//! room, which lets the later pages run empty.

use super::trim::{KEPT_CAPACITY, Trim};
use slab::Slab;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::{Index, IndexMut};

/// An index that no entry has: the end of a linked list.
pub(crate) const NIL: u32 = u32::MAX;

const PAGE_LEN: usize = 1024;
const KEPT_PAGES: usize = KEPT_CAPACITY / PAGE_LEN;

pub(crate) struct PagedSlab<T> {
    pages: Vec<Slab<T>>,
    /// The numbers of the pages that are not full, lowest first.
    with_room: BinaryHeap<Reverse<usize>>,
    len: usize,
    /// Whether a page has run empty since the last trim, which spares the others a search.
    has_page_to_free: bool,
}

impl<T> Default for PagedSlab<T> {
    fn default() -> Self {
        PagedSlab {
            pages: Vec::new(),
            with_room: BinaryHeap::new(),
            len: 0,
            has_page_to_free: false,
        }
    }
}

/// The page of an index, and the position in that page.
#[inline]
fn locate(index: u32) -> (usize, usize) {
    (index as usize / PAGE_LEN, index as usize % PAGE_LEN)
}

impl<T> PagedSlab<T> {
    #[inline]
    pub fn insert(&mut self, value: T) -> u32 {
        let number = match self.with_room.peek() {
            Some(&Reverse(number)) => number,
            None => self.add_page(),
        };
        let page = &mut self.pages[number];
        let position = page.insert(value);
        if page.len() == PAGE_LEN {
            self.with_room.pop();
        }
        self.len += 1;
        (number * PAGE_LEN + position) as u32
    }

    /// # Panics
    /// If there is no such entry.
    #[inline]
    pub fn remove(&mut self, index: u32) -> T {
        let (number, position) = locate(index);
        let page = &mut self.pages[number];
        match page.len() {
            PAGE_LEN => self.with_room.push(Reverse(number)),
            1 => self.has_page_to_free |= number >= KEPT_PAGES,
            _ => {}
        }
        self.len -= 1;
        page.remove(position)
    }

    #[inline]
    pub fn get(&self, index: u32) -> Option<&T> {
        let (number, position) = locate(index);
        self.pages.get(number)?.get(position)
    }

    #[inline]
    pub fn get_mut(&mut self, index: u32) -> Option<&mut T> {
        let (number, position) = locate(index);
        self.pages.get_mut(number)?.get_mut(position)
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (u32, &mut T)> {
        self.pages.iter_mut().enumerate().flat_map(|(number, page)| {
            page.iter_mut().map(move |(at, value)| ((number * PAGE_LEN + at) as u32, value))
        })
    }

    pub fn into_values(self) -> impl Iterator<Item = T> {
        self.pages.into_iter().flatten().map(|(_, value)| value)
    }

    #[cold]
    fn add_page(&mut self) -> usize {
        let number = self.pages.len();
        assert!(number < locate(NIL).0, "a loop holds under 2^32 handles of one kind");
        // The first page grows as it fills, so that a small loop stays small.
        self.pages.push(Slab::with_capacity(if number == 0 { 0 } else { PAGE_LEN }));
        self.with_room.push(Reverse(number));
        number
    }
}

impl<T> Trim for PagedSlab<T> {
    #[inline]
    fn trim(&mut self) {
        if std::mem::take(&mut self.has_page_to_free) {
            let empty = self.pages.iter_mut().skip(KEPT_PAGES).filter(|page| page.is_empty());
            empty.for_each(|page| *page = Slab::new());
        }
    }
}

impl<T> Index<u32> for PagedSlab<T> {
    type Output = T;

    #[inline]
    fn index(&self, index: u32) -> &T {
        self.get(index).expect("the entry exists")
    }
}

impl<T> IndexMut<u32> for PagedSlab<T> {
    #[inline]
    fn index_mut(&mut self, index: u32) -> &mut T {
        self.get_mut(index).expect("the entry exists")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_survivor_keeps_only_its_own_page_and_newcomers_go_to_the_front() {
        let mut slab = PagedSlab::default();
        let mut indexes: Vec<_> = (0..100_000).map(|value| slab.insert(value)).collect();
        let survivor = indexes.pop().unwrap();
        for (value, index) in indexes.into_iter().enumerate() {
            assert_eq!(slab.remove(index), value);
        }
        slab.trim();
        let capacity: usize = slab.pages.iter().map(Slab::capacity).sum();
        assert_eq!((capacity, slab[survivor]), (KEPT_CAPACITY + PAGE_LEN, 99_999));
        assert!((slab.insert(0) as usize) < PAGE_LEN);
        assert!(slab.get(NIL).is_none());
    }
}
