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

/// A label that is entered many times. It is stored as a context that holds only the label, so
/// entering it allocates nothing while the current context is empty.
pub(crate) struct Label(Values);

impl Label {
    pub fn new(text: Arc<str>) -> Self {
        Label(Values::default().with_label(Some(text)))
    }

    /// Does what [`enter`] does.
    #[must_use]
    pub fn enter(&self) -> Entered {
        if Values::current_is_empty() { self.0.clone().enter() } else { enter(self.0.label()) }
    }
}
