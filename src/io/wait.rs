//! One wait for a descriptor's readiness.

use crate::containers::{Key, WaitId};
use crate::messages::LoopId;
use crate::phase::poll::{Condition, Reactor, Registration};
use crate::scheduler::Lookup;
use crate::task::waker;
use std::task::Waker;

/// A place among those who wait on a descriptor.
pub(crate) enum Wait {
    /// The wait of a `poll_` method, whose caller may give up without telling us.
    Anonymous,
    /// The wait of a future, which takes its waker back when it is dropped.
    Owned(Option<Queued>),
}

#[derive(Clone, Copy)]
pub(crate) struct Queued {
    loop_id: LoopId,
    key: Key,
    condition: Condition,
    id: WaitId,
}

impl Wait {
    /// One for a future to keep.
    pub fn owned() -> Self {
        Wait::Owned(None)
    }

    /// Has `waker` woken when `condition` holds for the descriptor.
    #[inline]
    pub(super) fn enqueue(
        &mut self,
        registration: &Registration,
        condition: Condition,
        waker: &Waker,
    ) {
        let (loop_id, key) = (registration.scheduler().id(), registration.key());
        let waker = waker::keep(waker);
        match self {
            Wait::Owned(queued) => {
                let earlier = queued.filter(|it| (it.loop_id, it.key) == (loop_id, key));
                let id = registration.wait(condition, earlier.map(|it| it.id), waker);
                *queued = Some(Queued { loop_id, key, condition, id });
            }
            Wait::Anonymous => {
                if let Some(evicted) = registration.wait_anonymously(condition, waker) {
                    // Limit these wakes, or the waiters could evict each other for ever.
                    evicted.iter().for_each(|waker| waker::keep_on_budget(waker).wake());
                }
            }
        }
    }
}

impl Drop for Wait {
    #[inline]
    fn drop(&mut self) {
        if let Wait::Owned(Some(Queued { loop_id, key, condition, id })) = *self {
            Reactor::run_on(loop_id, move |reactor| {
                Registration::from_key(reactor, key).cancel_wait(condition, id);
            });
        }
    }
}
