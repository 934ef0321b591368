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
        (!Values::current_is_empty() || Span::has_current()).then(Self::capture)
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

/// Like [`bind`], for a callback that the loop will call with an empty context. If the current one
/// is empty too, the callback stays as it is.
#[inline]
pub(crate) fn bind_if_any(callback: Callback) -> Callback {
    #[cold]
    fn wrap(callback: Callback) -> Callback {
        let bound = bind(|()| callback.call());
        Callback::new(|| bound(()))
    }
    if Values::current_is_empty() && !Span::has_current() { callback } else { wrap(callback) }
}

/// Empties the context until the result is dropped, so that it reaches no other work.
#[inline]
#[must_use]
pub(crate) fn leave() -> Option<impl Sized> {
    (!Values::current_is_empty() || Span::has_entered()).then(|| Snapshot::default().enter())
}
