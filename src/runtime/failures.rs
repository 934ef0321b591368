//! What follows when a callback panics, or a promise's rejection has no handler.
//!
//! If the program has added a hook for that kind of failure, the hook hears of it and the loop goes
//! on. If not, the failure is recorded, and [`Halted`] passes up through the turn until the run ends
//! with it. The queues stay as they were, so the runtime can run again.

use super::observer::{CallSite, Observers};
use super::sweep::Sweep;
use crate::context::Snapshot;
use crate::error::{Error, Panic, Reason, catch};
use std::cell::RefCell;
use std::rc::Rc;

/// The run must end now. [`Failures::take`] says why.
pub(crate) struct Halted;

/// Whether the loop may go on to its next callback.
pub(crate) type Flow = Result<(), Halted>;

pub(super) enum Failure {
    Error(Error),
    Panic(Panic),
}

/// Gives a rejected promise's reason, if it still has no handler.
type Rejection = Box<dyn FnOnce() -> Option<Reason>>;

#[derive(Default)]
pub(crate) struct Failures {
    first: RefCell<Option<Failure>>,
    /// The promises that were rejected with no handler, to be looked at when the drain ends.
    rejections: RefCell<Vec<Rejection>>,
    pub on_panic: RunHooks<Reason>,
    pub on_rejection: RunHooks<Reason>,
}

impl Failures {
    #[inline]
    pub fn flow(&self) -> Flow {
        if self.first.borrow().is_some() { Err(Halted) } else { Ok(()) }
    }

    /// Halts the run. The first failure is the one that it ends with.
    pub(super) fn record(&self, failure: Failure) -> Halted {
        if self.flow().is_ok() {
            self.first.replace(Some(failure));
        }
        Halted
    }

    pub(super) fn take(&self) -> Option<Failure> {
        self.first.take()
    }

    /// Runs a user's code. Its panic goes to the hooks, or else halts the run.
    #[inline]
    pub(super) fn guard(&self, observers: &Observers, callback: impl FnOnce()) -> Flow {
        if let Err(panic) = catch(callback) {
            self.handle_panic(observers, panic);
        }
        self.flow()
    }

    #[cold]
    fn handle_panic(&self, observers: &Observers, panic: Panic) {
        if self.on_panic.is_empty() {
            self.record(Failure::Panic(panic));
        } else {
            self.call_panic_hooks(observers, Reason::from_panic(panic));
        }
    }

    pub(super) fn call_panic_hooks(&self, observers: &Observers, reason: Reason) {
        for call in self.on_panic.calls(observers, reason) {
            if let Err(panic) = catch(call) {
                self.record(Failure::Panic(panic));
            }
        }
    }

    pub(super) fn add_rejection(&self, rejection: Rejection) {
        self.rejections.borrow_mut().push(rejection);
    }

    #[inline]
    pub(super) fn has_rejections(&self) -> bool {
        !self.rejections.borrow().is_empty()
    }

    /// As in Node, it is decided which rejections are unhandled before any hook runs.
    pub(super) fn report_rejections(&self, observers: &Observers) -> Flow {
        let mut reasons = Vec::new();
        for rejection in self.rejections.take() {
            let _ = self.guard(observers, || reasons.extend(rejection()));
        }
        for reason in reasons {
            if self.flow().is_err() {
                // The run has halted, so the next one reports this.
                self.add_rejection(Box::new(|| Some(reason)));
            } else if self.on_rejection.is_empty() {
                self.record(Failure::Error(Error::UnhandledRejection(reason)));
            } else {
                let mut calls = self.on_rejection.calls(observers, reason);
                let _ = calls.try_for_each(|call| self.guard(observers, call));
            }
        }
        self.flow()
    }

    pub(super) fn sweep(&self, sweep: &mut Sweep) {
        sweep.each(self.rejections.take(), drop);
        self.on_rejection.sweep(sweep);
        self.on_panic.sweep(sweep);
    }
}

type RunHook<A> = (Rc<RefCell<dyn FnMut(A)>>, &'static str, CallSite);

/// The hooks for one event of a whole run, such as a panic or its end, in the order added.
pub(crate) struct RunHooks<A>(RefCell<Vec<RunHook<A>>>);

impl<A> Default for RunHooks<A> {
    fn default() -> Self {
        RunHooks(RefCell::default())
    }
}

impl<A: Clone + 'static> RunHooks<A> {
    pub fn add(&self, name: &'static str, site: CallSite, mut hook: impl FnMut(A) + 'static) {
        let context = Snapshot::capture();
        let hook = move |argument| context.run(|| hook(argument));
        self.0.borrow_mut().push((Rc::new(RefCell::new(hook)), name, site));
    }

    fn is_empty(&self) -> bool {
        self.0.borrow().is_empty()
    }

    /// A call of each hook that is here now.
    pub(super) fn calls(
        &self,
        observers: &Observers,
        argument: A,
    ) -> impl Iterator<Item = impl FnOnce()> {
        let hooks = self.0.borrow().clone();
        hooks.into_iter().map(move |(hook, name, site)| {
            let argument = argument.clone();
            move || observers.run_script(name, site, || hook.borrow_mut()(argument))
        })
    }

    pub(super) fn sweep(&self, sweep: &mut Sweep) {
        sweep.each(self.0.take(), drop);
    }
}
