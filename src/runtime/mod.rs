//! The loop itself. Start with `turn.rs`.
//!
//! The loop is made of parts, each of which keeps its own state private. [`Core`] holds one of each,
//! and runs the turn. The groups below are in order: each imports only from those above it.

// What every part uses: the time, the observers, and the queueing and calling of callbacks.
mod borrow;
mod clock;
mod drain;
mod failures;
pub(crate) mod observer;
mod profile;
mod scheduler;
mod sweep;

// The parts.
mod guest;
mod hooks;
mod immediates;
pub(crate) mod messages;
pub(crate) mod reactor;
mod requests;
pub(crate) mod simulation;
mod spin;
pub(crate) mod tasks;
mod timers;

// The whole, and how code finds it.
mod core;
pub(crate) mod current;
pub(crate) mod waker;

// Running it.
mod poll;
mod run;
mod turn;
mod virtual_poll;

// The public face.
mod builder;
#[cfg(unix)]
mod embed;
mod entry;
mod remote;
mod shortcuts;

pub use crate::phase::Phase;
pub(crate) use crate::phase::time::{nanos, whole_millis};
pub use builder::Builder;
pub use clock::Clock;
pub(crate) use core::Core;
pub use entry::Runtime;
pub(crate) use failures::Flow;
pub(crate) use hooks::Hooks;
pub(crate) use messages::{LoopId, Message};
pub(crate) use observer::CallSite;
pub use poll::Wait;
pub use profile::Profile;
pub(crate) use reactor::{Direction, Handler, Registration};
pub use remote::{Remote, remote};
pub(crate) use scheduler::Scheduler;
pub use shortcuts::{block_on, run, try_run};
