//! What all parts of a loop share: its time, its observers, and the calling of users' code.
//!
//! The phases, the tasks and the requests are *parts*. Each holds the [`Scheduler`], and none is
//! known to it by name. A part deals with the rest of the loop in four ways:
//!
//! | to | it calls |
//! |---|---|
//! | run a user's callback | [`Scheduler::call`], which catches a panic and then drains |
//! | keep the loop alive | [`Scheduler::add_reference`], on the one count that decides it |
//! | say that the loop has work | [`Scheduler::wake`] |
//! | be found, trimmed and shut down | [`Scheduler::add_part`], with the [`Part`] trait |

mod clock;
pub(crate) mod current;
mod drain;
mod event;
mod failures;
mod observers;
mod part;
mod phase;
mod profile;
mod state;

pub use clock::Clock;
#[cfg(feature = "tokio")]
pub(crate) use clock::SharedClock;
pub(crate) use clock::{MILLISECOND, NEVER, Nanos, nanos, whole_millis};
pub(crate) use current::{Lookup, lookup};
pub use drain::{next_tick, queue_microtask, skip_drain};
pub(crate) use event::CallSite;
pub use event::{Event, Kind, Now, Observer, Work};
pub(crate) use failures::add_hook;
pub use failures::{on_panic, on_unhandled_rejection};
pub(crate) use part::{Part, Sweep};
pub use phase::Phase;
pub use profile::Profile;
pub(crate) use state::{Failure, Flow, RunHooks, Scheduler};
