//! The callbacks of a Node-style handle, of all its events in one list, which keeps it small.

use crate::runtime::{Core, Flow};
use std::cell::RefCell;

pub(super) struct Callbacks<L>(RefCell<Vec<L>>);

impl<L> Default for Callbacks<L> {
    fn default() -> Self {
        Callbacks(RefCell::default())
    }
}

impl<L> Callbacks<L> {
    pub fn add(&self, listener: L) {
        let mut listeners = self.0.borrow_mut();
        listeners.reserve_exact(1);
        listeners.push(listener);
    }

    /// Offers each listener that is here now to `call`, then drains if the profile does so. Only the
    /// loop emits, so calls never nest.
    #[inline]
    pub fn emit(&self, core: &Core, mut call: impl FnMut(&mut L)) -> Flow {
        let mut listeners = self.0.take();
        let flow = listeners.iter_mut().try_for_each(|listener| core.guard(|| call(listener)));
        let added = self.0.replace(listeners);
        added.into_iter().for_each(|listener| self.add(listener));
        flow.and_then(|()| core.drain_between_callbacks())
    }

    pub fn clear(&self) {
        self.0.take();
    }
}
