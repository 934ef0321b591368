//! What follows when a callback panics, or a promise's rejection has no handler.
//!
//! If the program has added a hook for that kind of failure, the hook is called and the loop goes
//! on. If not, the failure is recorded, and [`Halted`] passes up through the turn until the run ends
//! with it. The queues stay as they were, so the runtime can run again.

use super::current;
use super::event::CallSite;
use super::state::{Failure, Flow, Halted, RunHooks, Scheduler};
use crate::context::context_of_panic;
use crate::error::{Error, Panic, Reason, catch};
use std::cell::RefCell;
use std::panic::Location;
use std::rc::Rc;

/// Adds a hook for promises that are rejected and have no handler when the drain ends.
/// Without one, such a rejection ends the run with an error. It also hears of a failed request or
/// connect that nobody listens for. It runs in the context of the work that has failed.
///
/// # Panics
/// If no loop is running on this thread.
#[track_caller]
pub fn on_unhandled_rejection(f: impl FnMut(Reason) + 'static) {
    let hooks = &current::get().rejection_hooks;
    add_hook(hooks, "on_unhandled_rejection", Location::caller(), f);
}

/// Adds a hook for the panics of callbacks, after which the loop goes on with nothing else lost.
/// Without one, the panic leaves `run`, as does a panic of the hook itself.
///
/// It also hears the panic of a task or pool job whose handle or request is gone. It runs in the
/// context of the work that has panicked.
///
/// ```
/// phaseloop::run(|| {
///     phaseloop::on_panic(|reason| eprintln!("carrying on after: {reason}"));
///     phaseloop::set_immediate(|| panic!("boom"));
/// })?;
/// # Ok::<(), phaseloop::Error>(())
/// ```
///
/// # Panics
/// If no loop is running on this thread.
#[track_caller]
pub fn on_panic(f: impl FnMut(Reason) + 'static) {
    add_hook(&current::get().panic_hooks, "on_panic", Location::caller(), f);
}

pub(crate) fn add_hook<A>(
    hooks: &RunHooks<A>,
    name: &'static str,
    site: CallSite,
    hook: impl FnMut(A) + 'static,
) {
    hooks.borrow_mut().push((Rc::new(RefCell::new(hook)), name, site));
}

impl Scheduler {
    /// Runs a user's code. If it panics, the panic goes to the hooks, or else halts the run.
    #[inline(always)]
    pub fn guard(&self, callback: impl FnOnce()) -> Flow {
        if let Err(panic) = catch(callback) {
            self.handle_panic(panic);
        }
        self.flow()
    }

    pub fn flow(&self) -> Flow {
        if self.is_halted.get() { Err(Halted) } else { Ok(()) }
    }

    /// Halts the run. The first failure is the one that it ends with.
    pub fn fail(&self, failure: Failure) -> Halted {
        if !self.is_halted.replace(true) {
            self.failure.set(Some(failure));
        }
        Halted
    }

    /// Why the run has halted, if it has. The next run can then start.
    pub fn take_failure(&self) -> Option<Failure> {
        self.is_halted.set(false);
        self.failure.take()
    }

    /// One call for each of the hooks that exist now.
    pub fn hook_calls<A: Clone>(
        &self,
        hooks: &RunHooks<A>,
        argument: A,
    ) -> impl Iterator<Item = impl FnOnce()> {
        hooks.borrow().clone().into_iter().map(move |(hook, name, site)| {
            let argument = argument.clone();
            move || self.run_script(name, site, || hook.borrow_mut()(argument))
        })
    }

    #[cold]
    fn handle_panic(&self, panic: Panic) {
        let context = context_of_panic();
        if self.panic_hooks.borrow().is_empty() {
            self.fail(Failure::Panic(panic));
        } else {
            context.run(|| self.call_panic_hooks(Reason::from_panic(panic)));
        }
    }

    pub(super) fn call_panic_hooks(&self, reason: Reason) {
        for call in self.hook_calls(&self.panic_hooks, reason) {
            if let Err(panic) = catch(call) {
                self.fail(Failure::Panic(panic));
            }
        }
    }

    pub(super) fn has_rejections(&self) -> bool {
        !self.rejections.borrow().is_empty()
    }

    /// As in Node, it is decided which rejections are unhandled before any hook runs.
    pub(super) fn report_rejections(&self) -> Flow {
        let mut reasons = Vec::new();
        for (context, rejection) in self.rejections.take() {
            let _ = self.guard(|| reasons.extend(rejection().map(|reason| (context, reason))));
        }
        for (context, reason) in reasons {
            if self.flow().is_err() {
                // The run has halted, so the next run reports this one.
                self.rejections.borrow_mut().push((context, Box::new(|| Some(reason))));
            } else if self.rejection_hooks.borrow().is_empty() {
                self.fail(Failure::Error(Error::UnhandledRejection(reason)));
            } else {
                let mut calls = self.hook_calls(&self.rejection_hooks, reason);
                let _ = context.run(|| calls.try_for_each(|call| self.guard(call)));
            }
        }
        self.flow()
    }
}
