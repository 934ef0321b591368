//! Signals by callback.

use super::Signal;
use super::subscription::{Subscription, broadcast};
use crate::containers::Key;
use crate::error::opaque_debug;
use crate::runtime::{Message, Registration, current};
use crate::sys;
use std::cell::RefCell;
use std::collections::HashMap;
use std::io;
use std::panic::Location;
use std::rc::Rc;

/// Calls `f` in the poll phase each time that `signal` arrives, until the listener is closed.
///
/// # Errors
/// `InvalidInput` for a signal that cannot be caught: `KILL`, `STOP`, or a fault such as `SIGSEGV`.
///
/// # Panics
/// If no loop is running on this thread.
#[track_caller]
pub fn on(signal: Signal, f: impl FnMut(&Listener) + 'static) -> io::Result<Listener> {
    Listener::new("signal::on", signal, Rc::new(RefCell::new(f)))
}

/// Like [`on`], but the listener is closed before `f` is called.
///
/// # Errors
/// As for [`on`].
///
/// # Panics
/// If no loop is running on this thread.
#[track_caller]
pub fn once(signal: Signal, f: impl FnOnce() + 'static) -> io::Result<Listener> {
    let mut f = Some(f);
    let close_and_call = move |listener: &Listener| {
        listener.close();
        if let Some(f) = f.take() {
            f();
        }
    };
    Listener::new("signal::once", signal, Rc::new(RefCell::new(close_and_call)))
}

/// The handle of a signal's callback. Dropping it closes nothing.
#[derive(Clone)]
pub struct Listener {
    registration: Registration,
    callbacks: std::rc::Weak<Callbacks>,
}

opaque_debug!(Listener);

type OnSignal = Rc<RefCell<dyn FnMut(&Listener)>>;

/// A loop's open listeners, where a message from another thread can find them.
#[derive(Default)]
struct Callbacks(RefCell<HashMap<Key, (Listener, OnSignal)>>);

impl Listener {
    #[track_caller]
    fn new(name: &'static str, signal: Signal, on_signal: OnSignal) -> io::Result<Self> {
        let (core, bell) = (current::get(), sys::signal::bell()?);
        let registration = Registration::new(&core.reactor, name, Location::caller(), &bell)?;
        let (loop_id, key) = (core.id, registration.key());
        let hear = move |_| drop(loop_id.send(Message::Call(Box::new(move || call(key)))));
        let subscription = Subscription::new(signal, hear).inspect_err(|_| registration.close())?;
        registration.on_ready(move |_| {
            let _owned = (&bell, &subscription);
            broadcast();
        });
        registration.set_ref(false);
        let callbacks = core.local(Callbacks::default);
        let listener = Listener { registration, callbacks: Rc::downgrade(&callbacks) };
        callbacks.0.borrow_mut().insert(key, (listener.clone(), on_signal));
        Ok(listener)
    }

    /// Sets whether it keeps the loop alive. At first it does not.
    pub fn set_ref(&self, referenced: bool) {
        self.registration.set_ref(referenced);
    }

    /// Makes no further call, not even for a signal that has already arrived.
    pub fn close(&self) {
        self.registration.close();
        self.callbacks
            .upgrade()
            .and_then(|all| all.0.borrow_mut().remove(&self.registration.key()));
    }
}

fn call(key: Key) {
    let core = current::get();
    let found = core.local(Callbacks::default).0.borrow().get(&key).cloned();
    if let Some((listener, on_signal)) = found {
        let work = listener.registration.work();
        core.scheduler.observers.run(work, || on_signal.borrow_mut()(&listener));
    }
}
