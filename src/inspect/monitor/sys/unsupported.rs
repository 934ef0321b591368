//! A system on which one thread cannot take another's stack.

use super::{Addresses, Call};
use std::io;
use std::time::Duration;

pub struct Thread;

/// There is never one.
pub enum Sampler {}

impl Thread {
    pub fn current() -> Self {
        Thread
    }

    pub fn blocked_in(&self) -> Option<Call> {
        None
    }

    pub fn sample_cpu(&self, _: Duration) -> io::Result<Sampler> {
        self.interrupt()
    }

    pub fn interrupt(&self) -> io::Result<Sampler> {
        let message = "only on Linux can the stack of another thread be taken";
        Err(io::Error::new(io::ErrorKind::Unsupported, message))
    }
}

impl Sampler {
    pub fn has_stacks(&self) -> bool {
        match *self {}
    }

    pub fn take_stacks(&self) -> Vec<Addresses> {
        match *self {}
    }
}
