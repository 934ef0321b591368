//! The wakers of those who wait for one thing, oldest first.
//!
//! A future has a [`WaitId`], by which it takes its waker back when it is dropped. A `poll_read`
//! has nowhere to keep an id, and nothing tells us when its caller gives up. Such *anonymous* waits
//! are bounded in another way: when there are too many, they are all evicted and woken. Those who
//! still wait then come back, and the others are gone.

use super::trim::Trim;
use std::collections::VecDeque;
use std::task::Waker;

/// How many anonymous waits there may be at first.
const ANONYMOUS_LIMIT: u32 = 256;

/// How many of the newest waits are searched for a caller that is polling again.
const SEARCH_DEPTH: usize = 8;

/// Ids rise, so a list is sorted by them.
pub(crate) type WaitId = u64;

struct Wait {
    id: WaitId,
    /// `None` marks a gap, which a removal from the middle leaves behind.
    waker: Option<Waker>,
    is_anonymous: bool,
}

#[derive(Default)]
pub(crate) struct WaitList {
    /// The first is never a gap.
    waits: VecDeque<Wait>,
    gaps: u32,
    anonymous: u32,
    /// How often the limit on anonymous waits has been doubled.
    doublings: u8,
    /// The turn of the last eviction.
    evicted_at: Option<u32>,
}

/// No method wakes or drops a waker, since that runs other people's code. It is handed back instead.
impl WaitList {
    pub fn is_empty(&self) -> bool {
        self.waits.is_empty()
    }

    /// Adds a wait at the back. `id` must be above all earlier ones.
    pub fn push(&mut self, id: WaitId, waker: Waker, is_anonymous: bool) {
        // Most lists only ever hold one.
        if self.waits.capacity() == 0 {
            self.waits.reserve_exact(1);
        }
        self.waits.push_back(Wait { id, waker: Some(waker), is_anonymous });
        self.anonymous += u32::from(is_anonymous);
    }

    /// Whether a recent anonymous wait wakes the same task. A miss costs only a needless wake.
    pub fn has_anonymous(&self, waker: &Waker) -> bool {
        let recent = self.waits.iter().rev().take(SEARCH_DEPTH).filter(|wait| wait.is_anonymous);
        recent.flat_map(|wait| &wait.waker).any(|queued| queued.will_wake(waker))
    }

    /// The waker of a wait that is still in the list.
    pub fn get_mut(&mut self, id: WaitId) -> Option<&mut Waker> {
        let position = self.position(id)?;
        self.waits[position].waker.as_mut()
    }

    pub fn remove(&mut self, id: WaitId) -> Option<Waker> {
        let position = self.position(id)?;
        let waker = self.waits[position].waker.take()?;
        self.gaps += 1;
        self.close_gaps();
        Some(waker)
    }

    pub fn pop(&mut self) -> Option<Waker> {
        let wait = self.waits.pop_front()?;
        self.anonymous -= u32::from(wait.is_anonymous);
        if self.gaps > 0 || self.waits.is_oversized() {
            self.close_gaps();
        }
        wait.waker
    }

    /// Takes out the anonymous waits, if there are too many. The caller must wake them.
    pub fn evict(&mut self, turn: u32) -> Vec<Waker> {
        if u64::from(self.anonymous) < u64::from(ANONYMOUS_LIMIT) << self.doublings {
            return Vec::new();
        }
        // If the list is full again a turn or two later, the evicted were real waiters who have
        // come back. Raise the limit, or they would evict each other for ever.
        let turns_since = self.evicted_at.replace(turn).map(|earlier| turn.wrapping_sub(earlier));
        self.doublings += u8::from(matches!(turns_since, Some(1 | 2)));

        let anonymous = self.waits.iter_mut().filter(|wait| wait.is_anonymous);
        let evicted = anonymous.filter_map(|wait| wait.waker.take()).collect();
        self.gaps += std::mem::take(&mut self.anonymous);
        self.close_gaps();
        evicted
    }

    fn position(&self, id: WaitId) -> Option<usize> {
        self.waits.binary_search_by_key(&id, |wait| wait.id).ok()
    }

    /// Gaps in the middle stay until they are half of the list, which keeps a removal cheap.
    fn close_gaps(&mut self) {
        while self.waits.front().is_some_and(|wait| wait.waker.is_none()) {
            self.waits.pop_front();
            self.gaps -= 1;
        }
        if self.gaps as usize > self.waits.len() / 2 {
            self.waits.retain(|wait| wait.waker.is_some());
            self.gaps = 0;
        }
        self.waits.trim();
    }
}
