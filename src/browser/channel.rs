//! `MessageChannel`: two ports, each of which posts to the other.

use super::weak_list::WeakList;
use crate::error::opaque_debug;
use crate::phase::queues::Queues;
use crate::scheduler::{CallSite, Lookup, Part, current};
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::panic::Location;
use std::rc::Rc;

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
    let end = || {
        Rc::new(End {
            waiting: RefCell::default(),
            handler: RefCell::default(),
            ports: Cell::new(1),
        })
    };
    let (scheduler, near, far) = (current::get(), end(), end());
    for end in [&near, &far] {
        scheduler.local(Ends::default).0.push(Rc::<End<T>>::downgrade(end));
    }
    let port = MessagePort { own: near.clone(), other: far.clone(), queues: Queues::current() };
    (port, MessagePort { own: far, other: near, queues: Queues::current() })
}

/// One end of a [`message_channel`]. An open port does not keep the loop alive; a message on its way does.
pub struct MessagePort<T> {
    own: Rc<End<T>>,
    other: Rc<End<T>>,
    queues: Rc<Queues>,
}

type Handler<T> = Rc<RefCell<dyn FnMut(T)>>;

struct End<T> {
    /// Messages that came before there was a handler, with the lines that posted them.
    waiting: RefCell<VecDeque<(T, CallSite)>>,
    handler: RefCell<Option<Handler<T>>>,
    /// How many clones of this end's port there are. With none, no handler can be set any more.
    ports: Cell<usize>,
}

trait Close {
    fn close(&self);
}

impl<T> Close for End<T> {
    fn close(&self) {
        drop((self.handler.take(), self.waiting.take()));
    }
}

/// All the ends of a loop's channels. A handler often holds its own port, and nothing would free such
/// a cycle, so the loop drops every handler when it is dropped itself.
#[derive(Default)]
struct Ends(WeakList<dyn Close>);

impl Part for Ends {}

impl Drop for Ends {
    fn drop(&mut self) {
        self.0.take_all().for_each(|end| end.close());
    }
}

opaque_debug!(MessagePort<T>);

impl<T> Clone for MessagePort<T> {
    fn clone(&self) -> Self {
        self.own.ports.set(self.own.ports.get() + 1);
        MessagePort {
            own: self.own.clone(),
            other: self.other.clone(),
            queues: self.queues.clone(),
        }
    }
}

impl<T> Drop for MessagePort<T> {
    fn drop(&mut self) {
        self.own.ports.set(self.own.ports.get() - 1);
        if self.own.ports.get() == 0 {
            drop(self.own.waiting.take());
        }
    }
}

impl<T: 'static> MessagePort<T> {
    /// Sends `message` to the other port, where it waits until there is a handler. If that port has
    /// been dropped without one, the message is dropped too.
    #[track_caller]
    pub fn post(&self, message: T) {
        if self.other.handler.borrow().is_some() {
            self.deliver(self.other.clone(), message, Location::caller());
        } else if self.other.ports.get() > 0 {
            self.other.waiting.borrow_mut().push_back((message, Location::caller()));
        }
    }

    /// Sets the handler of this port's messages. Like `onmessage`, it replaces an earlier one,
    /// because a message has only one owner.
    pub fn on_message(&self, handler: impl FnMut(T) + 'static) {
        let _earlier = self.own.handler.replace(Some(Rc::new(RefCell::new(handler))));
        for (message, site) in self.own.waiting.take() {
            self.deliver(self.own.clone(), message, site);
        }
    }

    fn deliver(&self, to: Rc<End<T>>, message: T, site: CallSite) {
        self.queues.queue_message("MessagePort::post", site, move || {
            let handler = to.handler.borrow().clone();
            if let Some(handler) = handler {
                handler.borrow_mut()(message);
            }
        });
    }
}
