//! A connection's stream, shared by hyper and the task that polls hyper.
//!
//! hyper flushes after every response. The wire gathers those writes, and the task sends them when
//! hyper has nothing more to do, so a batch of pipelined requests costs one system call. hyper's own
//! `pipeline_flush` does the like, but would buffer a streamed body without bound.

use hyper::rt::{Read, ReadBuf, ReadBufCursor, Write};
use std::io::{self, IoSlice};
use std::mem::{MaybeUninit, take};
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker, ready};

/// A write that would gather more than this goes to the stream, and feels its backpressure.
const MAX_GATHERED: usize = 16 * 1024;

/// What hyper would ask for in its first read.
const READ_AHEAD: usize = 8 * 1024;

/// A stream that can carry a connection. It is `Send` because hyper's upgrades demand it.
pub(super) trait Transport: Read + Write + Unpin + Send + 'static {}

impl<T: Read + Write + Unpin + Send + 'static> Transport for T {}

/// The task's end. Dropping it closes the stream, whoever holds the other.
pub(super) struct Wire<T>(Arc<Shared<T>>);

/// hyper's end, which an upgrade passes on to the application.
pub(super) struct Lent<T>(Arc<Shared<T>>);

struct Shared<T> {
    /// True while the task does the flushing. Outside the lock, since hyper flushes often.
    gathering: AtomicBool,
    state: Mutex<State<T>>,
}

struct State<T> {
    /// `None` once the task has closed it.
    stream: Option<T>,
    /// Read by the task, and not yet by hyper.
    ahead: Vec<u8>,
    gathered: Vec<u8>,
    unflushed: bool,
    traffic: Traffic,
    is_lent: bool,
    /// The task, waiting for the other end to be dropped.
    lender: Option<Waker>,
    /// Who waits on an upgraded stream, and must hear if the task closes it.
    reader: Option<Waker>,
    writer: Option<Waker>,
}

/// What has passed since the task last asked.
#[derive(Clone, Copy, Default)]
pub(super) struct Traffic {
    /// The client has taken bytes.
    pub sent: bool,
    /// hyper has read bytes, and written nothing after them.
    pub unanswered: bool,
}

impl<T> Shared<T> {
    fn lock(&self) -> MutexGuard<'_, State<T>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn is_gathering(&self) -> bool {
        self.gathering.load(Relaxed)
    }
}

fn open<T: Unpin>(stream: &mut Option<T>) -> io::Result<Pin<&mut T>> {
    let cut = || io::Error::new(io::ErrorKind::ConnectionAborted, "the server has closed");
    stream.as_mut().map(Pin::new).ok_or_else(cut)
}

impl<T: Transport> State<T> {
    fn poll_send_gathered(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        while !self.gathered.is_empty() {
            let count = ready!(open(&mut self.stream)?.poll_write(cx, &self.gathered))?;
            if count == 0 {
                return Poll::Ready(Err(io::ErrorKind::WriteZero.into()));
            }
            self.gathered.drain(..count);
            (self.traffic.sent, self.unflushed) = (true, true);
        }
        Poll::Ready(Ok(()))
    }

    fn poll_write_through(
        &mut self,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        ready!(self.poll_send_gathered(cx))?;
        let count = ready!(open(&mut self.stream)?.poll_write_vectored(cx, bufs))?;
        (self.traffic.sent, self.unflushed) = (true, true);
        Poll::Ready(Ok(count))
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_send_gathered(cx))?;
        if self.unflushed {
            ready!(open(&mut self.stream)?.poll_flush(cx))?;
            self.unflushed = false;
        }
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_flush(cx))?;
        open(&mut self.stream)?.poll_shutdown(cx)
    }

    fn poll_read_ahead(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<usize>> {
        let mut scratch = [MaybeUninit::uninit(); READ_AHEAD];
        let mut buf = ReadBuf::uninit(&mut scratch);
        ready!(open(&mut self.stream)?.poll_read(cx, buf.unfilled()))?;
        self.ahead.extend_from_slice(buf.filled());
        Poll::Ready(Ok(buf.filled().len()))
    }
}

impl<T: Transport> Wire<T> {
    pub fn new(stream: T) -> Self {
        let state = State {
            stream: Some(stream),
            ahead: Vec::new(),
            gathered: Vec::new(),
            unflushed: false,
            traffic: Traffic::default(),
            is_lent: false,
            lender: None,
            reader: None,
            writer: None,
        };
        Wire(Arc::new(Shared { gathering: AtomicBool::new(true), state: Mutex::new(state) }))
    }

    pub fn lend(&self) -> Lent<T> {
        self.0.lock().is_lent = true;
        Lent(self.0.clone())
    }

    /// Reads until it is clear whether the stream begins with `prefix`. hyper still gets those bytes.
    pub fn poll_starts_with(&self, cx: &mut Context<'_>, prefix: &[u8]) -> Poll<io::Result<bool>> {
        let mut state = self.0.lock();
        while state.ahead.len() < prefix.len() && prefix.starts_with(&state.ahead) {
            if ready!(state.poll_read_ahead(cx))? == 0 {
                return Poll::Ready(Err(io::ErrorKind::UnexpectedEof.into()));
            }
        }
        Poll::Ready(Ok(state.ahead.starts_with(prefix)))
    }

    /// Whether the client has stopped sending, for the times when hyper does not read.
    pub fn has_ended(&self, cx: &mut Context<'_>) -> io::Result<bool> {
        let mut state = self.0.lock();
        if !state.ahead.is_empty() {
            return Ok(false);
        }
        let polled = state.poll_read_ahead(cx)?;
        if !state.ahead.is_empty() {
            // hyper may be waiting for these very bytes, and the stream will not announce them again.
            cx.waker().wake_by_ref();
        }
        Ok(polled == Poll::Ready(0))
    }

    /// Sends what the stream will take of the gathered writes. It must follow every poll of hyper.
    pub fn send(&self, cx: &mut Context<'_>) -> io::Result<Traffic> {
        let mut state = self.0.lock();
        let _may_be_pending = state.poll_flush(cx)?;
        Ok(take(&mut state.traffic))
    }

    /// Adds bytes of the task's own to the gathered writes.
    pub fn gather(&self, bytes: &[u8]) {
        self.0.lock().gathered.extend_from_slice(bytes);
    }

    /// Flushes, and leaves later flushes to whoever writes. For when hyper is done.
    pub fn poll_stop_gathering(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.gathering.store(false, Relaxed);
        self.0.lock().poll_flush(cx)
    }

    pub fn is_lent(&self) -> bool {
        self.0.lock().is_lent
    }

    /// Waits until the other end has been dropped.
    pub fn poll_returned(&self, cx: &mut Context<'_>) -> Poll<()> {
        let mut state = self.0.lock();
        state.lender = state.is_lent.then(|| cx.waker().clone());
        if state.is_lent { Poll::Pending } else { Poll::Ready(()) }
    }

    /// Reads and forgets, until the client stops sending.
    pub fn poll_discard(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let mut state = self.0.lock();
        while ready!(state.poll_read_ahead(cx))? > 0 {
            state.ahead.clear();
        }
        Poll::Ready(Ok(()))
    }
}

impl<T> Drop for Wire<T> {
    fn drop(&mut self) {
        let mut state = self.0.lock();
        let (_stream, waiters) = (state.stream.take(), [state.reader.take(), state.writer.take()]);
        drop(state);
        waiters.into_iter().flatten().for_each(Waker::wake);
    }
}

impl<T> Drop for Lent<T> {
    fn drop(&mut self) {
        let mut state = self.0.lock();
        state.is_lent = false;
        let lender = state.lender.take();
        drop(state);
        lender.into_iter().for_each(Waker::wake);
    }
}

impl<T: Transport> Lent<T> {
    #[inline(always)]
    fn as_writer<R>(
        &self,
        cx: &mut Context<'_>,
        poll: impl FnOnce(&mut State<T>, &mut Context<'_>) -> Poll<R>,
    ) -> Poll<R> {
        let mut state = self.0.lock();
        let polled = poll(&mut state, cx);
        if polled.is_pending() && !self.0.is_gathering() {
            state.writer = Some(cx.waker().clone());
        }
        polled
    }
}

impl<T: Transport> Read for Lent<T> {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        mut buf: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        let mut state = self.0.lock();
        let polled = if state.ahead.is_empty() {
            open(&mut state.stream)?.poll_read(cx, buf)
        } else {
            let count = buf.remaining().min(state.ahead.len());
            buf.put_slice(&state.ahead[..count]);
            state.ahead = state.ahead.split_off(count);
            Poll::Ready(Ok(()))
        };
        state.traffic.unanswered |= polled.is_ready();
        if polled.is_pending() && !self.0.is_gathering() {
            state.reader = Some(cx.waker().clone());
        }
        polled
    }
}

impl<T: Transport> Write for Lent<T> {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(buf)])
    }

    #[inline(always)]
    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.as_writer(cx, |state, cx| {
            state.traffic.unanswered = false;
            let size = bufs.iter().map(|buf| buf.len()).sum();
            if !self.0.is_gathering() || state.gathered.len() + size > MAX_GATHERED {
                return state.poll_write_through(cx, bufs);
            }
            bufs.iter().for_each(|buf| state.gathered.extend_from_slice(buf));
            Poll::Ready(Ok(size))
        })
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    #[inline]
    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.0.is_gathering() {
            Poll::Ready(Ok(()))
        } else {
            self.as_writer(cx, State::poll_flush)
        }
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.as_writer(cx, State::poll_shutdown)
    }
}
