//! The futures-io traits on top of pool jobs. A job cannot borrow the caller's buffer, and goes on
//! when the caller gives up; these two types bridge that, with one chunk in memory each.

use crate::request::Request;
use std::collections::VecDeque;
use std::io::{self, Read};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

/// The most that one job moves.
const CHUNK: usize = 1 << 20;

/// Awaits the request in `slot`, if there is one, and empties the slot.
pub(crate) fn poll_slot<T>(
    slot: &mut Option<Request<T>>,
    cx: &mut Context<'_>,
) -> Poll<io::Result<Option<T>>> {
    let Some(request) = slot else { return Poll::Ready(Ok(None)) };
    let result = ready!(Pin::new(request).poll(cx));
    *slot = None;
    Poll::Ready(result.map(Some))
}

/// Reads no further ahead than it is asked to. What an abandoned read brings is kept for the next.
#[derive(Default)]
pub(crate) struct Reader {
    job: Option<Request<Vec<u8>>>,
    unread: VecDeque<u8>,
}

impl Reader {
    /// Whether the next read will start a job.
    pub fn is_idle(&self) -> bool {
        self.job.is_none() && self.unread.is_empty()
    }

    /// `start` begins a job that reads up to so many bytes.
    pub fn poll_read(
        &mut self,
        cx: &mut Context<'_>,
        buf: &mut [u8],
        start: impl FnOnce(usize) -> Request<Vec<u8>>,
    ) -> Poll<io::Result<usize>> {
        if buf.is_empty() {
            return Poll::Ready(Ok(0));
        }
        if self.is_idle() {
            self.job = Some(start(buf.len().min(CHUNK)));
        }
        if let Some(bytes) = ready!(poll_slot(&mut self.job, cx))? {
            self.unread = bytes.into();
        }
        Poll::Ready(self.unread.read(buf))
    }
}

/// Reports a write only when the kernel has it, so there is nothing to lose by not flushing.
#[derive(Default)]
pub(crate) struct Writer {
    job: Option<Request<usize>>,
    /// What the job is writing.
    bytes: Arc<[u8]>,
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
            match ready!(poll_slot(&mut self.job, cx))? {
                // Other bytes mean that the caller gave up on that write, and this is a new one.
                Some(count) if buf.starts_with(&self.bytes[..count]) => {
                    return Poll::Ready(Ok(count));
                }
                _ if buf.is_empty() => return Poll::Ready(Ok(0)),
                _ => {
                    self.bytes = buf[..buf.len().min(CHUNK)].into();
                    self.job = Some(start(self.bytes.clone()));
                }
            }
        }
    }

    /// Waits for an abandoned write.
    pub fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        poll_slot(&mut self.job, cx).map_ok(drop)
    }
}
