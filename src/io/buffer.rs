//! One read buffer for a whole loop, so that an idle connection holds none.

use crate::runtime::Core;
use std::cell::Cell;

const SIZE: usize = 64 << 10;

#[derive(Default)]
pub(crate) struct ReadBuffer(Cell<Option<Box<[u8]>>>);

impl ReadBuffer {
    pub fn with<R>(core: &Core, use_it: impl FnOnce(&mut [u8]) -> R) -> R {
        let shared = core.local(ReadBuffer::default);
        // Taken out, so that a use inside a use gets a buffer of its own.
        let mut buffer = shared.0.take().unwrap_or_else(|| vec![0; SIZE].into());
        let result = use_it(&mut buffer);
        shared.0.set(Some(buffer));
        result
    }
}
