//! What stands in for `span.rs` without the feature `tracing`.

#[derive(Clone, Default)]
pub(super) struct Span(());

pub(super) struct Entered;

impl Span {
    #[inline]
    pub fn current() -> Self {
        Span(())
    }

    #[inline]
    pub fn has_current() -> bool {
        false
    }

    #[inline]
    pub fn enter(self) -> Entered {
        Entered
    }
}
