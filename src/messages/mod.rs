//! How other threads reach a loop.
//!
//! Each loop has a *mailbox*, which is one channel of [`Message`]s that it reads in the poll phase.
//! Two things keep that channel cheap:
//!
//! - The *sleep flag* wakes the loop only if it is asleep, so a busy loop costs its senders no system
//!   call.
//! - The *wake set* merges all that other threads do with one task's wakers into one message. So the
//!   memory for wakes grows with the number of tasks, and not with the number of wakes.
//!
//! This is the senders' end. The loop's end is `phase/poll/inbox.rs`.
//!
//! A value that may cross threads holds only a [`LoopId`], and looks the mailbox up when it needs
//! it. So it keeps nothing of a dropped loop open.

mod mailbox;
mod sleep_flag;
mod wake_set;

pub(crate) use mailbox::{Call, LoopId, Mailbox, Message};
use std::sync::{Mutex, atomic};
pub(crate) use wake_set::{Wake, WakeSet, WakerUse};
