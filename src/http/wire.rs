//! A connection's stream, shared by hyper and the task that polls hyper.
//!
//! The task holds the [`Wire`], and lends hyper a [`Lent`]. That lets the task do two things:
//!
//! - **Gather writes.** hyper flushes after every response. The wire keeps small writes back, and the
//!   task sends them when hyper has nothing more to do, so a batch of pipelined requests costs one
//!   system call. hyper's own `pipeline_flush` would buffer a streamed body without bound.
//! - **Close.** hyper's shutdown does nothing, so that the task can close without loss.
//!
//! An upgrade passes the `Lent` on to the application. hyper demands that it be `Send` for that, which
//! is why there is a lock. From then on nothing is gathered, and a shutdown is a real one.

use super::adapters::Io;
use crate::net;
use hyper::rt::{self, ReadBuf, ReadBufCursor};
use socket2::SockRef;
use std::io::{self, IoSlice};
use std::mem::{MaybeUninit, take};
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

/// A write that would gather more than this goes to the stream, and feels its backpressure.
const MAX_GATHERED: usize = 16 * 1024;

/// The size of the task's own reads, which is that of hyper's first.
const READ_SIZE: usize = 8 * 1024;

/// What carries HTTP: a socket, or what a handshake has made of one, such as TLS.
pub(super) trait Transport: rt::Read + rt::Write + Send + Unpin {}

impl<T: rt::Read + rt::Write + Send + Unpin> Transport for T {}

/// The task's end.
#[derive(Default)]
pub(super) struct Wire(Arc<Shared>);

/// hyper's end.
pub(super) struct Lent(Arc<Shared>);

#[derive(Default)]
struct Shared {
    is_upgraded: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// `None` until the handshake is over, and again once the task has closed it.
    stream: Option<Box<dyn Transport>>,
    /// Read by the task to choose the protocol, and not yet by hyper.
    peeked: Vec<u8>,
    gathered: Vec<u8>,
    /// The stream has taken bytes since its last flush.
    needs_flush: bool,
    total_sent: u64,
    traffic: Traffic,
    is_lent: bool,
    /// The task, waiting for the application to drop an upgraded stream.
    lender: Option<Waker>,
    /// Whoever waits on an upgraded stream, and must hear if the task closes it.
    reader: Option<Waker>,
    writer: Option<Waker>,
}

/// How one poll of hyper has left the stream.
#[derive(Default)]
pub(super) struct Traffic {
    /// hyper has read, and has written nothing since.
    pub has_read_last: bool,
    /// The stream was too full to take all that was written.
    pub is_blocked: bool,
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn pinned(stream: &mut Option<Box<dyn Transport>>) -> io::Result<Pin<&mut dyn Transport>> {
    match stream {
        Some(stream) => Ok(Pin::new(&mut **stream)),
        None => Err(io::Error::new(io::ErrorKind::ConnectionAborted, "the server has closed")),
    }
}

impl State {
    /// Is ready with whether it got any bytes. If not, the input has ended or failed.
    fn poll_peek(&mut self, cx: &mut Context<'_>) -> Poll<bool> {
        let Ok(stream) = pinned(&mut self.stream) else { return Poll::Ready(false) };
        let mut bytes = [MaybeUninit::uninit(); READ_SIZE];
        let mut buf = ReadBuf::uninit(&mut bytes);
        let _ = ready!(stream.poll_read(cx, buf.unfilled()));
        self.peeked.extend_from_slice(buf.filled());
        Poll::Ready(!buf.filled().is_empty())
    }

    fn poll_send_gathered(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        while !self.gathered.is_empty() {
            let count = ready!(pinned(&mut self.stream)?.poll_write(cx, &self.gathered))?;
            if count == 0 {
                return Poll::Ready(Err(io::ErrorKind::WriteZero.into()));
            }
            self.gathered.drain(..count);
            self.note_sent(count);
        }
        Poll::Ready(Ok(()))
    }

    fn poll_send(&mut self, cx: &mut Context<'_>, bufs: &[IoSlice<'_>]) -> Poll<io::Result<usize>> {
        ready!(self.poll_send_gathered(cx))?;
        let count = ready!(pinned(&mut self.stream)?.poll_write_vectored(cx, bufs))?;
        self.note_sent(count);
        Poll::Ready(Ok(count))
    }

    fn note_sent(&mut self, count: usize) {
        self.total_sent += count as u64;
        self.needs_flush = true;
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_send_gathered(cx))?;
        if self.needs_flush {
            ready!(pinned(&mut self.stream)?.poll_flush(cx))?;
            self.needs_flush = false;
        }
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_flush(cx))?;
        pinned(&mut self.stream)?.poll_shutdown(cx)
    }
}

impl Wire {
    pub fn open(&self, stream: Box<dyn Transport>) {
        self.0.lock().stream = Some(stream);
    }

    /// Reads until it is clear whether the input begins with `prefix`, or gives `None` if it ends
    /// first. hyper still gets those bytes.
    pub fn poll_starts_with(&self, cx: &mut Context<'_>, prefix: &[u8]) -> Poll<Option<bool>> {
        let mut state = self.0.lock();
        while state.peeked.len() < prefix.len() && prefix.starts_with(&state.peeked) {
            if !ready!(state.poll_peek(cx)) {
                return Poll::Ready(None);
            }
        }
        Poll::Ready(Some(state.peeked.starts_with(prefix)))
    }

    pub fn lend(&self) -> Lent {
        self.0.lock().is_lent = true;
        Lent(self.0.clone())
    }

    /// Sends what the stream will take of the gathered writes. It must follow every poll of hyper.
    pub fn flush(&self, cx: &mut Context<'_>) -> io::Result<Traffic> {
        let mut state = self.0.lock();
        state.traffic.is_blocked |= state.poll_flush(cx)?.is_pending();
        Ok(take(&mut state.traffic))
    }

    /// Waits until the stream has taken all of the gathered writes.
    pub fn poll_flush(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.lock().poll_flush(cx)
    }

    /// Adds bytes of the task's own to the gathered writes.
    pub fn gather(&self, bytes: &[u8]) {
        self.0.lock().gathered.extend_from_slice(bytes);
    }

    /// How many bytes the stream has taken.
    pub fn total_sent(&self) -> u64 {
        self.0.lock().total_sent
    }

    /// Call this once hyper is gone. If its end is still there, the application has taken that over.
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

    /// Reads once, and forgets the bytes. Is ready with whether there were any before the end.
    pub fn poll_discard(&self, cx: &mut Context<'_>) -> Poll<bool> {
        let mut state = self.0.lock();
        let polled = state.poll_peek(cx);
        state.peeked.clear();
        polled
    }

    /// Ends our side, after all that was written. TLS sends `close_notify` here.
    pub fn poll_shutdown(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.lock().poll_shutdown(cx)
    }

    /// Drops the stream, whoever holds the other end.
    pub fn close(&self) {
        let mut state = self.0.lock();
        let (_stream, waiters) = (state.stream.take(), [state.reader.take(), state.writer.take()]);
        drop(state);
        waiters.into_iter().flatten().for_each(Waker::wake);
    }
}

impl Lent {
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

impl rt::Read for Lent {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        mut cursor: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        let mut state = self.0.lock();
        if !state.peeked.is_empty() {
            let count = cursor.remaining().min(state.peeked.len());
            cursor.put_slice(&state.peeked[..count]);
            state.peeked = state.peeked.split_off(count);
            return Poll::Ready(Ok(()));
        }
        let polled = pinned(&mut state.stream)?.poll_read(cx, cursor);
        match polled {
            Poll::Ready(_) => state.traffic.has_read_last = true,
            Poll::Pending if self.is_upgraded() => state.reader = Some(cx.waker().clone()),
            Poll::Pending => {}
        }
        polled
    }
}

impl rt::Write for Lent {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(buf)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        if self.is_upgraded() {
            return self.write_upgraded(cx, |state, cx| state.poll_send(cx, bufs));
        }
        let mut state = self.0.lock();
        let size = bufs.iter().map(|buf| buf.len()).sum();
        let polled = if state.gathered.len() + size <= MAX_GATHERED {
            bufs.iter().for_each(|buf| state.gathered.extend_from_slice(buf));
            Poll::Ready(Ok(size))
        } else {
            state.poll_send(cx, bufs)
        };
        state.traffic = Traffic { has_read_last: false, is_blocked: polled.is_pending() };
        polled
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.is_upgraded() { self.write_upgraded(cx, State::poll_flush) } else { DONE }
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.is_upgraded() { self.write_upgraded(cx, State::poll_shutdown) } else { DONE }
    }
}

const DONE: Poll<io::Result<()>> = Poll::Ready(Ok(()));

impl Drop for Lent {
    fn drop(&mut self) {
        let mut state = self.0.lock();
        state.is_lent = false;
        let lender = state.lender.take();
        drop(state);
        lender.into_iter().for_each(Waker::wake);
    }
}

/// The socket under a wire. A connection keeps this handle to ask the kernel about it, since a
/// handshake may bury the socket under TLS.
pub(super) enum Socket {
    Tcp(net::TcpStream),
    #[cfg(unix)]
    Unix(net::UnixStream),
}

/// Evaluates `$call` with `$stream` bound to either kind of socket.
macro_rules! with_stream {
    ($socket:expr, $stream:ident => $call:expr) => {
        match $socket {
            Socket::Tcp($stream) => $call,
            #[cfg(unix)]
            Socket::Unix($stream) => $call,
        }
    };
}

impl Socket {
    pub fn as_tcp(&self) -> Option<&net::TcpStream> {
        match self {
            Socket::Tcp(stream) => Some(stream),
            #[cfg(unix)]
            Socket::Unix(_) => None,
        }
    }

    pub fn to_transport(&self) -> Box<dyn Transport> {
        with_stream!(self, stream => Box::new(Io::new(stream.clone())))
    }

    /// Whether the client has sent bytes that we have not read, even if the loop has yet to see them.
    pub fn has_unread_bytes(&self) -> bool {
        matches!(with_stream!(self, stream => stream.receive_queue_size()), Ok(1..))
    }

    /// How much our kernel holds that the client's has not acknowledged. Windows does not tell.
    pub fn send_queue_size(&self) -> Option<usize> {
        with_stream!(self, stream => stream.send_queue_size().ok())
    }

    /// Whether the client has ended its side or reset the connection, even behind unread bytes. If
    /// not, the task is woken when it does.
    pub fn has_hung_up(&self, cx: &mut Context<'_>) -> bool {
        with_stream!(self, stream => stream.poll_hang_up(cx).is_ready())
    }

    pub fn is_broken(&self) -> bool {
        with_stream!(self, stream => stream.is_broken())
    }

    /// Sets whether closing the socket, even by the death of this process, resets the connection.
    pub fn set_reset_on_close(&self, resets: bool) {
        // This fails only on a connection that is broken already.
        let linger = resets.then_some(Duration::ZERO);
        let _ = with_stream!(self, stream => SockRef::from(stream).set_linger(linger));
    }

    /// Has the kernel probe a client that is silent for `idle`, unless the listener has seen to that.
    pub fn ensure_keepalive(&self, idle: Duration) {
        if let Some(stream) = self.as_tcp()
            && matches!(SockRef::from(stream).keepalive(), Ok(false))
        {
            let _ = stream.set_keepalive(Some(idle));
        }
    }
}
