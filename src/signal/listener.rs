//! Signals by callback.

use super::Signal;
use super::subscription::{Subscription, broadcast};
use crate::error::opaque_debug;
use crate::phase::poll::Handler;
use crate::phase::table::Key;
use crate::runtime::mailbox::Message;
use crate::runtime::observer::{Kind, Work};
use crate::runtime::{Core, current};
use crate::sys;
use std::cell::RefCell;
use std::collections::HashMap;
use std::io::{self, PipeReader};
use std::os::fd::AsFd;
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
pub struct Listener(Rc<Listening>);

opaque_debug!(Listener);

type OnSignal = Rc<RefCell<dyn FnMut(&Listener)>>;

struct Listening {
    core: Rc<Core>,
    key: Key,
    /// `None` once closed.
    open: RefCell<Option<Open>>,
}

struct Open {
    _subscription: Subscription,
    bell: PipeReader,
    on_signal: OnSignal,
}

/// A loop's open listeners, where a message from another thread can find them.
#[derive(Default)]
struct Listeners(RefCell<HashMap<u64, Listener>>);

impl Listener {
    #[track_caller]
    fn new(name: &'static str, signal: Signal, on_signal: OnSignal) -> io::Result<Self> {
        let (core, bell) = (current::get(), sys::signal::bell()?);
        let (loop_id, key) = (core.id, core.watch(name, Location::caller(), bell.as_fd())?);
        let hear =
            move |_| drop(loop_id.send(Message::Call(Box::new(move |core| call(core, key)))));
        let _subscription =
            Subscription::new(signal, hear).inspect_err(|_| core.unwatch(key, bell.as_fd()))?;
        let open = RefCell::new(Some(Open { _subscription, bell, on_signal }));
        let listener = Listener(Rc::new(Listening { core: core.clone(), key, open }));
        core.set_handler(key, listener.0.clone());
        core.local(Listeners::default).0.borrow_mut().insert(key.to_bits(), listener.clone());
        listener.set_ref(false);
        Ok(listener)
    }

    /// Sets whether it keeps the loop alive. At first it does not.
    pub fn set_ref(&self, referenced: bool) {
        self.0.core.set_source_ref(self.0.key, referenced);
    }

    /// Makes no further call, not even for a signal that has already arrived.
    pub fn close(&self) {
        let Listening { core, key, open } = &*self.0;
        if let Some(open) = open.take() {
            core.unwatch(*key, open.bell.as_fd());
            core.local(Listeners::default).0.borrow_mut().remove(&key.to_bits());
        }
    }
}

fn call(core: &Core, key: Key) {
    let listener = core.local(Listeners::default).0.borrow().get(&key.to_bits()).cloned();
    let Some(listener) = listener else { return };
    let on_signal = listener.0.open.borrow().as_ref().map(|open| open.on_signal.clone());
    if let Some(on_signal) = on_signal {
        let work = Work::new(Kind::Descriptor, key.to_bits());
        core.on_behalf_of(work, || on_signal.borrow_mut()(&listener));
    }
}

impl Handler for Listening {
    fn ready(self: Rc<Self>) {
        broadcast();
    }

    fn abandon(&self) {
        self.open.take();
    }
}
