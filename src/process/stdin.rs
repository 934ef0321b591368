//! Writing to a child.

use crate::error::{Context as _, opaque_debug};
use crate::fs::stream::InFlight;
use crate::io::AsyncWrite;
use crate::io::awaited::Async;
use crate::request::Request;
use crate::sys::child::{PipeWriter, is_flushed};
use crate::task::spawn;
use std::io::{self, Write};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

/// A child's standard input. Write to it by `AsyncWrite` or with [`send`](ChildStdin::send).
///
/// Closing or dropping it ends the child's input, after all that was sent. If the child has stopped
/// reading, a write fails with `BrokenPipe`. It keeps the loop alive only while a write waits.
pub struct ChildStdin {
    /// `None` once closed. Shared with the sends under way.
    pipe: Option<Arc<Async<PipeWriter>>>,
    /// Finishes after the latest send, which the next write must wait for.
    last_send: InFlight<()>,
}

opaque_debug!(ChildStdin);

impl ChildStdin {
    pub(super) fn new(pipe: Async<PipeWriter>) -> Self {
        pipe.set_ref(false);
        ChildStdin { pipe: Some(Arc::new(pipe)), last_send: InFlight::default() }
    }

    /// Writes all of `bytes`, after what was sent before: `write_all` as a request.
    ///
    /// # Panics
    /// If no loop is running on this thread.
    #[track_caller]
    pub fn send(&mut self, bytes: impl Into<Vec<u8>>) -> Request<()> {
        let (request, completer) = Request::pending("ChildStdin::send");
        // The user takes the first request's result, so the next write waits on a second one.
        let (this_send, sent) = Request::pending("ChildStdin::send");
        let earlier_send = self.last_send.start(this_send);
        let (pipe, bytes) = (self.pipe.clone(), bytes.into());
        let write_all = async move {
            let (pipe, mut rest) = (pipe.ok_or(io::ErrorKind::BrokenPipe)?, &bytes[..]);
            // The request is what keeps the loop alive.
            pipe.set_ref(false);
            if let Some(earlier_send) = earlier_send {
                earlier_send.await?;
            }
            while !rest.is_empty() {
                rest = &rest[pipe.write_with(|mut pipe| pipe.write(rest)).await?..];
            }
            if !is_flushed(pipe.get_ref()) {
                pipe.write_with(|mut pipe| pipe.flush()).await?;
            }
            Ok(())
        };
        spawn(async {
            completer.complete(named(write_all.await));
            sent.complete(Ok(()));
        });
        request
    }

    /// Where a thread does the writing, it may still hold the last bytes.
    fn poll_pipe_flushed(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let Some(pipe) = &self.pipe else { return Poll::Ready(Ok(())) };
        let flushed = if is_flushed(pipe.get_ref()) {
            Poll::Ready(Ok(()))
        } else {
            pipe.poll_write_with(cx, |mut pipe| pipe.flush())
        };
        pipe.set_ref(flushed.is_pending());
        flushed.map(named)
    }
}

fn named<T>(result: io::Result<T>) -> io::Result<T> {
    result.or_cannot(format_args!("write to the child's standard input"))
}

impl AsyncWrite for ChildStdin {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        ready!(self.last_send.poll(cx))?;
        let Some(pipe) = &self.pipe else {
            return Poll::Ready(named(Err(io::ErrorKind::BrokenPipe.into())));
        };
        let written = pipe.poll_write_with(cx, |mut pipe| pipe.write(buf));
        pipe.set_ref(written.is_pending());
        written.map(named)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.last_send.poll(cx))?;
        self.poll_pipe_flushed(cx)
    }

    fn poll_close(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let flushed = ready!(self.poll_pipe_flushed(cx));
        self.pipe = None;
        flushed?;
        self.poll_flush(cx)
    }
}

crate::io::tokio_write!(ChildStdin, poll_close);
