//! The three sets of ordering rules.

/// Whose order of callbacks a loop follows. `docs/ordering.md` has the exact rules.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Profile {
    /// Drains ticks and microtasks at every phase boundary: the classic model, which Node 10 came
    /// nearest to.
    #[default]
    PhaseBoundary,
    /// Drains after every callback, exactly as Node 24.
    Node,
    /// Drains after every task, with HTML's timer rules. Ticks, immediates and I/O still work.
    Browser,
}

impl Profile {
    pub(super) fn drains_after_each_callback(self) -> bool {
        self != Profile::PhaseBoundary
    }
}
