//! The label by which observers know the current work.

use super::values::{Entered, Values};
use std::sync::Arc;

pub(crate) fn current() -> Option<Arc<str>> {
    Values::with_current(Values::label)
}

/// Replaces the label, and no other part of the context, until the result is dropped.
#[must_use]
pub(crate) fn enter(label: Option<Arc<str>>) -> Entered {
    Values::with_current(|values| values.with_label(label)).enter()
}
