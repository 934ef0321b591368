//! A user's callback, with the context that it was made in.

use super::snapshot::{Snapshot, is_empty};
use crate::containers::Callback;
use crate::error::{Panic, catch};
use std::cell::Cell;
use std::mem::{ManuallyDrop, forget, take};
use std::panic::resume_unwind;

thread_local! {
    /// The context of the callback whose panic is on its way to the loop. It is empty at all other
    /// times, so it needs no destructor.
    static PANICKED_IN: Cell<ManuallyDrop<Option<Snapshot>>> =
        const { Cell::new(ManuallyDrop::new(None)) };
}

/// A callback that is called in its own context, and dropped in it too.
///
/// If it panics, whoever catches that must call [`context_of_panic`].
pub(crate) struct Bound<F> {
    context: Snapshot,
    /// `None` once it has been called for the last time.
    callback: Option<F>,
}

impl<F> Bound<F> {
    /// Binds it to the current context.
    pub fn new(callback: F) -> Self {
        Self::to(Snapshot::capture(), callback)
    }

    pub fn to(context: Snapshot, callback: F) -> Self {
        Bound { context, callback: Some(callback) }
    }

    pub fn call<R>(&mut self, call: impl FnOnce(&mut F) -> R) -> R {
        let callback = self.callback.as_mut().expect("only `call_once` takes it");
        run_callback(self.context.clone(), || call(callback))
    }

    #[inline]
    pub fn call_once<R>(mut self, call: impl FnOnce(F) -> R) -> R {
        let (context, callback) = (take(&mut self.context), self.callback.take());
        forget(self);
        let callback = callback.expect("it is taken only here");
        run_callback(context, || call(callback))
    }
}

impl<F> Drop for Bound<F> {
    fn drop(&mut self) {
        if let Some(callback) = self.callback.take() {
            self.context.run(|| drop(callback));
        }
    }
}

/// Like `Snapshot::run`. If `callback` panics, whoever catches that must call [`context_of_panic`].
pub(crate) fn run_callback<R>(context: Snapshot, callback: impl FnOnce() -> R) -> R {
    let _entered = context.enter();
    catch(callback).unwrap_or_else(|panic| note_panic(panic))
}

#[cold]
fn note_panic(panic: Panic) -> ! {
    PANICKED_IN.set(ManuallyDrop::new(Some(Snapshot::capture())));
    resume_unwind(panic)
}

/// The context of the callback whose panic has just been caught.
pub(crate) fn context_of_panic() -> Snapshot {
    ManuallyDrop::into_inner(PANICKED_IN.take()).unwrap_or_else(Snapshot::capture)
}

/// Binds a callback of one argument to the current context.
pub(crate) fn bind<A, R>(f: impl FnOnce(A) -> R) -> impl FnOnce(A) -> R {
    let bound = Bound::new(f);
    move |argument| bound.call_once(|f| f(argument))
}

/// Binds a callback for one of the loop's queues. The loop calls those in the empty context, so if
/// the current one is empty too, nothing needs to be stored.
#[inline(always)]
pub(crate) fn callback(f: impl FnOnce() + 'static) -> Callback {
    if is_empty() {
        return Callback::new(f);
    }
    let bound = Bound::new(f);
    Callback::new(|| bound.call_once(|f| f()))
}
