//! The duties that every part of a loop has towards the whole.

use crate::containers::Trimmer;
use crate::error::{Panic, catch};
use std::any::Any;

/// A part of a loop, such as its timers. The loop calls these methods on each part in its list.
pub(crate) trait Part: Any {
    /// Shows `trimmer` each container that a burst of work can make grow.
    fn trim(&self, _trimmer: &mut Trimmer) {}

    /// Describes each of its references to the loop, as in "a timer". For error messages.
    fn describe_references(&self, _add: &mut dyn FnMut(String)) {}

    /// Nothing keeps the loop alive. A message that this sends to the loop still gets a turn.
    fn before_exit(&self) {}

    /// The runtime is being dropped: hand every user's value to `sweep`.
    fn sweep(&self, _sweep: &mut Sweep) {}
}

/// Drops values one at a time, so that a panic in one `Drop` does not prevent the others.
#[derive(Default)]
pub(crate) struct Sweep {
    found_any: bool,
    first_panic: Option<Panic>,
}

impl Sweep {
    /// Calls `end` on each value. It is usually `drop`.
    pub fn each<T>(&mut self, values: impl IntoIterator<Item = T>, end: impl Fn(T)) {
        for value in values {
            self.found_any = true;
            if let Err(panic) = catch(|| end(value)) {
                self.first_panic.get_or_insert(panic);
            }
        }
    }

    /// A `Drop` may schedule more work, so this repeats `pass` until it finds nothing.
    pub fn until_empty(&mut self, pass: impl Fn(&mut Sweep)) {
        self.found_any = true;
        while std::mem::take(&mut self.found_any) {
            pass(self);
        }
    }

    pub fn into_first_panic(self) -> Option<Panic> {
        self.first_panic
    }
}
