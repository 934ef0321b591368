//! The lists' tickets, earliest first.
//!
//! One heap of a million tickets misses the cache at every level. So only the nearest are in a heap,
//! and the rest wait unsorted in bands that double in width, as in a radix heap.

use super::Nanos;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// A list's place in line.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Ticket {
    pub(super) expiry: Nanos,
    pub(super) rank: u64,
    pub(super) list: u32,
}

impl Ticket {
    /// Its expiry, in units of about a quarter of a second.
    fn period(&self) -> u64 {
        self.expiry >> 28
    }
}

#[derive(Default)]
pub(super) struct Line {
    /// The tickets of `period` and earlier.
    near: BinaryHeap<Reverse<Ticket>>,
    period: u64,
    /// The later ones, by the highest bit in which their period differs from `period`.
    bands: Vec<Vec<Ticket>>,
    len: usize,
}

impl Line {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn push(&mut self, ticket: Ticket) {
        self.len += 1;
        self.place(ticket);
    }

    /// The first ticket that is live. The stale ones before it are dropped.
    pub fn first(&mut self, is_live: impl Fn(&Ticket) -> bool) -> Option<Ticket> {
        while self.len > 0 {
            match self.near.peek() {
                Some(Reverse(ticket)) if is_live(ticket) => return Some(*ticket),
                Some(_) => self.len -= usize::from(self.near.pop().is_some()),
                None => self.split_first_band()?,
            }
        }
        None
    }

    pub fn retain(&mut self, is_live: impl Fn(&Ticket) -> bool) {
        self.near.retain(|Reverse(ticket)| is_live(ticket));
        self.bands.iter_mut().for_each(|band| band.retain(&is_live));
        self.len = self.near.len() + self.bands.iter().map(Vec::len).sum::<usize>();
    }

    pub fn clear(&mut self) {
        self.near.clear();
        self.bands.iter_mut().for_each(Vec::clear);
        (self.period, self.len) = (0, 0);
    }

    #[inline]
    fn place(&mut self, ticket: Ticket) {
        if ticket.period() <= self.period {
            return self.near.push(Reverse(ticket));
        }
        let band = (ticket.period() ^ self.period).ilog2() as usize;
        if band >= self.bands.len() {
            self.bands.resize_with(band + 1, Vec::new);
        }
        self.bands[band].push(ticket);
    }

    /// Moves on to the earliest period that has a ticket. Those of later bands stay where they are.
    fn split_first_band(&mut self) -> Option<()> {
        let band = std::mem::take(self.bands.iter_mut().find(|band| !band.is_empty())?);
        self.period = band.iter().map(Ticket::period).min()?;
        band.into_iter().for_each(|ticket| self.place(ticket));
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    #[test]
    fn tickets_of_every_distance_leave_in_order() {
        let (mut line, mut live) = (Line::default(), BTreeSet::new());
        for rank in 0..3000_u64 {
            let scattered = rank.wrapping_mul(0x9e37_79b9_7f4a_7c15);
            let ticket = Ticket { expiry: scattered >> (rank % 41), rank, list: 0 };
            line.push(ticket);
            live.insert(ticket);
            match scattered >> 58 {
                0 => line.retain(|ticket| live.contains(ticket)),
                1..8 => drop(live.pop_last()),
                8..32 => assert!(line.first(|ticket| live.contains(ticket)) == live.pop_first()),
                _ => {}
            }
        }
        while let Some(first) = line.first(|ticket| live.contains(ticket)) {
            assert!(live.pop_first() == Some(first));
        }
        assert_eq!((line.len(), live.len()), (0, 0));
    }
}
