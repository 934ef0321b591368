//! What the reactor knows of one descriptor.

use crate::containers::WaitList;
use crate::scheduler::CallSite;
use crate::sys::Direction;
use crate::sys::poll::Event;
use std::any::Any;
use std::rc::Rc;
use std::task::Waker;

/// Reads (or writes) that one descriptor gets between two polls, as in libuv.
pub(super) const FAIR_SHARE: u8 = 32;

/// The callback-style owner of a descriptor.
pub(crate) trait Handler: Any {
    /// Called in the poll phase, after an event or when it has asked for a dispatch.
    fn on_ready(self: Rc<Self>);

    /// The runtime is being dropped: close the descriptor and drop the listeners, unrun. A handler
    /// that shares nothing with its handles needs no such step, since the reactor then drops it.
    fn abandon(&self) {}

    /// The handler that this one wraps, if it only wraps another.
    fn unwrapped(self: Rc<Self>) -> Option<Rc<dyn Any>> {
        None
    }
}

/// What a task can wait for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Condition {
    Readable,
    Writable,
    /// The peer has ended its side or is gone, though there may still be bytes to read.
    HungUp,
}

impl Condition {
    pub(super) const ALL: [Condition; 3] = [Self::Readable, Self::Writable, Self::HungUp];
}

impl From<Direction> for Condition {
    fn from(direction: Direction) -> Self {
        if direction == Direction::Read { Condition::Readable } else { Condition::Writable }
    }
}

/// Who hears of a descriptor's events.
pub(super) enum Owner {
    Handler(Rc<dyn Handler>),
    /// The tasks that wait, by condition. `None` until the first does.
    Tasks(Option<Box<[WaitList; 3]>>),
}

pub(super) struct Source {
    pub owner: Owner,
    /// The line that opened it.
    pub site: CallSite,
    /// By condition. The system reports each change once, so it has to be remembered.
    holds: [bool; 3],
    /// The peer has sent urgent data. A read stops short at its mark, with more behind it.
    has_urgent_mark: bool,
    pub referenced: bool,
    /// Whether a dispatch is in the poll phase's queue.
    pub is_queued: bool,
    /// The calls made, by direction, since the poll whose number is `round`.
    calls: [u8; 2],
    round: u32,
}

impl Source {
    pub fn new(site: CallSite) -> Self {
        Source {
            owner: Owner::Tasks(None),
            site,
            holds: [false; 3],
            has_urgent_mark: false,
            referenced: true,
            is_queued: false,
            calls: [0; 2],
            round: 0,
        }
    }

    #[inline]
    pub fn holds(&self, condition: Condition) -> bool {
        self.holds[condition as usize]
    }

    pub fn set(&mut self, condition: Condition, holds: bool) {
        self.holds[condition as usize] = holds;
    }

    #[inline]
    pub fn record(&mut self, event: &Event) {
        // "Closed" and "failed" are not results. They are reasons to try the call that gives one.
        let hung_up = event.is_read_closed() || event.is_error();
        self.holds[Condition::HungUp as usize] |= hung_up;
        self.holds[Condition::Readable as usize] |= event.is_readable() || hung_up;
        self.holds[Condition::Writable as usize] |=
            event.is_writable() || event.is_write_closed() || event.is_error();
        self.has_urgent_mark |= event.is_priority();
    }

    /// A short read has emptied a TCP socket, which saves the call that would say so. But it can
    /// also stop at an urgent mark, or just before a FIN whose event has already come.
    pub fn note_short_read(&mut self) {
        self.set(Condition::Readable, self.holds(Condition::HungUp) || self.has_urgent_mark);
    }

    /// Counts a call against the descriptor's share of this round. Returns false if that is spent.
    #[inline]
    pub fn spend(&mut self, direction: Direction, round: u32) -> bool {
        if self.round != round {
            (self.round, self.calls) = (round, [0; 2]);
        }
        let calls = &mut self.calls[direction as usize];
        let is_within_share = *calls < FAIR_SHARE;
        *calls += u8::from(is_within_share);
        is_within_share
    }

    pub fn waiting_for(&mut self, condition: Condition) -> Option<&mut WaitList> {
        let Owner::Tasks(Some(lists)) = &mut self.owner else { return None };
        Some(&mut lists[condition as usize])
    }

    /// Takes the oldest waiter whose condition holds, unless that condition has used up its share.
    pub fn pop_ready_waiter(&mut self, shares: &mut [u8; 3]) -> Option<Waker> {
        let Owner::Tasks(Some(lists)) = &mut self.owner else { return None };
        let at = (0..3).find(|&at| self.holds[at] && !lists[at].is_empty() && shares[at] > 0)?;
        shares[at] -= 1;
        lists[at].pop()
    }

    /// Whether a dispatch would have anyone to tell.
    #[inline]
    pub fn needs_dispatch(&self) -> bool {
        match &self.owner {
            Owner::Handler(_) => true,
            Owner::Tasks(None) => false,
            Owner::Tasks(Some(lists)) => {
                lists.iter().zip(self.holds).any(|(list, holds)| holds && !list.is_empty())
            }
        }
    }
}
