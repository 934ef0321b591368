//! First in, first out: the shape of the tick, microtask, pending, poll and close queues.

use super::callback::Callback;
use super::trim::Trimmer;
use std::cell::RefCell;
use std::collections::VecDeque;

#[derive(Default)]
pub(crate) struct Queue(RefCell<VecDeque<Callback>>);

impl Queue {
    #[inline(always)]
    pub fn push(&self, callback: Callback) {
        self.0.borrow_mut().push_back(callback);
    }

    #[inline]
    pub fn pop(&self) -> Option<Callback> {
        self.0.borrow_mut().pop_front()
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.0.borrow().len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn trim(&self, trimmer: &mut Trimmer) {
        trimmer.visit(&mut *self.0.borrow_mut());
    }

    pub fn take_all(&self) -> VecDeque<Callback> {
        self.0.take()
    }
}
