//! Tools that look inside a loop.
//!
//! | Question | Tool |
//! |---|---|
//! | How busy is the loop, and how late? | [`Metrics`] |
//! | Which callback blocks it? | [`SlowCallbacks`] |
//! | Why does it not exit? | [`WhyAlive`] |
//! | What ran, in which order, and why? | [`Recorder`] |
//! | How much of each phase is overhead, and has that changed? | [`Stopwatch`] |
//! | Which other orders could it take? | [`Explorer`] |
//! | What if its messages race, or a connection fails? | [`Link`], with an [`Explorer`] or by hand |
//!
//! The first five are [observers](crate::observe::Observer): give one to
//! [`Builder::observer`](crate::Builder::observer). [`SlowCallbacks`] calls you; of the others, keep
//! a clone to ask. Each serves one loop.
//!
//! With the feature `http` too, a `Monitor` answers the first four questions about a running server,
//! from a thread of its own, and also while the loop is stuck.

// A file imports only from the groups above its own.
mod distribution;
mod origin;
mod terms;

mod call_stack;
mod register;
mod snapshot;

mod link;
mod meter;

// The tools.
mod alive;
mod explore;
mod metrics;
mod slow;
mod stopwatch;
mod trace;

#[cfg(feature = "http")]
mod monitor;

pub use alive::{Holder, WhyAlive};
pub use distribution::Distribution;
pub use explore::{Exploration, Explorer, Gap, Outcome, ParseScheduleError, Replay, Schedule};
pub use link::Link;
pub use metrics::Metrics;
#[cfg(feature = "http")]
pub use monitor::{Monitor, MonitorBuilder, Stall};
pub use slow::{SlowCallback, SlowCallbacks};
pub use snapshot::{PhaseMetrics, Snapshot};
pub use stopwatch::{Change, Comparison, Figure, PhaseTimings, Stopwatch, Timings};
use terms::{is_standing, kind_name, millis};
pub use trace::{Callback, Label, Point, Queued, Recorder, Trace};
