//! libuv's idle, prepare and check watchers: callbacks that run once in every turn.

use crate::error::opaque_debug;
use crate::phase::hooks::Hooks;
use crate::runtime::observer::{Event, Kind, Work};
use crate::runtime::{Core, current};
use std::cell::RefCell;
use std::panic::Location;
use std::rc::Rc;

/// Runs `f` in the idle phase of every turn, busy or not. Until it is cleared, the loop does not sleep.
///
/// ```
/// phaseloop::run(|| {
///     let mut slices = 0..3;
///     phaseloop::on_idle(move |hook| match slices.next() {
///         Some(slice) => println!("slice {slice} of a long computation"),
///         None => hook.clear(),
///     });
/// })?;
/// # Ok::<(), phaseloop::Error>(())
/// ```
///
/// # Panics
/// If no loop is running on this thread.
#[track_caller]
pub fn on_idle(f: impl FnMut(&Hook) + 'static) -> Hook {
    Hook::add(Kind::Idle, "on_idle", f)
}

/// Runs `f` in every turn, just before the loop polls and perhaps sleeps.
///
/// # Panics
/// If no loop is running on this thread.
#[track_caller]
pub fn on_prepare(f: impl FnMut(&Hook) + 'static) -> Hook {
    Hook::add(Kind::Prepare, "on_prepare", f)
}

/// Runs `f` in the check phase of every turn, after the immediates.
///
/// # Panics
/// If no loop is running on this thread.
#[track_caller]
pub fn on_check(f: impl FnMut(&Hook) + 'static) -> Hook {
    Hook::add(Kind::Check, "on_check", f)
}

/// The handle of an [`on_idle`], [`on_prepare`] or [`on_check`] callback.
///
/// A hook keeps the loop alive until it is cleared or unreferenced; dropping the handle does neither.
/// The hooks of a phase run in the order added, and one that is added by another waits a turn.
#[derive(Clone)]
pub struct Hook {
    core: Rc<Core>,
    kind: Kind,
    id: u64,
}

opaque_debug!(Hook);

fn hooks(core: &Core, kind: Kind) -> &RefCell<Hooks> {
    match kind {
        Kind::Idle => &core.idle,
        Kind::Prepare => &core.prepare,
        _ => &core.check,
    }
}

impl Hook {
    #[track_caller]
    fn add(kind: Kind, name: &'static str, f: impl FnMut(&Hook) + 'static) -> Self {
        let (core, f) = (current::get(), RefCell::new(f));
        let callback = move |id| f.borrow_mut()(&Hook { core: current::get(), kind, id });
        let id = hooks(&core, kind).borrow_mut().add(Rc::new(callback));
        core.report_created(Work::new(kind, id), name, Location::caller());
        Hook { core, kind, id }
    }

    /// Stops the hook for good, and drops its callback.
    pub fn clear(&self) {
        let _own_loop = current::ensure(&self.core);
        let callback = hooks(&self.core, self.kind).borrow_mut().remove(self.id);
        if callback.is_some() {
            self.core.report(|| Event::Released(self.work()));
        }
    }

    /// Sets whether it keeps the loop alive.
    pub fn set_ref(&self, referenced: bool) {
        if hooks(&self.core, self.kind).borrow_mut().set_ref(self.id, referenced) {
            self.core.report(|| Event::Referenced { work: self.work(), referenced });
        }
    }

    /// Whether it keeps the loop alive.
    pub fn has_ref(&self) -> bool {
        hooks(&self.core, self.kind).borrow().has_ref(self.id)
    }

    fn work(&self) -> Work {
        Work::new(self.kind, self.id)
    }
}
