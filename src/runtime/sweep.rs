//! Dropping all that a loop holds, when its runtime is dropped.

use crate::error::{Panic, catch};

/// Drops values one at a time, so that a `Drop` that panics keeps no other from running.
#[derive(Default)]
pub(super) struct Sweep {
    found_any: bool,
    first_panic: Option<Panic>,
}

impl Sweep {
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
