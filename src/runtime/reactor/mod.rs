//! The descriptors that the poll phase watches, and who is told when they are ready.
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

mod poller;
mod registration;
mod source;

pub(crate) use crate::sys::Direction;
pub(crate) use poller::Reactor;
pub(super) use poller::token;
pub(crate) use registration::Registration;
pub(crate) use source::{Condition, Handler};
