//! What a request needs of the work behind it.

use crate::containers::Key;
use crate::error::Error;
use crate::messages::{LoopId, Message};
use crate::pool::Job;
use std::io;

/// Work whose result nobody wants, so that its type no longer matters.
pub(super) trait Fallible: Job {
    /// Its error, if it has ended with one. A panic is not one: that goes to the panic hooks.
    fn take_failure(&self) -> Option<io::Error>;
}

/// Work as its request sees it.
pub(super) trait Outcome<T>: Fallible {
    /// The result, or an error that says why there is none.
    fn take(&self) -> io::Result<T>;

    /// The request has been dropped, and is one that cancels then. Returns whether the work has ended.
    fn give_up(&self, _was_awaited: bool) -> bool {
        self.cancel(crate::sys::cancelled())
    }

    /// Has the end of the work reported to a second request too, which `open` opens. Does nothing if
    /// only the loop that started the work can bring it to an end.
    fn forward(&self, _open: &mut dyn FnMut() -> Address) {}
}

/// Where a loop keeps an open request.
#[derive(Clone, Copy)]
pub(super) struct Address {
    pub loop_id: LoopId,
    pub key: Key,
}

impl Address {
    /// Has the loop close the request and run its callback, from any thread.
    pub fn finish(self) {
        let _ = self.loop_id.send(Message::Finished(self.key));
    }
}

pub(super) fn loop_gone() -> io::Error {
    io::Error::other(Error::LoopGone)
}

pub(super) fn already_taken() -> io::Error {
    io::Error::other("the request has given its result already")
}
