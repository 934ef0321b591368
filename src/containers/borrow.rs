//! Borrowing the loop's state for one step only.

use std::cell::RefCell;

/// Calls `use_it` on the state, and ends the borrow before the caller goes on.
///
/// A plain `borrow_mut` in the head of an `if let` or `while let` lasts through the body. If the
/// body calls or drops a user's value, and that calls back into the loop, the second borrow panics.
#[inline(always)]
pub(crate) fn briefly<T, R>(state: &RefCell<T>, use_it: impl FnOnce(&mut T) -> R) -> R {
    use_it(&mut state.borrow_mut())
}
