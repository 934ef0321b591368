//! Where a callback-style socket came from, and how a server learns that its last one has closed.

use crate::context::Snapshot;
use crate::phase::poll::Reactor;
use crate::phase::timers::Timers;
use crate::scheduler::{CallSite, Lookup};
use std::cell::{Cell, RefCell};
use std::rc::Rc;

/// A server shares one with all its connections. A socket that connects has one to itself.
pub(super) struct Origin {
    pub reactor: Rc<Reactor>,
    pub timers: Rc<Timers>,
    /// The line that called `listen` or `connect`.
    pub site: CallSite,
    /// The context of that call, in which all listeners run. A dispatch from the reactor is in it already.
    pub context: Snapshot,
    pub is_tcp: bool,
    /// How many of those who share it are open, the server included.
    open: Cell<usize>,
    on_all_closed: RefCell<Vec<Box<dyn FnOnce()>>>,
}

impl Origin {
    #[track_caller]
    pub fn new(site: CallSite, is_tcp: bool) -> Rc<Self> {
        Rc::new(Origin {
            reactor: Reactor::current(),
            timers: Timers::current(),
            site,
            context: Snapshot::capture(),
            is_tcp,
            open: Cell::new(0),
            on_all_closed: RefCell::default(),
        })
    }

    pub fn note_opened(&self) {
        self.open.set(self.open.get() + 1);
    }

    pub fn note_closed(&self) {
        self.open.set(self.open.get() - 1);
        if self.open.get() == 0 {
            for listener in self.on_all_closed.take() {
                self.queue_close("Server::on_close", self.site, listener);
            }
        }
    }

    /// Queues `callback` in this context, whoever has caused the close.
    pub fn queue_close(
        &self,
        name: &'static str,
        site: CallSite,
        callback: impl FnOnce() + 'static,
    ) {
        self.context.run(|| self.reactor.queues().queue_close(name, site, callback));
    }

    pub fn on_all_closed(&self, site: CallSite, listener: impl FnOnce() + 'static) {
        if self.open.get() == 0 {
            self.queue_close("Server::on_close", site, listener);
        } else {
            self.on_all_closed.borrow_mut().push(Box::new(listener));
        }
    }
}
