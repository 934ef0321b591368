//! Callbacks for the check phase.

use crate::error::opaque_debug;
use crate::runtime::{Core, current};
use std::panic::Location;
use std::rc::Rc;

/// Runs `f` in the check phase. One that is set during that phase waits for the next turn.
///
/// ```
/// phaseloop::run(|| {
///     phaseloop::set_immediate(|| println!("after the poll phase"));
///     phaseloop::set_immediate(|| unreachable!()).clear();
/// })?;
/// # Ok::<(), phaseloop::Error>(())
/// ```
///
/// # Panics
/// If no loop is running on this thread.
#[inline]
#[track_caller]
pub fn set_immediate(f: impl FnOnce() + 'static) -> Immediate {
    let core = current::get();
    let id = core.immediates.set("set_immediate", Location::caller(), f);
    Immediate { core, id }
}

/// The handle of a [`set_immediate`] callback. Dropping it cancels nothing.
#[derive(Clone)]
pub struct Immediate {
    core: Rc<Core>,
    id: u64,
}

opaque_debug!(Immediate);

impl Immediate {
    /// Drops the callback, if it has not begun.
    pub fn clear(&self) {
        let _own_loop = current::ensure(&self.core);
        self.core.immediates.clear(self.id);
    }

    /// Sets whether it keeps the loop alive and awake. If not, it runs in any check phase that
    /// takes place anyway.
    pub fn set_ref(&self, referenced: bool) {
        self.core.immediates.set_ref(self.id, referenced);
    }

    /// Whether it is still waiting, and referenced.
    pub fn has_ref(&self) -> bool {
        self.core.immediates.has_ref(self.id)
    }
}
