//! The futures-io traits on top of pool jobs.
//!
//! The traits assume that a call which returns `Pending` has done nothing, and may never be repeated.
//! But a job cannot borrow the caller's buffer, and goes on when the caller gives up. [`Reader`] and
//! [`Writer`] bridge that gap, with one chunk in memory each.

use crate::error::Error;
use crate::request::Request;
use std::collections::VecDeque;
use std::io::{self, Read};
use std::ops::Range;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

/// The most that one call moves.
pub(super) const CHUNK: usize = 1 << 20;

/// The request of an earlier poll, if it has not been seen to finish.
pub(crate) struct InFlight<T> {
    request: Option<Request<T>>,
    /// Whether another loop started it.
    has_moved: bool,
}

impl<T> Default for InFlight<T> {
    fn default() -> Self {
        InFlight { request: None, has_moved: false }
    }
}

impl<T> InFlight<T> {
    pub fn is_empty(&self) -> bool {
        self.request.is_none()
    }

    /// Returns the request that was in flight before.
    pub fn start(&mut self, request: Request<T>) -> Option<Request<T>> {
        self.has_moved = false;
        self.request.replace(request)
    }

    /// Waits for the request, on whichever loop polls now. It gives `None` if there is no request,
    /// or if the loop that started it was dropped before the work began.
    pub fn poll(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Option<T>>> {
        let Some(request) = &mut self.request else { return Poll::Ready(Ok(None)) };
        if request.belongs_to_another_loop() {
            request.move_to_running_loop();
            self.has_moved = true;
        }
        let result = ready!(Pin::new(request).poll(cx));
        self.request = None;
        match result {
            Err(error) if self.has_moved && is_loop_gone(&error) => Poll::Ready(Ok(None)),
            result => Poll::Ready(result.map(Some)),
        }
    }
}

fn is_loop_gone(error: &io::Error) -> bool {
    matches!(error.get_ref().and_then(|inner| inner.downcast_ref()), Some(Error::LoopGone))
}

/// Reads no further ahead than it is asked to. What an abandoned read brings is kept for the next.
#[derive(Default)]
pub(crate) struct Reader {
    job: InFlight<Vec<u8>>,
    unread: VecDeque<u8>,
}

impl Reader {
    /// Whether the next read will start a job.
    pub fn is_idle(&self) -> bool {
        self.job.is_empty() && self.unread.is_empty()
    }

    /// `start` begins a job that reads up to so many bytes.
    pub fn poll_read(
        &mut self,
        cx: &mut Context<'_>,
        buf: &mut [u8],
        start: impl Fn(usize) -> Request<Vec<u8>>,
    ) -> Poll<io::Result<usize>> {
        while self.unread.is_empty() && !buf.is_empty() {
            match ready!(self.job.poll(cx))? {
                Some(bytes) if bytes.is_empty() => break,
                Some(bytes) => self.unread = bytes.into(),
                None => drop(self.job.start(start(buf.len().min(CHUNK)))),
            }
        }
        let count = self.unread.read(buf);
        if self.unread.is_empty() {
            self.unread = VecDeque::new();
        }
        Poll::Ready(count)
    }
}

/// Reports a write only when the kernel has it, so there is nothing to lose by not flushing.
///
/// After `Pending`, the job writes bytes that the caller believes unwritten, and will offer again:
/// whole, in smaller pieces, or with more behind them. So we remember them, and count what matches as
/// written. Any other bytes mean that the caller has given up, and are a new write.
#[derive(Default)]
pub(crate) struct Writer {
    job: InFlight<usize>,
    /// What the latest job was given.
    bytes: Arc<[u8]>,
    /// The part of `bytes` that is written, though the caller has not been told so.
    unreported: Range<usize>,
}

impl Writer {
    /// `start` begins a job that makes one write.
    pub fn poll_write(
        &mut self,
        cx: &mut Context<'_>,
        buf: &[u8],
        start: impl Fn(Arc<[u8]>) -> Request<usize>,
    ) -> Poll<io::Result<usize>> {
        loop {
            let has_ended = ready!(self.poll_job(cx))?;
            let written = &self.bytes[self.unreported.clone()];
            let count = written.len().min(buf.len());
            let is_retry = (count > 0 || has_ended) && written[..count] == buf[..count];
            if is_retry || buf.is_empty() {
                self.unreported.start += count;
                if self.unreported.is_empty() {
                    self.forget();
                }
                return Poll::Ready(Ok(count));
            }
            (self.bytes, self.unreported) = (buf[..buf.len().min(CHUNK)].into(), 0..0);
            self.job.start(start(self.bytes.clone()));
        }
    }

    /// Waits for a write that was left pending. The caller may still retry it afterwards.
    pub fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_job(cx).map_ok(drop)
    }

    /// Takes no later write for a retry. Call it only when no job is in flight.
    pub fn forget(&mut self) {
        (self.bytes, self.unreported) = Default::default();
    }

    /// Returns whether a job has ended just now.
    fn poll_job(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<bool>> {
        let count = ready!(self.job.poll(cx))?;
        if let Some(count) = count {
            self.unreported = 0..count;
        }
        Poll::Ready(Ok(count.is_some()))
    }
}
