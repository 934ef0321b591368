//! How a server learns that its last connection has closed.

use crate::runtime::Core;
use crate::runtime::observer::Place;
use std::cell::RefCell;
use std::rc::Rc;

/// Shared by an open server and its open connections. The last to close drops it.
pub(super) struct Family {
    pub core: Rc<Core>,
    pub place: Place,
    pub on_close: RefCell<Vec<Box<dyn FnOnce()>>>,
}

impl Drop for Family {
    fn drop(&mut self) {
        for listener in self.on_close.take() {
            self.core.queue_close("Server::on_close", self.place, listener);
        }
    }
}
