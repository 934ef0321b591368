//! Signals by callback.
//!
//! All the callbacks of a loop share one inbox, which keeps them in order. The first signal to land
//! in it sends the loop a message, and that message calls back for all that is there by then. So a
//! flood of signals puts one message in the loop's queue, and not one each.

use super::inbox::{Inbox, Tag};
use super::number::Signal;
use super::subscription::{Subscription, broadcast};
use crate::context::Bound;
use crate::error::opaque_debug;
use crate::messages::{LoopId, Message};
use crate::phase::poll::{Registered, Registration};
use crate::scheduler::{Part, Scheduler, current};
use crate::sys;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::io;
use std::panic::Location;
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::task::Wake;

/// Calls `f` in the poll phase each time that `signal` arrives, until the listener is closed.
///
/// # Errors
/// `InvalidInput` for a signal that cannot be caught: `KILL`, `STOP`, or a fault such as `SIGSEGV`.
///
/// # Panics
/// If no loop is running on this thread.
#[track_caller]
pub fn on(signal: Signal, f: impl FnMut(&Listener) + 'static) -> io::Result<Listener> {
    Listener::new("signal::on", signal, f)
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
    Listener::new("signal::once", signal, close_and_call)
}

/// The handle of a signal's callback. Dropping it closes nothing.
#[derive(Clone)]
pub struct Listener {
    registration: Registration,
    callbacks: Weak<Callbacks>,
}

opaque_debug!(Listener);

type OnSignal = Rc<RefCell<dyn FnMut(&Listener)>>;

/// A loop's open listeners, and the signals that wait for them.
struct Callbacks {
    open: RefCell<BTreeMap<Tag, (Listener, OnSignal)>>,
    inbox: Arc<Inbox>,
    waker: Arc<LoopWaker>,
    /// The turn in which the signals in the inbox were first seen there.
    waiting_since: Cell<Option<u64>>,
}

impl Part for Callbacks {
    /// A loop that has nothing left to do does not poll again, so it would miss a signal that was
    /// caught during its last callback.
    fn before_exit(&self) {
        broadcast();
    }
}

/// Sends a loop the message that delivers its signals.
struct LoopWaker(LoopId);

impl Wake for LoopWaker {
    fn wake(self: Arc<Self>) {
        let _ = self.0.send(Message::Call(Box::new(|| Callbacks::of(&current::get()).deliver())));
    }
}

impl Listener {
    #[track_caller]
    fn new(
        name: &'static str,
        signal: Signal,
        f: impl FnMut(&Listener) + 'static,
    ) -> io::Result<Self> {
        let (scheduler, notifier) = (current::get(), sys::signal::notifier()?);
        let notifier = Registered::new(name, Location::caller(), notifier)?;
        let registration = notifier.registration().clone();
        let (callbacks, tag) = (Callbacks::of(&scheduler), registration.key().to_bits());
        let subscription = Subscription::new(signal, &callbacks.inbox, tag)?;
        registration.on_ready(move |registration| {
            let _owned = (&notifier, &subscription);
            Callbacks::on_ready(registration);
        });
        registration.set_ref(false);
        let listener = Listener { registration, callbacks: Rc::downgrade(&callbacks) };
        let mut f = Bound::new(f);
        let on_signal = Rc::new(RefCell::new(move |listener: &_| f.call(|f| f(listener))));
        callbacks.open.borrow_mut().insert(tag, (listener.clone(), on_signal));
        Ok(listener)
    }

    /// Sets whether it keeps the loop alive. At first it does not.
    pub fn set_ref(&self, referenced: bool) {
        self.registration.set_ref(referenced);
    }

    /// Whether it keeps the loop alive. A closed one does not.
    pub fn has_ref(&self) -> bool {
        self.registration.has_ref()
    }

    /// Makes no further call, not even for a signal that has already arrived.
    pub fn close(&self) {
        self.registration.close();
        let tag = self.registration.key().to_bits();
        self.callbacks.upgrade().and_then(|callbacks| callbacks.open.borrow_mut().remove(&tag));
    }
}

impl Callbacks {
    fn of(scheduler: &Scheduler) -> Rc<Self> {
        scheduler.local(|| {
            let (inbox, waker) = (Arc::new(Inbox::default()), Arc::new(LoopWaker(scheduler.id())));
            inbox.set_receiver(Some(waker.clone().into()));
            Callbacks { open: RefCell::default(), inbox, waker, waiting_since: Cell::new(None) }
        })
    }

    /// The message comes later in this poll phase, unless it is behind a flood of posts. A signal must
    /// not wait for those, so we look again in the next turn.
    fn on_ready(registration: &Registration) {
        broadcast();
        let scheduler = current::get();
        let (callbacks, turn) = (Callbacks::of(&scheduler), scheduler.turns());
        match callbacks.waiting_since.get() {
            _ if callbacks.inbox.len() == 0 => {}
            Some(since) if since < turn => callbacks.deliver(),
            _ => {
                callbacks.waiting_since.set(Some(turn));
                registration.request_dispatch();
            }
        }
    }

    /// Calls back for the signals that are here now. Those that come meanwhile send a new message.
    fn deliver(&self) {
        self.waiting_since.set(None);
        self.inbox.set_receiver(Some(self.waker.clone().into()));
        for tag in (0..self.inbox.len()).map_while(|_| self.inbox.take()) {
            let found = self.open.borrow().get(&tag).cloned();
            let Some((listener, on_signal)) = found else { continue };
            let (registration, listener) = (&listener.registration, &listener);
            let (scheduler, work) = (registration.scheduler(), registration.work());
            let call = || scheduler.run_as(work, move || on_signal.borrow_mut()(listener));
            if scheduler.call(call).is_err() {
                // The run is ending. The rest is kept for the next.
                return self.waker.wake_by_ref();
            }
        }
    }
}
