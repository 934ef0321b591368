//! Streaming a file that the kernel has in memory, without the pool.
//!
//! A pool job needs a buffer of its own, a copy out of that, and two switches between threads. Where
//! the kernel promises not to wait for a disk, the loop's thread reads straight into the caller's
//! buffer instead. The read still waits for the poll phase, as a job's would. So callbacks keep their
//! order, and a task that streams a large file lets the loop turn between chunks.

use super::open::OpenFile;
use super::stream::CHUNK;
use crate::request::Request;
use crate::scheduler::current;
use crate::sys;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

#[derive(Default)]
pub(super) struct CachedReader {
    /// A request with no work, which finishes in the next poll phase.
    next_poll_phase: Option<Request<()>>,
}

impl CachedReader {
    /// Gives `None` if the pool has to do this read.
    pub fn poll_read(
        &mut self,
        cx: &mut Context<'_>,
        open: &mut OpenFile,
        buf: &mut [u8],
    ) -> Poll<Option<usize>> {
        // On the virtual clock, a run must not depend on what happens to be cached.
        if buf.is_empty() || !open.may_read_cached || current::get().clock().is_virtual() {
            return Poll::Ready(None);
        }
        // A wait that another loop began would not end on this one.
        self.next_poll_phase.take_if(|request| request.belongs_to_another_loop());
        let request = self.next_poll_phase.get_or_insert_with(|| {
            let (request, completer) = Request::pending("File::poll_read");
            completer.complete(Ok(()));
            request
        });
        let waited = ready!(Pin::new(request).poll(cx));
        self.next_poll_phase = None;
        // The read must not overtake an operation that was asked for before it.
        if waited.is_err() || !open.queue.is_idle() {
            return Poll::Ready(None);
        }
        let limit = buf.len().min(CHUNK);
        let file = open.shared.at_position();
        let read = file.and_then(|file| sys::fs::read_cached(file, &mut buf[..limit]));
        // If the error is real, the pool's read will meet it too, and report it.
        open.may_read_cached =
            !read.as_ref().is_err_and(|error| error.kind() != io::ErrorKind::WouldBlock);
        Poll::Ready(read.ok())
    }
}
