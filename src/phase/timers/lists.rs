//! The timer lists, findable two ways: by the delay that their timers share, and by expiry.

use super::line::{Line, Ticket};
use super::{NIL, Nanos};
use slab::Slab;
use std::ops::{Index, IndexMut};

/// The ends of a chain of timers, oldest first. The links are in the timers.
pub(super) struct List {
    pub head: u32,
    pub tail: u32,
    /// The first of the timers that were set back to back most recently, and its own deadline.
    pub burst_leader: u32,
    pub burst_due: Nanos,
    key: u64,
    /// Breaks ties between equal expiries, and tells a list's live [`Ticket`] from its stale ones.
    rank: u64,
    next_in_bucket: u32,
}

pub(super) struct Lists {
    lists: Slab<List>,
    /// A hash table by key, chained through the lists: at four bytes a bucket it stays in the cache
    /// where a `HashMap` of a million distinct delays does not. Its length is a power of two.
    buckets: Vec<u32>,
    /// Deleting a list leaves its ticket here, to be dropped when it surfaces or at the next sweep.
    tickets: Line,
    next_rank: u64,
}

const MIN_BUCKETS: usize = 64;

impl Default for Lists {
    fn default() -> Self {
        let buckets = vec![NIL; MIN_BUCKETS];
        Lists { lists: Slab::new(), buckets, tickets: Line::default(), next_rank: 0 }
    }
}

/// Near keys get near buckets, which spares the cache; the higher bits then part round numbers.
#[inline]
fn bucket_of(key: u64, buckets: usize) -> usize {
    let high = (key >> buckets.ilog2()).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
    key.wrapping_add(high) as usize & (buckets - 1)
}

impl Lists {
    #[inline]
    pub fn find(&self, key: u64) -> Option<u32> {
        let mut list = self.buckets[bucket_of(key, self.buckets.len())];
        while list != NIL && self[list].key != key {
            list = self[list].next_in_bucket;
        }
        (list != NIL).then_some(list)
    }

    pub fn create(&mut self, key: u64, expiry: Nanos) -> u32 {
        if self.lists.len() * 2 >= self.buckets.len() {
            self.grow_buckets();
        }
        let bucket = bucket_of(key, self.buckets.len());
        let list = self.lists.insert(List {
            head: NIL,
            tail: NIL,
            burst_leader: NIL,
            burst_due: 0,
            key,
            rank: 0,
            next_in_bucket: self.buckets[bucket],
        }) as u32;
        self.buckets[bucket] = list;
        self.requeue(list, expiry);
        list
    }

    pub fn delete(&mut self, list: u32) {
        let List { key, next_in_bucket, .. } = self.lists.remove(list as usize);
        let bucket = bucket_of(key, self.buckets.len());
        let mut link = &mut self.buckets[bucket];
        while *link != list {
            let before = *link as usize;
            link = &mut self.lists[before].next_in_bucket;
        }
        *link = next_in_bucket;
        if self.lists.is_empty() {
            self.tickets.clear();
        }
    }

    /// Gives `list` a new expiry, behind all others of that expiry.
    pub fn requeue(&mut self, list: u32, expiry: Nanos) {
        let rank = self.next_rank;
        self.next_rank += 1;
        self[list].rank = rank;
        self.tickets.push(Ticket { expiry, rank, list });
        if self.tickets.len() > 2 * self.lists.len() + MIN_BUCKETS {
            self.tickets.retain(|ticket| is_live(&self.lists, ticket));
        }
    }

    /// The list with the least expiry and rank.
    pub fn first(&mut self) -> Option<Ticket> {
        self.tickets.first(|ticket| is_live(&self.lists, ticket))
    }

    /// False once the list has been deleted or requeued.
    #[inline]
    pub fn is_live(&self, ticket: &Ticket) -> bool {
        is_live(&self.lists, ticket)
    }

    pub fn next_rank(&self) -> u64 {
        self.next_rank
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.lists.is_empty()
    }

    #[cold]
    fn grow_buckets(&mut self) {
        let count = self.buckets.len() * 4;
        self.buckets = vec![NIL; count];
        for (index, list) in &mut self.lists {
            let bucket = &mut self.buckets[bucket_of(list.key, count)];
            list.next_in_bucket = std::mem::replace(bucket, index as u32);
        }
    }
}

#[inline]
fn is_live(lists: &Slab<List>, ticket: &Ticket) -> bool {
    lists.get(ticket.list as usize).is_some_and(|list| list.rank == ticket.rank)
}

impl Index<u32> for Lists {
    type Output = List;

    #[inline]
    fn index(&self, list: u32) -> &List {
        &self.lists[list as usize]
    }
}

impl IndexMut<u32> for Lists {
    #[inline]
    fn index_mut(&mut self, list: u32) -> &mut List {
        &mut self.lists[list as usize]
    }
}
