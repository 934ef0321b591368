//! Readiness by `await`.

use super::{AsyncRead, AsyncWrite, probe, set_nonblocking};
use crate::phase::poll::Direction;
use crate::phase::table::Key;
use crate::runtime::mailbox::LoopId;
use crate::runtime::observer::Place;
use crate::runtime::{Core, current};
use std::fmt;
use std::future::poll_fn;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::panic::Location;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use std::task::{Context, Poll};

/// Makes any descriptor awaitable. It keeps the loop alive until it is dropped or unreferenced.
///
/// Any number of tasks may wait on it. A descriptor that is always ready gets 32 reads and 32 writes
/// in a turn, and then waits for the next.
///
/// ```
/// use phaseloop::io::Async;
/// use std::io::{Read, Write};
///
/// let (reader, mut writer) = std::io::pipe()?;
/// writer.write_all(b"hi")?;
/// let reader = Async::new(reader)?;
/// let mut bytes = [0; 8];
/// let count = phaseloop::block_on(reader.read_with(|mut pipe| pipe.read(&mut bytes)))??;
/// assert_eq!(&bytes[..count], b"hi");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Panics
/// It joins the current loop when it is made, or else when it is first polled, and stays there while
/// that loop exists. Polling it on another thread, or with no loop, panics. Dropping it is safe anywhere.
pub struct Async<T: AsFd> {
    /// `None` only while `into_inner` drops the rest.
    io: Option<T>,
    home: Mutex<Option<(LoopId, Key)>>,
    referenced: AtomicBool,
    name: &'static str,
    place: Place,
}

impl<T: AsFd> Async<T> {
    /// Takes `io`, and puts its descriptor in non-blocking mode.
    #[track_caller]
    pub fn new(io: T) -> io::Result<Self> {
        set_nonblocking(&io)?;
        Self::named("Async::new", Location::caller(), io)
    }

    /// Leaves the descriptor's mode alone. `name` and `place` are for observers.
    pub(crate) fn named(name: &'static str, place: Place, io: T) -> io::Result<Self> {
        let this = Async {
            io: Some(io),
            home: Mutex::new(None),
            referenced: AtomicBool::new(true),
            name,
            place,
        };
        if current::try_get().is_some() {
            this.home()?;
        }
        Ok(this)
    }

    /// The wrapped value.
    pub fn get_ref(&self) -> &T {
        self.io.as_ref().expect("it is taken only by `into_inner`")
    }

    /// Leaves the loop, and gives the value back, still non-blocking.
    pub fn into_inner(mut self) -> T {
        self.leave();
        self.io.take().expect("it is taken only here")
    }

    /// Sets whether it keeps its loop alive.
    pub fn set_ref(&self, referenced: bool) {
        self.referenced.store(referenced, Relaxed);
        let home = *self.home.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((loop_id, key)) = home {
            loop_id.visit(move |core| core.set_source_ref(key, referenced));
        }
    }

    /// Waits until a read would not block.
    pub async fn readable(&self) -> io::Result<()> {
        self.read_with(|io| probe(io.as_fd(), Direction::Read)).await
    }

    /// Waits until a write would not block.
    pub async fn writable(&self) -> io::Result<()> {
        self.write_with(|io| probe(io.as_fd(), Direction::Write)).await
    }

    /// Calls `read` each time that the descriptor is readable, until it does not say `WouldBlock`.
    pub async fn read_with<R>(&self, mut read: impl FnMut(&T) -> io::Result<R>) -> io::Result<R> {
        poll_fn(|cx| self.poll_read_with(cx, &mut read)).await
    }

    /// Calls `write` each time that the descriptor is writable, until it does not say `WouldBlock`.
    pub async fn write_with<R>(&self, mut write: impl FnMut(&T) -> io::Result<R>) -> io::Result<R> {
        poll_fn(|cx| self.poll_write_with(cx, &mut write)).await
    }

    /// [`read_with`](Async::read_with), for a hand-written future.
    pub fn poll_read_with<R>(
        &self,
        cx: &mut Context<'_>,
        read: impl FnMut(&T) -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        self.poll_io(cx, Direction::Read, read, |_| false)
    }

    /// [`write_with`](Async::write_with), for a hand-written future.
    pub fn poll_write_with<R>(
        &self,
        cx: &mut Context<'_>,
        write: impl FnMut(&T) -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        self.poll_io(cx, Direction::Write, write, |_| false)
    }

    /// `is_short` says that a read has emptied the descriptor, though it did not say `WouldBlock`.
    #[inline]
    pub(crate) fn poll_io<R>(
        &self,
        cx: &mut Context<'_>,
        direction: Direction,
        mut call: impl FnMut(&T) -> io::Result<R>,
        is_short: impl FnOnce(&R) -> bool,
    ) -> Poll<io::Result<R>> {
        let (core, key) = self.home()?;
        let attempt = core.attempt(key, direction, || call(self.get_ref()));
        match &attempt {
            Poll::Pending => core.wake_when_ready(key, direction, cx.waker()),
            Poll::Ready(Ok(value)) if is_short(value) => core.note_short_read(key),
            Poll::Ready(_) => {}
        }
        attempt
    }

    /// For a connected socket, whose first write need not wait a turn for the event that says so.
    pub(crate) fn assume_writable(self) -> Self {
        if let Some(Ok((core, key))) = current::try_get().map(|_| self.home()) {
            core.with_source(key, |source| source.set_ready(Direction::Write, true));
        }
        self
    }

    pub(crate) fn place(&self) -> Place {
        self.place
    }

    /// Its loop, which it joins if it has none.
    #[inline]
    pub(crate) fn home(&self) -> io::Result<(Rc<Core>, Key)> {
        let mut home = self.home.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((loop_id, key)) = *home
            && let Some(core) = current::owner(loop_id, "socket or descriptor")
        {
            return Ok((core, key));
        }
        let core = current::get();
        let key = core.watch(self.name, self.place, self.as_fd())?;
        core.set_source_ref(key, self.referenced.load(Relaxed));
        *home = Some((core.id, key));
        Ok((core, key))
    }

    fn leave(&mut self) {
        let home = self.home.get_mut().unwrap_or_else(PoisonError::into_inner).take();
        if let Some((loop_id, key)) = home {
            loop_id.deregister(self.as_fd());
            loop_id.visit(move |core| core.forget_source(key));
        }
    }
}

impl<T: AsFd> Drop for Async<T> {
    fn drop(&mut self) {
        self.leave();
    }
}

/// The value is never pinned.
impl<T: AsFd> Unpin for Async<T> {}

impl<T: AsFd> AsFd for Async<T> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.get_ref().as_fd()
    }
}

impl<T: AsFd + fmt::Debug> fmt::Debug for Async<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Async").field(self.get_ref()).finish()
    }
}

impl<T: AsFd> AsyncRead for Async<T>
where
    for<'a> &'a T: Read,
{
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_read_with(cx, |mut io| io.read(buf))
    }
}

/// Closing does nothing: the descriptor closes when this is dropped.
impl<T: AsFd> AsyncWrite for Async<T>
where
    for<'a> &'a T: Write,
{
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_with(cx, |mut io| io.write(buf))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_close(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
