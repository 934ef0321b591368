//! A connection's stream, shared by the protocol (hyper or h2) and the task that polls the protocol.
//!
//! The task holds the [`Wire`], and lends the protocol a [`Lent`]. Standing between the protocol and
//! the stream lets the task do three things:
//!
//! - **Gather writes.** hyper flushes after every response. The wire keeps small writes back, and the
//!   task sends them when the protocol has nothing more to do, so a batch of pipelined requests costs
//!   one system call. hyper's own `pipeline_flush` would buffer a streamed body without bound.
//! - **Watch.** [`Traffic`] says what one poll of the protocol did, which tells the task whom the
//!   connection waits for. The task may also read ahead; the protocol gets those bytes first.
//! - **Close.** The protocol's shutdown does nothing, so that the task can close without loss.
//!
//! An upgrade passes the `Lent` on to the application, maybe on another thread, which is why there is
//! a lock. From then on nothing is gathered, and a shutdown is a real one.

use super::pipeline::LatestRead;
use super::transport::Transport;
use super::unchecked;
use hyper::rt::{self, ReadBufCursor};
use std::io::{self, IoSlice};
use std::mem::{MaybeUninit, take};
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker, ready};
use tokio::io::ReadBuf;

/// A write that would gather more than this goes to the stream, and feels its backpressure.
const MAX_GATHERED: usize = 16 * 1024;

/// The size of each of hyper's buffers, before it grows.
const SMALL_BUFFER: usize = 8 * 1024;

/// The task's end.
pub(super) struct Wire(Arc<Shared>);

/// The protocol's end.
pub(super) struct Lent(Arc<Shared>);

/// The atomics are outside the lock, because every request uses them.
struct Shared {
    is_upgraded: AtomicBool,
    /// The HTTP/1 requests that have begun since hyper last read.
    requests_since_read: AtomicUsize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// `None` once the task has closed it.
    stream: Option<Box<dyn Transport>>,
    /// Read by the task, and not yet by the protocol.
    ahead: Vec<u8>,
    /// A read has met the end of the stream, or an error.
    input_ended: bool,
    latest_read: LatestRead,
    gathered: Vec<u8>,
    /// The stream has taken bytes since its last flush.
    unflushed: bool,
    total_sent: u64,
    traffic: Traffic,
    is_lent: bool,
    /// The task, waiting for an upgraded stream to be dropped.
    lender: Option<Waker>,
    /// Who waits on an upgraded stream, and must hear if the task closes it.
    reader: Option<Waker>,
    writer: Option<Waker>,
}

/// What has happened since the task last asked.
#[derive(Clone, Copy, Default)]
pub(super) struct Traffic {
    /// The protocol has read bytes.
    pub received: bool,
    /// The protocol has read bytes, and written nothing after them.
    pub unanswered: bool,
    /// The protocol has asked for bytes, and there were none.
    pub read_blocked: bool,
    /// The protocol has written, or has tried to.
    pub wrote: bool,
    /// The stream has taken bytes.
    pub sent: bool,
    /// The stream was too full to take all that it was offered.
    pub write_blocked: bool,
    /// The protocol has read or written more at once than hyper's first buffers hold.
    pub is_bulk: bool,
}

impl Shared {
    #[inline]
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[inline]
fn open(stream: &mut Option<Box<dyn Transport>>) -> io::Result<&mut Box<dyn Transport>> {
    let closed = || io::Error::new(io::ErrorKind::ConnectionAborted, "the server has closed");
    stream.as_mut().ok_or_else(closed)
}

/// Reading.
impl State {
    #[inline]
    fn poll_read(&mut self, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let polled = if self.ahead.is_empty() {
            self.poll_read_stream(cx, buf)
        } else {
            let count = buf.remaining().min(self.ahead.len());
            buf.put_slice(&self.ahead[..count]);
            self.ahead = self.ahead.split_off(count);
            Poll::Ready(Ok(()))
        };
        match polled {
            Poll::Ready(_) => (self.traffic.received, self.traffic.unanswered) = (true, true),
            Poll::Pending => self.traffic.read_blocked = true,
        }
        polled
    }

    #[inline]
    fn poll_read_stream(
        &mut self,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let room = buf.remaining();
        let result = ready!(open(&mut self.stream)?.poll_read(cx, buf));
        self.input_ended |= room > 0 && buf.remaining() == room;
        Poll::Ready(result)
    }

    /// Is ready with whether it got any bytes. If not, the input has ended.
    fn poll_read_ahead(&mut self, cx: &mut Context<'_>) -> Poll<bool> {
        if self.input_ended {
            return Poll::Ready(false);
        }
        let mut scratch = [MaybeUninit::uninit(); SMALL_BUFFER];
        let mut buf = ReadBuf::uninit(&mut scratch);
        // An error ends the input too. The caller asks the socket if it needs to know which it was.
        let _ = ready!(self.poll_read_stream(cx, &mut buf));
        self.ahead.extend_from_slice(buf.filled());
        Poll::Ready(!buf.filled().is_empty())
    }
}

/// Writing.
impl State {
    #[inline]
    fn note_write(&mut self, polled: Poll<io::Result<usize>>) -> Poll<io::Result<usize>> {
        match polled {
            Poll::Ready(Ok(count)) => {
                (self.traffic.sent, self.unflushed) = (true, true);
                self.total_sent += count as u64;
            }
            Poll::Pending => self.traffic.write_blocked = true,
            Poll::Ready(Err(_)) => {}
        }
        polled
    }

    fn poll_send_gathered(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        while !self.gathered.is_empty() {
            let polled = open(&mut self.stream)?.writer().poll_write(cx, &self.gathered);
            match ready!(self.note_write(polled))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                count => drop(self.gathered.drain(..count)),
            }
        }
        Poll::Ready(Ok(()))
    }

    fn poll_write_through(
        &mut self,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        ready!(self.poll_send_gathered(cx))?;
        let polled = open(&mut self.stream)?.writer().poll_write_vectored(cx, bufs);
        self.note_write(polled)
    }

    #[inline]
    fn poll_gather(
        &mut self,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        (self.traffic.wrote, self.traffic.unanswered) = (true, false);
        let size = bufs.iter().map(|buf| buf.len()).sum();
        self.traffic.is_bulk |= size > SMALL_BUFFER;
        if self.gathered.len() + size > MAX_GATHERED {
            return self.poll_write_through(cx, bufs);
        }
        bufs.iter().for_each(|buf| self.gathered.extend_from_slice(buf));
        Poll::Ready(Ok(size))
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_send_gathered(cx))?;
        if self.unflushed {
            ready!(open(&mut self.stream)?.writer().poll_flush(cx))?;
            self.unflushed = false;
        }
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_flush(cx))?;
        open(&mut self.stream)?.writer().poll_close(cx)
    }
}

impl Wire {
    pub fn new(stream: Box<dyn Transport>) -> Self {
        Wire(Arc::new(Shared {
            is_upgraded: AtomicBool::new(false),
            requests_since_read: AtomicUsize::new(0),
            state: Mutex::new(State { stream: Some(stream), ..State::default() }),
        }))
    }

    pub fn lend(&self) -> Lent {
        self.0.lock().is_lent = true;
        Lent(self.0.clone())
    }

    /// Reads ahead until it is clear whether the input begins with `prefix`, or until it ends.
    pub fn poll_starts_with(&self, cx: &mut Context<'_>, prefix: &[u8]) -> Poll<Option<bool>> {
        let mut state = self.0.lock();
        while state.ahead.len() < prefix.len() && prefix.starts_with(&state.ahead) {
            if !ready!(state.poll_read_ahead(cx)) {
                return Poll::Ready(None);
            }
        }
        Poll::Ready(Some(state.ahead.starts_with(prefix)))
    }

    /// Is ready with whether there is input for the protocol. If not, the input has ended.
    pub fn poll_has_input(&self, cx: &mut Context<'_>) -> Poll<bool> {
        let mut state = self.0.lock();
        if !state.ahead.is_empty() {
            return Poll::Ready(true);
        }
        let has_input = ready!(state.poll_read_ahead(cx));
        if has_input {
            // The protocol may be waiting for these bytes, and the stream will not announce them again.
            cx.waker().wake_by_ref();
        }
        Poll::Ready(has_input)
    }

    pub fn has_read_ahead(&self) -> bool {
        !self.0.lock().ahead.is_empty()
    }

    /// Gives back bytes that the protocol had read and not used.
    pub fn unread(&self, bytes: &[u8]) {
        self.0.lock().ahead.splice(..0, bytes.iter().copied());
    }

    /// Reads and forgets. Is ready at the end of the input, and sets `got_any` if there was some.
    pub fn poll_discard(&self, cx: &mut Context<'_>, got_any: &mut bool) -> Poll<()> {
        let mut state = self.0.lock();
        loop {
            *got_any |= !state.ahead.is_empty();
            state.ahead.clear();
            if !ready!(state.poll_read_ahead(cx)) {
                return Poll::Ready(());
            }
        }
    }

    #[inline]
    pub fn note_request(&self) {
        let count = &self.0.requests_since_read;
        count.store(count.load(Relaxed) + 1, Relaxed);
    }

    /// From now on, `has_buffered_request` is worth any cost.
    pub fn note_server_closing(&self) {
        self.0.lock().latest_read.keeps_any_size = true;
    }

    /// Whether hyper's buffer seems to hold another request.
    pub fn has_buffered_request(&self) -> bool {
        self.0.lock().latest_read.has_more_than(self.0.requests_since_read.load(Relaxed))
    }

    /// Sends what the stream will take of the gathered writes. It must follow every poll of the protocol.
    #[inline]
    pub fn send(&self, cx: &mut Context<'_>) -> io::Result<Traffic> {
        let mut state = self.0.lock();
        state.traffic.write_blocked |= state.poll_flush(cx)?.is_pending();
        Ok(take(&mut state.traffic))
    }

    /// Adds bytes of the task's own to the gathered writes.
    pub fn gather(&self, bytes: &[u8]) {
        self.0.lock().gathered.extend_from_slice(bytes);
    }

    /// Ends our side, after all that was written. TLS says `close_notify` here.
    pub fn poll_shutdown(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.lock().poll_shutdown(cx)
    }

    pub fn total_sent(&self) -> u64 {
        self.0.lock().total_sent
    }

    /// Frees the buffers that hold nothing.
    pub fn shrink(&self) {
        let mut state = self.0.lock();
        state.gathered.shrink_to_fit();
        state.latest_read = LatestRead::default();
    }

    /// If the protocol is gone and its end is not, the application has it. Leaves the flushing to that.
    pub fn detect_upgrade(&self) -> bool {
        let is_lent = self.0.lock().is_lent;
        self.0.is_upgraded.store(is_lent, Relaxed);
        is_lent
    }

    /// Waits until the application has dropped its upgraded stream.
    pub fn poll_returned(&self, cx: &mut Context<'_>) -> Poll<()> {
        let mut state = self.0.lock();
        state.lender = state.is_lent.then(|| cx.waker().clone());
        if state.is_lent { Poll::Pending } else { Poll::Ready(()) }
    }

    /// Drops the stream, whoever holds the other end.
    pub fn close(&self) {
        let mut state = self.0.lock();
        let (_stream, waiters) = (state.stream.take(), [state.reader.take(), state.writer.take()]);
        drop(state);
        waiters.into_iter().flatten().for_each(Waker::wake);
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        let mut state = self.0.lock();
        state.is_lent = false;
        let lender = state.lender.take();
        drop(state);
        lender.into_iter().for_each(Waker::wake);
    }
}

impl Lent {
    #[inline]
    fn is_upgraded(&self) -> bool {
        self.0.is_upgraded.load(Relaxed)
    }

    fn write_upgraded<R>(
        &self,
        cx: &mut Context<'_>,
        poll: impl FnOnce(&mut State, &mut Context<'_>) -> Poll<R>,
    ) -> Poll<R> {
        let mut state = self.0.lock();
        let polled = poll(&mut state, cx);
        if polled.is_pending() {
            state.writer = Some(cx.waker().clone());
        }
        polled
    }
}

/// For hyper, and for the application after an upgrade.
impl rt::Read for Lent {
    #[inline]
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        cursor: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        unchecked::fill(cursor, |buf| {
            let mut state = self.0.lock();
            let polled = state.poll_read(cx, buf);
            match (self.is_upgraded(), polled.is_ready()) {
                (false, true) => {
                    state.traffic.is_bulk |= buf.filled().len() > SMALL_BUFFER;
                    state.latest_read.replace(buf.filled());
                    self.0.requests_since_read.store(0, Relaxed);
                }
                (true, false) => state.reader = Some(cx.waker().clone()),
                _ => {}
            }
            polled
        })
    }
}

impl rt::Write for Lent {
    #[inline]
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        rt::Write::poll_write_vectored(self, cx, &[IoSlice::new(buf)])
    }

    #[inline]
    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        if self.is_upgraded() {
            return self.write_upgraded(cx, |state, cx| state.poll_write_through(cx, bufs));
        }
        self.0.lock().poll_gather(cx, bufs)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    #[inline]
    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.is_upgraded() { self.write_upgraded(cx, State::poll_flush) } else { DONE }
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.is_upgraded() { self.write_upgraded(cx, State::poll_shutdown) } else { DONE }
    }
}

const DONE: Poll<io::Result<()>> = Poll::Ready(Ok(()));

/// For h2.
impl tokio::io::AsyncRead for Lent {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.0.lock().poll_read(cx, buf)
    }
}

impl tokio::io::AsyncWrite for Lent {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.0.lock().poll_gather(cx, &[IoSlice::new(buf)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.0.lock().poll_gather(cx, bufs)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        DONE
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        DONE
    }
}
