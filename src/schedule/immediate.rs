//! Callbacks for the check phase.

use crate::error::opaque_debug;
use crate::phase::callback::Callback;
use crate::runtime::observer::{Event, Kind, Place, Work};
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
    let id = queue_immediate(&core, "set_immediate", Location::caller(), Callback::new(f));
    Immediate { core, id }
}

#[inline(always)]
pub(crate) fn queue_immediate(core: &Core, name: &'static str, at: Place, f: Callback) -> u64 {
    let id = core.immediates.borrow_mut().push(f);
    core.report_created(Work::new(Kind::Immediate, id), name, at);
    id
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
        let callback = self.core.immediates.borrow_mut().remove(self.id);
        if callback.is_some() {
            self.core.report(|| Event::Released(self.work()));
        }
    }

    /// Sets whether it keeps the loop alive and awake. If not, it runs in any check phase that
    /// takes place anyway.
    pub fn set_ref(&self, referenced: bool) {
        if self.core.immediates.borrow_mut().set_ref(self.id, referenced) {
            self.core.report(|| Event::Referenced { work: self.work(), referenced });
        }
    }

    /// Whether it is still waiting, and referenced.
    pub fn has_ref(&self) -> bool {
        self.core.immediates.borrow_mut().has_ref(self.id)
    }

    fn work(&self) -> Work {
        Work::new(Kind::Immediate, self.id)
    }
}
