//! The timer lists, which can be found in two ways: by the delay that their timers share, and in
//! order of expiry.

use crate::containers::{Banded, KeyedSlab, NIL, RadixHeap, Trim};
use crate::scheduler::Nanos;
use std::ops::{Index, IndexMut};

/// The ends of a chain of timers, oldest first. The links are in the timers.
pub(super) struct List {
    pub head: u32,
    pub tail: u32,
    /// The first timer of the latest burst, which is a run of timers set within a millisecond.
    pub burst_leader: u32,
    /// The deadline that the burst's leader had at first.
    pub burst_due: Nanos,
    /// The rank of the list's current [`Expiry`]. Its earlier ones are stale.
    rank: u64,
}

/// A list's entry in the expiry queue.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Expiry {
    pub(super) time: Nanos,
    /// Rises with each entry, so that of two with the same time, the older comes first.
    pub(super) rank: u64,
    pub(super) list: u32,
}

impl Banded for Expiry {
    /// The time, in units of about a quarter of a second.
    fn period(&self) -> u64 {
        self.time >> 28
    }
}

#[derive(Default)]
pub(super) struct Lists {
    lists: KeyedSlab<List>,
    /// Deleting or requeueing a list leaves its old entry here, stale, to be dropped later.
    expiry_queue: RadixHeap<Expiry>,
    next_rank: u64,
}

impl Lists {
    #[inline]
    pub fn find(&self, key: u64) -> Option<u32> {
        self.lists.find(key)
    }

    pub fn create(&mut self, key: u64, expiry: Nanos) -> u32 {
        let empty = List { head: NIL, tail: NIL, burst_leader: NIL, burst_due: 0, rank: 0 };
        let list = self.lists.insert(key, empty);
        self.requeue(list, expiry);
        list
    }

    pub fn delete(&mut self, list: u32) {
        self.lists.remove(list);
        if self.lists.is_empty() {
            self.expiry_queue.clear();
        }
    }

    /// Gives `list` a new expiry, behind all others that expire at the same time.
    #[inline]
    pub fn requeue(&mut self, list: u32, time: Nanos) {
        let rank = self.next_rank;
        self.next_rank += 1;
        self[list].rank = rank;
        self.expiry_queue.push(Expiry { time, rank, list });
        self.drop_stale_entries();
    }

    /// The list that expires first.
    pub fn first(&mut self) -> Option<Expiry> {
        self.expiry_queue.first(|expiry| is_live(&self.lists, expiry))
    }

    /// False once the list has been deleted or requeued.
    #[inline]
    pub fn is_live(&self, expiry: &Expiry) -> bool {
        is_live(&self.lists, expiry)
    }

    pub fn next_rank(&self) -> u64 {
        self.next_rank
    }

    pub fn is_empty(&self) -> bool {
        self.lists.is_empty()
    }

    /// Only when most entries are stale, so that the search is paid for by what it finds.
    #[inline]
    fn drop_stale_entries(&mut self) {
        if self.expiry_queue.len() > 2 * self.lists.len() + 64 {
            self.expiry_queue.retain(|expiry| is_live(&self.lists, expiry));
        }
    }
}

fn is_live(lists: &KeyedSlab<List>, expiry: &Expiry) -> bool {
    lists.get(expiry.list).is_some_and(|list| list.rank == expiry.rank)
}

impl Trim for Lists {
    fn is_oversized(&self) -> bool {
        self.lists.is_oversized()
    }

    fn shrink(&mut self) {
        self.drop_stale_entries();
        self.expiry_queue.shrink_to_fit();
        self.lists.shrink();
    }
}

impl Index<u32> for Lists {
    type Output = List;

    #[inline]
    fn index(&self, list: u32) -> &List {
        &self.lists[list]
    }
}

impl IndexMut<u32> for Lists {
    #[inline]
    fn index_mut(&mut self, list: u32) -> &mut List {
        &mut self.lists[list]
    }
}
