//! What stands in for `span.rs` without the feature `tracing`.

#[derive(Clone, Default)]
pub(super) struct Span(());

pub(super) struct Entered;

impl Span {
    pub fn current() -> Self {
        Span(())
    }

    pub fn is_none(&self) -> bool {
        true
    }

    pub fn has_current() -> bool {
        false
    }

    pub fn enter(self) -> Entered {
        Entered
    }
}
