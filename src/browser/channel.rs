//! `MessageChannel`.

use crate::error::opaque_debug;
use crate::runtime::CallSite;
use crate::runtime::{Core, current};
use std::cell::RefCell;
use std::collections::VecDeque;
use std::panic::Location;
use std::rc::{Rc, Weak};

/// Two ports, each of which delivers to the other. Each message is a task, in the poll phase.
///
/// ```
/// phaseloop::run(|| {
///     let (near, far) = phaseloop::browser::message_channel();
///     near.post("hello");
///     far.on_message(|word| println!("{word}"));
/// })?;
/// # Ok::<(), phaseloop::Error>(())
/// ```
///
/// # Panics
/// If no loop is running on this thread.
#[track_caller]
pub fn message_channel<T: 'static>() -> (MessagePort<T>, MessagePort<T>) {
    let end = || Rc::new(End { waiting: RefCell::default(), handler: RefCell::default() });
    let (core, near, far) = (current::get(), end(), end());
    for end in [&near, &far] {
        core.local(Ends::default).add(Rc::<End<T>>::downgrade(end));
    }
    let port = MessagePort { own: near.clone(), other: far.clone(), core: core.clone() };
    (port, MessagePort { own: far, other: near, core })
}

/// One end of a [`message_channel`]. An open port does not keep the loop alive; a message on its way does.
pub struct MessagePort<T> {
    own: Rc<End<T>>,
    other: Rc<End<T>>,
    core: Rc<Core>,
}

type Handler<T> = Rc<RefCell<dyn FnMut(T)>>;

struct End<T> {
    /// Messages that came before there was a handler, with the lines that posted them.
    waiting: RefCell<VecDeque<(T, CallSite)>>,
    handler: RefCell<Option<Handler<T>>>,
}

trait Close {
    fn close(&self);
}

impl<T> Close for End<T> {
    fn close(&self) {
        drop((self.handler.take(), self.waiting.take()));
    }
}

/// A loop's ports, so that their handlers go with it, also one that holds its own port.
#[derive(Default)]
struct Ends(RefCell<Vec<Weak<dyn Close>>>);

impl Ends {
    fn add(&self, end: Weak<dyn Close>) {
        let mut ends = self.0.borrow_mut();
        if ends.len() == ends.capacity() {
            ends.retain(|end| end.strong_count() > 0);
            let open = ends.len();
            ends.reserve(open);
        }
        ends.push(end);
    }
}

impl Drop for Ends {
    fn drop(&mut self) {
        self.0.take().iter().filter_map(Weak::upgrade).for_each(|end| end.close());
    }
}

opaque_debug!(MessagePort<T>);

impl<T> Clone for MessagePort<T> {
    fn clone(&self) -> Self {
        MessagePort { own: self.own.clone(), other: self.other.clone(), core: self.core.clone() }
    }
}

impl<T: 'static> MessagePort<T> {
    /// Sends `message` to the other port, where it waits until there is a handler.
    #[track_caller]
    pub fn post(&self, message: T) {
        if self.other.handler.borrow().is_some() {
            self.deliver(self.other.clone(), message, Location::caller());
        } else {
            self.other.waiting.borrow_mut().push_back((message, Location::caller()));
        }
    }

    /// Sets the handler of this port's messages. Like `onmessage`, it replaces an earlier one,
    /// because a message has only one owner.
    pub fn on_message(&self, handler: impl FnMut(T) + 'static) {
        let _earlier = self.own.handler.replace(Some(Rc::new(RefCell::new(handler))));
        for (message, place) in self.own.waiting.take() {
            self.deliver(self.own.clone(), message, place);
        }
    }

    fn deliver(&self, to: Rc<End<T>>, message: T, place: CallSite) {
        self.core.scheduler.queue_message("MessagePort::post", place, move || {
            let handler = to.handler.borrow().clone();
            if let Some(handler) = handler {
                handler.borrow_mut()(message);
            }
        });
    }
}
