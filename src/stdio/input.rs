//! Bytes that come from another process.

use crate::error::{Context as _, opaque_debug};
use crate::fs::stream::Reader;
use crate::io::AsyncRead;
use crate::io::awaited::Async;
use crate::pool::{JobQueue, Threads};
use crate::request::Request;
use crate::scheduler::{CallSite, Part, current};
use crate::sys::child::PipeReader;
use crate::sys::stdio::{InputHandle, duplicate_input, probe_input, read_input};
use std::io::{self, Read};
use std::panic::Location;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

/// Standard input. Read through one handle only: it keeps what an abandoned read brought, and shares
/// nothing with another, or with `std::io::stdin`.
#[must_use]
#[track_caller]
pub fn stdin() -> Input {
    let stdin = Stdin { reader: Reader::default(), watched: None, site: Location::caller() };
    Input { source: Source::Stdin(stdin), referenced: true, is_waiting: false, until_end: None }
}

/// Standard input, or a child's output. Read it by `AsyncRead` or with [`on_data`](Input::on_data).
///
/// It keeps the loop alive only while a read waits. If you give up on a read, drop or unreference
/// this, and the loop is free to end. It is `Send`.
pub struct Input {
    source: Source,
    referenced: bool,
    is_waiting: bool,
    /// Dropped when the last byte has been taken, which tells a `Child` that this output has closed.
    until_end: Option<Box<dyn Send + Sync>>,
}

opaque_debug!(Input);

enum Source {
    Stdin(Stdin),
    /// No other process shares our end of a child's pipe, so it can be non-blocking.
    Pipe(Async<PipeReader>),
}

impl Input {
    pub(crate) fn of_pipe(pipe: Async<PipeReader>, until_end: Box<dyn Send + Sync>) -> Self {
        pipe.set_ref(false);
        let (source, until_end) = (Source::Pipe(pipe), Some(until_end));
        Input { source, referenced: true, is_waiting: false, until_end }
    }

    /// Sets whether a read that waits keeps the loop alive.
    pub fn set_ref(&mut self, referenced: bool) {
        self.referenced = referenced;
        if self.is_waiting {
            self.hold_loop(referenced);
        }
    }

    /// Whether a read that waits keeps the loop alive.
    pub fn has_ref(&self) -> bool {
        self.referenced
    }

    fn hold_loop(&self, holds: bool) {
        match &self.source {
            Source::Pipe(pipe) => pipe.set_ref(holds),
            Source::Stdin(stdin) => stdin.watched.iter().for_each(|fd| fd.set_ref(holds)),
        }
    }

    pub(super) fn poll_source(
        &mut self,
        cx: &mut Context<'_>,
        buf: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        let read = match &mut self.source {
            Source::Pipe(pipe) => pipe.poll_read_with(cx, |mut pipe| pipe.read(buf)),
            Source::Stdin(stdin) => stdin
                .poll_read(cx, buf)
                .map(|result| result.or_cannot(format_args!("read standard input"))),
        };
        self.is_waiting = read.is_pending();
        self.hold_loop(self.referenced && self.is_waiting);
        read
    }
}

impl AsyncRead for Input {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        if buf.is_empty() {
            return Poll::Ready(Ok(0));
        }
        let count = ready!(self.poll_source(cx, buf))?;
        if count == 0 {
            self.until_end = None;
        }
        Poll::Ready(Ok(count))
    }
}

struct Stdin {
    reader: Reader,
    /// A duplicate, made at the first wait. A file, which the poller would refuse, never waits.
    watched: Option<Async<InputHandle>>,
    site: CallSite,
}

impl Stdin {
    /// A thread does the read even when there is input: if another process takes that input first,
    /// the read blocks.
    fn poll_read(&mut self, cx: &mut Context<'_>, buf: &mut [u8]) -> Poll<io::Result<usize>> {
        loop {
            if self.reader.is_idle() {
                ready!(self.poll_readable(cx))?;
            }
            match ready!(self.reader.poll_read(cx, buf, start_read)) {
                // Another process took the input, and the descriptor is non-blocking.
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                result => return Poll::Ready(result),
            }
        }
    }

    fn poll_readable(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let watched = match &mut self.watched {
            Some(watched) => watched,
            None if probe_input().is_ok() => return Poll::Ready(Ok(())),
            none => {
                let duplicate = duplicate_input()?;
                none.insert(Async::named("stdio::stdin", self.site, duplicate)?)
            }
        };
        watched.poll_read_with(cx, |_| probe_input())
    }
}

/// A loop's queue for reads of standard input.
struct Reads(Arc<JobQueue>);

impl Part for Reads {}

fn start_read(length: usize) -> Request<Vec<u8>> {
    let reads = current::get().local(|| Reads(JobQueue::for_stream(Threads::Own)));
    Request::in_queue("stdio::stdin", &reads.0, move || {
        let mut bytes = Vec::with_capacity(length);
        read_input(&mut bytes).map(|_| bytes)
    })
}

crate::io::tokio_read!(Input);
