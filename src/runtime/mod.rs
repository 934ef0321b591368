//! The loop itself. [`Core`] owns one of each queue, `turn` walks them, and the other files each
//! give it one ability.

mod block_on;
mod builder;
mod calls;
pub(crate) mod choice;
pub(crate) mod clock;
pub(crate) mod current;
mod doorbell;
mod entry;
pub(crate) mod mailbox;
pub(crate) mod observer;
mod poll;
mod profile;
mod remote;
mod requests;
mod shutdown;
mod sources;
mod spin;
mod state;
mod tasks;
mod timers;
mod turn;
pub(crate) mod waker;

pub use builder::Builder;
pub(crate) use calls::Flow;
pub use clock::Clock;
pub use entry::{Runtime, block_on, run, try_run};
pub use profile::Profile;
pub use remote::{Remote, remote};
pub(crate) use state::Core;
use std::sync::atomic;
pub use turn::{Phase, Wait};
