//! The phases of a turn. Each module has its queue, the run of that queue, and its public handle.
//!
//! | phase | module |
//! |---|---|
//! | timers | [`timers`] |
//! | pending, close | [`queues`] |
//! | idle, prepare | [`hooks`] |
//! | poll | [`poll`] |
//! | check | [`immediates`], then [`hooks`] |
//! | beforeExit | [`before_exit`] |
//!
//! One rule holds in them all: a user's value is never called or dropped while a queue is borrowed,
//! because it may call into the loop again. So it is taken out first.

pub(crate) mod before_exit;
pub(crate) mod hooks;
pub(crate) mod immediates;
pub(crate) mod poll;
pub(crate) mod queues;
pub(crate) mod timers;
