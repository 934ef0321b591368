//! Hooks for a tool that must act before the virtual clock jumps, as `inspect::Link` does.

use super::Simulation;
use crate::scheduler::{CallSite, Lookup, current};
use std::net::SocketAddr;
use std::panic::Location;
use std::time::Duration;

/// What a [`before_jump`] hook tells the loop. Of several answers, the least counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Jump {
    /// End this poll phase with the clock where it is.
    Cancel,
    /// Wait for events for up to this long in real time, and then ask again.
    Postpone(Duration),
    /// The clock may move.
    Allow,
}

pub(super) type JumpHook = Box<dyn FnMut() -> Jump>;

/// Calls `hook` whenever the loop and tokio have nothing more to do, so that the virtual clock would
/// jump to the next timer. The hook may block. It keeps no loop alive, and is dropped with the runtime.
///
/// It is also called while there is no timer to jump to. If nothing then happens for
/// [`frozen_timeout`](crate::Builder::frozen_timeout), the run ends with
/// [`Error::Deadlock`](crate::Error::Deadlock). On the real clock it is never called.
///
/// ```
/// use phaseloop::observe::{Jump, before_jump};
/// use phaseloop::{Clock, Runtime, set_timeout, time};
///
/// Runtime::builder().clock(Clock::Virtual).build()?.run(|| {
///     set_timeout(std::time::Duration::from_secs(60), || ());
///     before_jump(|| {
///         assert!(time::elapsed().is_zero());
///         Jump::Allow
///     });
/// })?;
/// # Ok::<(), phaseloop::Error>(())
/// ```
///
/// # Panics
/// If no loop is running on this thread.
#[track_caller]
pub fn before_jump(hook: impl FnMut() -> Jump + 'static) {
    let (scheduler, site) = (current::get(), Location::caller());
    if let Some(simulation) = Simulation::of(scheduler.id()) {
        simulation.jump_hooks.borrow_mut().push(Box::new(hook));
        simulation.first_jump_hook.set(simulation.jump_hook_site().or(Some(site)));
        scheduler.wake();
    }
}

/// Whether the running loop is on the virtual clock, and has had a TCP listener of its own for
/// `address`. A [`before_jump`] hook need not wait for such a server.
pub fn serves(address: SocketAddr) -> bool {
    let accepts = |own: &SocketAddr| {
        own.port() == address.port() && (own.ip() == address.ip() || own.ip().is_unspecified())
    };
    Simulation::try_current().is_some_and(|it| it.listeners.borrow().iter().any(accepts))
}

impl Simulation {
    pub fn note_listener(&self, address: SocketAddr) {
        self.listeners.borrow_mut().insert(address);
    }

    /// The line that added the first hook, if there is one.
    pub fn jump_hook_site(&self) -> Option<CallSite> {
        self.first_jump_hook.get()
    }

    pub fn ask_jump_hooks(&self) -> Jump {
        // They are taken out, because a hook may add another.
        let mut hooks = self.jump_hooks.take();
        let answer = hooks.iter_mut().map(|hook| hook()).min();
        self.jump_hooks.borrow_mut().splice(..0, hooks);
        answer.unwrap_or(Jump::Allow)
    }
}
