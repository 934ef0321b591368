//! The span of `tracing` that a piece of work was made in.
//!
//! `tracing` keeps a stack of entered spans, and has no way to say "this one alone". So work of
//! another context exits the spans that are on the stack, and enters them again when it is done.

use std::sync::Arc;

/// A subscriber whose current span never changes must not keep us exiting it for ever.
const MAX_DEPTH: usize = 256;

#[derive(Clone, Default)]
pub(super) struct Span(Option<Arc<tracing::Span>>);

impl Span {
    pub fn current() -> Self {
        Span(Self::has_current().then(|| Arc::new(tracing::Span::current())))
    }

    pub fn is_none(&self) -> bool {
        self.0.is_none()
    }

    pub fn has_current() -> bool {
        current_id().is_some()
    }

    /// Makes this the current span, until the result is dropped.
    pub fn enter(self) -> Entered {
        let (wanted, mut exited) = (self.0.as_ref().and_then(|span| span.id()), Vec::new());
        let mut current = current_id();
        while current.is_some() && current != wanted && exited.len() < MAX_DEPTH {
            let span = tracing::Span::current();
            exit(&span);
            exited.push(span);
            current = current_id();
        }
        Entered {
            entered: self.0.filter(|_| current != wanted).inspect(|span| enter(span)),
            exited,
        }
    }
}

/// Goes back to the earlier spans when dropped, also in a panic.
pub(super) struct Entered {
    entered: Option<Arc<tracing::Span>>,
    /// Innermost first.
    exited: Vec<tracing::Span>,
}

impl Drop for Entered {
    fn drop(&mut self) {
        self.entered.iter().for_each(|span| exit(span));
        self.exited.iter().rev().for_each(enter);
    }
}

fn current_id() -> Option<tracing::Id> {
    tracing::dispatcher::get_default(|subscriber| subscriber.current_span().id().cloned())
}

fn enter(span: &tracing::Span) {
    span.with_subscriber(|(id, subscriber)| subscriber.enter(id));
}

fn exit(span: &tracing::Span) {
    span.with_subscriber(|(id, subscriber)| subscriber.exit(id));
}
