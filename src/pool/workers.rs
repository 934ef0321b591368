//! Threads that take items from one channel. They start as the work asks for them.

use crate::error::Context;
use crossbeam_channel::{Receiver, Sender};
use std::{io, thread};

/// The threads end when every sender has gone, and they have finished what is in the channel.
pub(super) struct Workers<T> {
    pub sender: Sender<T>,
    pub receiver: Receiver<T>,
    started: usize,
    limit: usize,
}

impl<T: Send + 'static> Workers<T> {
    pub fn new(limit: usize) -> Self {
        let (sender, receiver) = crossbeam_channel::unbounded();
        Workers { sender, receiver, started: 0, limit }
    }

    /// Makes sure of `wanted` threads, up to the limit. `make_handler` says what a new one does with
    /// an item. If the system refuses a thread, this fails only when there is none at all.
    pub fn grow_to<F: FnMut(T) + Send + 'static>(
        &mut self,
        wanted: usize,
        make_handler: impl Fn() -> F,
    ) -> io::Result<()> {
        while self.started < wanted.min(self.limit) {
            match self.start_thread(make_handler()) {
                Ok(()) => self.started += 1,
                Err(_) if self.started > 0 => break,
                refused => return refused.or_cannot(format_args!("start a pool thread")),
            }
        }
        Ok(())
    }

    pub fn send(&self, item: T) {
        self.sender.send(item).expect("`self` keeps a receiver");
    }

    #[cold]
    fn start_thread(&self, handle: impl FnMut(T) + Send + 'static) -> io::Result<()> {
        let items = self.receiver.clone();
        let work = move || items.into_iter().for_each(handle);
        thread::Builder::new().name("phaseloop-pool".into()).spawn(work).map(drop)
    }
}
