//! A whole context, kept for later.

use super::span::Span;
use super::values::Values;
use crate::error::opaque_debug;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

/// The context of one moment, for a queue of your own. The default one is empty.
///
/// ```
/// use phaseloop::context::{Local, Snapshot};
///
/// static REQUEST: Local<u64> = Local::new();
///
/// let queue = [1, 2].map(|id| REQUEST.run(id, Snapshot::capture));
/// assert_eq!(queue.map(|waiting| waiting.run(|| REQUEST.get())), [Some(1), Some(2)]);
/// ```
#[derive(Clone, Default)]
pub struct Snapshot {
    values: Values,
    span: Span,
}

opaque_debug!(Snapshot);

// A snapshot never changes, so a panic cannot leave it half changed.
impl UnwindSafe for Snapshot {}
impl RefUnwindSafe for Snapshot {}

impl Snapshot {
    /// The current context.
    #[inline]
    pub fn capture() -> Self {
        Snapshot { values: Values::current(), span: Span::current() }
    }

    /// Calls `f` in this context, in place of the current one, and returns what it returns.
    #[inline]
    pub fn run<R>(&self, f: impl FnOnce() -> R) -> R {
        if self.values.is_empty() && self.span.is_none() && is_empty() {
            return f();
        }
        let _entered = self.clone().enter();
        f()
    }

    pub(crate) fn label(&self) -> Option<Arc<str>> {
        self.values.label()
    }

    /// The current context, unless it is empty.
    #[inline]
    pub(crate) fn capture_if_any() -> Option<Self> {
        (!is_empty()).then(Self::capture)
    }

    /// Makes this the current context, until the result is dropped.
    #[inline]
    #[must_use]
    pub(crate) fn enter(self) -> impl Sized {
        (self.values.enter(), self.span.enter())
    }
}

#[inline]
pub(crate) fn is_empty() -> bool {
    Values::current_is_empty() && !Span::has_current()
}

/// Empties the context until the result is dropped, so that it reaches no other work.
#[inline]
#[must_use]
pub(crate) fn leave() -> Option<impl Sized> {
    (!is_empty()).then(|| Snapshot::default().enter())
}
