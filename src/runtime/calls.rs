//! Queueing a user's callback, calling it, and what follows when it fails.

use super::observer::{Kind, Place};
use super::{Core, current};
use crate::error::{Error, Panic, Reason, catch};
use crate::phase::callback::Callback;
use crate::phase::queue::Queue;
use std::cell::RefCell;
use std::rc::Rc;

/// The run must end now. `Core::failure` says why.
pub(crate) struct Halted;

/// Whether the loop may go on to its next callback.
pub(crate) type Flow = Result<(), Halted>;

pub(super) enum Failure {
    Error(Error),
    Panic(Panic),
}

/// Gives a rejected promise's reason, if it still has no handler.
pub(super) type Rejection = Box<dyn FnOnce() -> Option<Reason>>;

type HookFn<A> = Rc<RefCell<dyn FnMut(A)>>;

/// The hooks of one kind, in the order added, each with its name and line.
pub(crate) struct HookList<A>(RefCell<Vec<(HookFn<A>, &'static str, Place)>>);

impl<A> Default for HookList<A> {
    fn default() -> Self {
        HookList(RefCell::default())
    }
}

impl<A: Clone + 'static> HookList<A> {
    pub fn add(&self, name: &'static str, place: Place, hook: impl FnMut(A) + 'static) {
        self.0.borrow_mut().push((Rc::new(RefCell::new(hook)), name, place));
    }

    fn is_empty(&self) -> bool {
        self.0.borrow().is_empty()
    }

    /// A call of each hook that is here now.
    pub(super) fn calls(&self, core: &Core, argument: A) -> impl Iterator<Item = impl FnOnce()> {
        let hooks = self.0.borrow().clone();
        hooks.into_iter().map(move |(hook, name, place)| {
            let argument = argument.clone();
            move || core.run_script(name, place, || hook.borrow_mut()(argument))
        })
    }

    pub(super) fn take_all(&self) -> Vec<HookFn<A>> {
        self.0.take().into_iter().map(|(hook, ..)| hook).collect()
    }
}

/// Queueing.
impl Core {
    #[inline(always)]
    pub fn queue_tick(&self, name: &'static str, place: Place, f: impl FnOnce() + 'static) {
        self.enqueue(&self.ticks, Kind::Tick, name, place, Callback::new(f));
    }

    #[inline(always)]
    pub fn queue_microtask(&self, name: &'static str, place: Place, f: impl FnOnce() + 'static) {
        self.enqueue(&self.microtasks, Kind::Microtask, name, place, Callback::new(f));
    }

    pub fn queue_pending(&self, name: &'static str, place: Place, f: impl FnOnce() + 'static) {
        self.enqueue(&self.pending, Kind::Pending, name, place, Callback::new(f));
    }

    pub fn queue_close(&self, name: &'static str, place: Place, f: impl FnOnce() + 'static) {
        self.enqueue(&self.closing, Kind::Close, name, place, Callback::new(f));
    }

    /// Queues `f` for the poll phase, and keeps the loop alive until then.
    pub fn queue_message(&self, name: &'static str, place: Place, f: impl FnOnce() + 'static) {
        self.holds.set(self.holds.get() + 1);
        let callback = Callback::new(move || {
            current::get().release_hold();
            f();
        });
        self.enqueue(&self.ready, Kind::Message, name, place, callback);
    }

    pub(super) fn release_hold(&self) {
        self.holds.set(self.holds.get() - 1);
    }

    /// Notes a promise that was rejected with no handler, to be looked at when the drain ends.
    pub fn queue_rejection(&self, unhandled: impl FnOnce() -> Option<Reason> + 'static) {
        if !self.is_gone() {
            self.rejections.borrow_mut().push(Box::new(unhandled));
        }
    }

    #[inline(always)]
    fn enqueue(
        &self,
        to: &Queue,
        kind: Kind,
        name: &'static str,
        place: Place,
        callback: Callback,
    ) {
        if self.swept.get() {
            drop(callback);
        } else if self.is_observed() {
            to.push(self.traced(self.new_work(kind, name, place), callback));
        } else {
            to.push(callback);
        }
    }
}

/// Calling.
impl Core {
    /// Runs a callback of a phase, then the drain if the profile has one there.
    #[inline(always)]
    pub fn call(&self, callback: impl FnOnce()) -> Flow {
        self.guard(callback)?;
        self.drain_between_callbacks()
    }

    #[inline(always)]
    pub fn drain_between_callbacks(&self) -> Flow {
        if self.profile.drains_after_each_callback() { self.drain() } else { Ok(()) }
    }

    /// Runs a user's code. Its panic goes to the hooks, or else halts the run.
    #[inline(always)]
    pub fn guard(&self, callback: impl FnOnce()) -> Flow {
        if let Err(panic) = catch(callback) {
            self.handle_panic(panic);
        }
        self.flow()
    }

    #[inline(always)]
    pub fn flow(&self) -> Flow {
        if self.failure.borrow().is_some() { Err(Halted) } else { Ok(()) }
    }

    /// Runs code that was never queued, under its own name.
    pub fn run_script<R>(&self, name: &'static str, place: Place, script: impl FnOnce() -> R) -> R {
        self.finishing(self.new_work(Kind::Script, name, place), script)
    }
}

/// Failing.
impl Core {
    /// The first failure is the one that the run ends with.
    pub(super) fn fail(&self, failure: Failure) -> Halted {
        if self.flow().is_ok() {
            self.failure.replace(Some(failure));
        }
        Halted
    }

    #[cold]
    fn handle_panic(&self, panic: Panic) {
        if self.on_panic.is_empty() {
            self.fail(Failure::Panic(panic));
        } else {
            self.call_panic_hooks(Reason::from_panic(panic));
        }
    }

    /// A task or job has panicked, and its handle is gone. The hooks hear of it, if there are any.
    pub fn report_orphaned_panic(&self, reason: Reason) {
        // Queued, because the handle may have been dropped inside one of those hooks.
        let report = move || current::get().call_panic_hooks(reason);
        if !self.is_gone() {
            self.ticks.push(Callback::new(report));
        }
    }

    fn call_panic_hooks(&self, reason: Reason) {
        for call in self.on_panic.calls(self, reason) {
            if let Err(panic) = catch(call) {
                self.fail(Failure::Panic(panic));
            }
        }
    }

    /// Which rejections are unhandled is settled before any hook runs, as in Node.
    pub(super) fn report_rejections(&self) -> Flow {
        if self.rejections.borrow().is_empty() {
            return Ok(());
        }
        let mut reasons = Vec::new();
        for rejection in self.rejections.take() {
            let _ = self.guard(|| reasons.extend(rejection()));
        }
        for reason in reasons {
            if self.flow().is_err() {
                // Kept for the next run.
                self.queue_rejection(|| Some(reason));
            } else if self.on_rejection.is_empty() {
                self.fail(Failure::Error(Error::UnhandledRejection(reason)));
            } else {
                let _ = self.on_rejection.calls(self, reason).try_for_each(|call| self.guard(call));
            }
        }
        self.flow()
    }
}
