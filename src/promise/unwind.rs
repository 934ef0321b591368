//! Taking a chain of promises apart without recursion: a million links must fit a small stack.

use crate::containers::Callback;
use crate::error::catch;
use std::cell::RefCell;
use std::collections::VecDeque;
use std::mem::ManuallyDrop;

thread_local! {
    /// The steps that wait, while an outer call is at work. It has no destructor, so it can still
    /// be used while other thread-locals are being dropped.
    static STEPS: RefCell<ManuallyDrop<Option<VecDeque<Callback>>>> =
        const { RefCell::new(ManuallyDrop::new(None)) };
}

/// Runs `step` now or, from inside another step, once that one has returned.
pub(super) fn without_recursion(step: impl FnOnce() + 'static) {
    let is_outermost = STEPS.with_borrow_mut(|steps| {
        let is_outermost = steps.is_none();
        steps.get_or_insert_default().push_back(Callback::new(step));
        is_outermost
    });
    if !is_outermost {
        return;
    }
    let mut first_panic = None;
    while let Some(step) = STEPS.with_borrow_mut(|steps| steps.as_mut()?.pop_front()) {
        first_panic = first_panic.or(catch(|| step.call()).err());
    }
    STEPS.with_borrow_mut(|steps| **steps = None);
    if let Some(panic) = first_panic.filter(|_| !std::thread::panicking()) {
        std::panic::resume_unwind(panic);
    }
}
