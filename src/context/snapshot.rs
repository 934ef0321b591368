//! A whole context, kept for later.

use super::scoped::Scoped;
use super::span::Span;
use super::values::Values;
use crate::containers::Callback;
use crate::error::opaque_debug;
use std::panic::{RefUnwindSafe, UnwindSafe};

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
        let _entered = self.clone().enter();
        f()
    }

    /// Awaits `future` in this context. That carries it into a task of another runtime:
    /// `tokio::spawn(Snapshot::capture().scope(future))`.
    pub fn scope<F: IntoFuture>(&self, future: F) -> impl Future<Output = F::Output> + use<F> {
        let snapshot = self.clone();
        Scoped::new(future.into_future(), move || snapshot.clone().enter())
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

/// Has `f` run in the current context, whichever is current when it is called.
#[inline]
pub(crate) fn bind<A, R>(f: impl FnOnce(A) -> R) -> impl FnOnce(A) -> R {
    let snapshot = Snapshot::capture();
    move |argument| {
        let _entered = snapshot.enter();
        f(argument)
    }
}

#[inline]
pub(crate) fn is_empty() -> bool {
    Values::current_is_empty() && !Span::has_current()
}

/// `f` as a callback that runs in the current context. The loop calls callbacks with an empty one,
/// so if this is empty too, nothing needs to be stored.
#[inline]
pub(crate) fn callback(f: impl FnOnce() + 'static) -> Callback {
    if is_empty() {
        Callback::new(f)
    } else {
        let f = bind(|()| f());
        Callback::new(|| f(()))
    }
}

/// Empties the context until the result is dropped, so that it reaches no other work.
#[inline]
#[must_use]
pub(crate) fn leave() -> Option<impl Sized> {
    (!Values::current_is_empty() || Span::has_entered()).then(|| Snapshot::default().enter())
}
