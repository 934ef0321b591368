//! What the poll phase waits for: descriptors (the [`Reactor`]) and other threads (the [`Inbox`]).
//!
//! Each descriptor is registered once, for both directions, and edge-triggered: the system reports
//! that it has *become* ready, and says no more until it has stopped being so. Therefore:
//!
//! - A descriptor counts as ready from its event until a call on it answers `WouldBlock`, however
//!   many turns pass in between.
//! - Whoever stops before `WouldBlock` must ask for a *dispatch*, because no new event will come.
//!
//! A poll records all its events before any user's code runs, and queues one dispatch for each
//! descriptor. The dispatch calls the descriptor's [`Handler`], or wakes the tasks that wait on it.
//! Handles use all this through a [`Registration`].

mod inbox;
mod reactor;
mod registered;
mod registration;
mod source;

pub(crate) use crate::sys::Direction;
pub(crate) use inbox::Inbox;
pub(crate) use reactor::Reactor;
pub(crate) use registered::{Registered, Roaming};
pub(crate) use registration::Registration;
pub(crate) use source::{Condition, Handler};

use crate::scheduler::Lookup;

/// How many turns the running loop needs to deliver the events and results that have come by now.
/// A timeout calls this before it blames a peer for a delay that may be the loop's own.
pub(crate) fn turns_to_catch_up() -> usize {
    let Some((reactor, inbox)) = Reactor::try_current().zip(Inbox::try_current()) else { return 0 };
    // If this fails, so will the next poll phase, which reports it.
    let _ = reactor.poll_all();
    // tokio may have events too, and cannot be asked.
    let is_behind = reactor.request_catch_up() || reactor.queues().has_ready() || !inbox.is_empty();
    // One turn more, for a task that an event wakes to pass its result on to another.
    if is_behind { inbox.turns_to_deliver_results().max(1) + 1 } else { 0 }
}
