//! Where a piece of work came from.

use crate::observe::{Activity, Kind, Work};
use std::panic::Location;
use std::sync::Arc;

/// What the reports say to tell one piece of work from another.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Origin {
    pub kind: Kind,
    pub name: &'static str,
    pub location: &'static Location<'static>,
    pub label: Option<Arc<str>>,
}

impl Origin {
    /// Call this while `Event::Created` is being reported, which is when the label is known.
    #[inline]
    pub fn new(work: Work, name: &'static str, location: &'static Location<'static>) -> Self {
        Origin { kind: work.kind(), name, location, label: Activity::current_label() }
    }
}
