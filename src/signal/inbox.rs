//! Signals that have been caught, and wait for one receiver to take them.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::task::Waker;

/// How many signals may wait for one subscription. Further ones merge with those, as signals do in
/// the kernel, so a flood takes bounded memory and hides no other signal.
pub(super) const BACKLOG: u32 = 1024;

/// Tells the subscriptions of one inbox apart.
pub(super) type Tag = u64;

/// Filled from any thread. The receiver is a `Signals`, or all the callbacks of one loop.
#[derive(Default)]
pub(super) struct Inbox(Mutex<State>);

#[derive(Default)]
struct State {
    arrivals: VecDeque<Tag>,
    /// How often each tag stands in `arrivals`.
    counts: BTreeMap<Tag, u32>,
    receiver: Option<Waker>,
}

impl Inbox {
    /// Notes one signal. Returns the receiver's waker, for the caller to wake outside its locks.
    #[must_use]
    pub fn put(&self, tag: Tag) -> Option<Waker> {
        let state = &mut *self.state();
        let count = state.counts.entry(tag).or_default();
        if *count < BACKLOG {
            *count += 1;
            state.arrivals.push_back(tag);
        }
        state.receiver.take()
    }

    /// The oldest signal.
    pub fn take(&self) -> Option<Tag> {
        let state = &mut *self.state();
        let tag = state.arrivals.pop_front()?;
        state.counts.entry(tag).and_modify(|count| *count -= 1);
        if state.arrivals.is_empty() {
            (state.arrivals, state.counts) = Default::default();
        }
        Some(tag)
    }

    pub fn len(&self) -> usize {
        self.state().arrivals.len()
    }

    /// Sets whom the next signal wakes, once.
    pub fn set_receiver(&self, receiver: Option<Waker>) {
        let _dropped_outside_the_lock = std::mem::replace(&mut self.state().receiver, receiver);
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
