//! How other threads reach a loop.
//!
//! Each loop has a *mailbox*, which is one channel of [`Message`]s that it reads in the poll phase.
//! Three things keep that channel cheap and fair:
//!
//! - The *doorbell* wakes the loop only if it is asleep, so a busy loop costs its senders no system
//!   call.
//! - The *wake set* merges all that other threads do with one task's wakers into one message. So
//!   wakes take room for each task, and not for each wake.
//! - The *inbox* gives calls, of which there can be any number, a share of each turn. Pool results
//!   and wakes have a share of their own, and overtake the calls that have to wait.
//!
//! A value that may cross threads holds only a [`LoopId`], and looks the mailbox up when it needs
//! it. So it keeps nothing of a dropped loop open.

mod doorbell;
mod inbox;
mod mailbox;
mod wake_set;

pub(crate) use inbox::Inbox;
pub(crate) use mailbox::{LoopId, Message};
use std::sync::{Mutex, atomic};
pub(crate) use wake_set::{Wake, WakerUse};
