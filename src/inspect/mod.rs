//! Tools that look inside a loop.
//!
//! | Question | Tool |
//! |---|---|
//! | How busy is the loop, and how late? | [`Metrics`] |
//! | Which callback blocks it? | [`SlowCallbacks`] |
//! | Why does it not exit? | [`WhyAlive`] |
//! | What ran, in which order, and why? | [`Recorder`] |
//! | Which other orders could it take? | [`Explorer`] |
//!
//! The first four are [observers](crate::observe::Observer): give one to
//! [`Builder::observer`](crate::Builder::observer). [`SlowCallbacks`] calls you; of the others, keep
//! a clone to ask. Each serves one loop.

mod alive;
mod distribution;
mod explore;
mod metrics;
mod slow;
mod snapshot;
mod trace;
mod work_map;

pub use alive::{Holder, WhyAlive};
pub use distribution::Distribution;
pub use explore::{Exploration, Explorer, Gap, ParseScheduleError, Schedule};
pub use metrics::Metrics;
pub use slow::{SlowCallback, SlowCallbacks};
pub use snapshot::{PhaseMetrics, Snapshot};
pub use trace::{Callback, Label, Recorder, Trace};

use crate::observe::{Kind, Work};
use std::time::Duration;

/// Whether work keeps its place when its callback runs, to run again.
fn is_standing(work: Work) -> bool {
    matches!(work.kind(), Kind::Descriptor | Kind::Idle | Kind::Prepare | Kind::Check)
}

/// The name of a kind, in every report.
fn kind_name(kind: Kind) -> String {
    format!("{kind:?}").to_lowercase()
}

/// Every report gives its times in these.
fn millis(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e6
}
