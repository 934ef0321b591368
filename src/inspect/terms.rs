//! What the tools know about each kind of work, and how they write a time.

use crate::observe::{Kind, Work};
use std::time::Duration;

/// Whether work keeps its place when its callback runs, to run again.
pub(super) fn is_standing(work: Work) -> bool {
    matches!(work.kind(), Kind::Descriptor | Kind::Idle | Kind::Prepare | Kind::Check)
}

/// The name of a kind, in every report.
pub(super) fn kind_name(kind: Kind) -> String {
    format!("{kind:?}").to_lowercase()
}

/// Every report gives its times in milliseconds.
pub(super) fn millis(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e6
}
