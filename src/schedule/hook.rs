//! libuv's idle, prepare and check watchers: callbacks that run once in every turn.

use crate::error::opaque_debug;
use crate::runtime::{Core, Hooks, current};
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
    Hook::add(|core| &core.idle, "on_idle", f)
}

/// Runs `f` in every turn, just before the loop polls and perhaps sleeps.
///
/// # Panics
/// If no loop is running on this thread.
#[track_caller]
pub fn on_prepare(f: impl FnMut(&Hook) + 'static) -> Hook {
    Hook::add(|core| &core.prepare, "on_prepare", f)
}

/// Runs `f` in the check phase of every turn, after the immediates.
///
/// # Panics
/// If no loop is running on this thread.
#[track_caller]
pub fn on_check(f: impl FnMut(&Hook) + 'static) -> Hook {
    Hook::add(|core| &core.check, "on_check", f)
}

/// The handle of an [`on_idle`], [`on_prepare`] or [`on_check`] callback.
///
/// A hook keeps the loop alive until it is cleared or unreferenced; dropping the handle does neither.
/// The hooks of a phase run in the order added, and one that is added by another waits a turn.
#[derive(Clone)]
pub struct Hook {
    core: Rc<Core>,
    hooks: PickHooks,
    id: u64,
}

opaque_debug!(Hook);

/// Picks one of a loop's three sets of hooks.
type PickHooks = fn(&Core) -> &Hooks;

impl Hook {
    #[track_caller]
    fn add(hooks: PickHooks, name: &'static str, f: impl FnMut(&Hook) + 'static) -> Self {
        let (core, f) = (current::get(), RefCell::new(f));
        let callback = move |id| f.borrow_mut()(&Hook { core: current::get(), hooks, id });
        let id = hooks(&core).add(name, Location::caller(), callback);
        Hook { core, hooks, id }
    }

    /// Stops the hook for good, and drops its callback.
    pub fn clear(&self) {
        let _own_loop = current::ensure(&self.core);
        (self.hooks)(&self.core).clear(self.id);
    }

    /// Sets whether it keeps the loop alive.
    pub fn set_ref(&self, referenced: bool) {
        (self.hooks)(&self.core).set_ref(self.id, referenced);
    }

    /// Whether it keeps the loop alive.
    pub fn has_ref(&self) -> bool {
        (self.hooks)(&self.core).has_ref(self.id)
    }
}
