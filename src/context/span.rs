//! The span of `tracing` that a piece of work was made in.
//!
//! `tracing` keeps a stack of entered spans, and has no way to say "none for now". So we remember
//! the span that we have entered, and leave it while work of another context runs inside it.

use std::cell::RefCell;
use std::mem::{ManuallyDrop, replace};
use std::sync::Arc;

#[derive(Clone, Default)]
pub(super) struct Span(Option<Arc<tracing::Span>>);

thread_local! {
    /// It is empty when a thread ends, so it needs no destructor, and outlives other thread-locals.
    static ENTERED: RefCell<ManuallyDrop<Span>> = const { RefCell::new(ManuallyDrop::new(Span(None))) };
}

impl Span {
    pub fn current() -> Self {
        Span(Some(tracing::Span::current()).filter(|span| span.id().is_some()).map(Arc::new))
    }

    /// Whether anyone has entered a span.
    #[inline]
    pub fn has_current() -> bool {
        tracing::dispatcher::get_default(|tracer| tracer.current_span().id().is_some())
    }

    /// Whether we have.
    #[inline]
    pub fn has_entered() -> bool {
        ENTERED.with_borrow(|entered| entered.0.is_some())
    }

    /// Enters this span in place of the one that we had entered, until the result is dropped.
    #[inline]
    pub fn enter(self) -> Entered {
        Entered(self.switch_to())
    }

    #[inline]
    fn switch_to(self) -> Span {
        let earlier = ENTERED.with_borrow_mut(|entered| replace(&mut **entered, self.clone()));
        if let Some(span) = &earlier.0 {
            span.with_subscriber(|(id, tracer)| tracer.exit(id));
        }
        if let Some(span) = &self.0 {
            span.with_subscriber(|(id, tracer)| tracer.enter(id));
        }
        earlier
    }
}

/// Goes back to the earlier span when dropped, also in a panic.
pub(super) struct Entered(Span);

impl Drop for Entered {
    #[inline]
    fn drop(&mut self) {
        std::mem::take(&mut self.0).switch_to();
    }
}
