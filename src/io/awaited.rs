//! Readiness by `await`.

use super::wait::Wait;
use crate::phase::poll::{Condition, Direction, Registration, Roaming};
use crate::scheduler::{CallSite, current};
use crate::sys::poll::{self, AsFd, BorrowedFd};
use futures_io::{AsyncRead, AsyncWrite};
use std::fmt;
use std::future::poll_fn;
use std::io::{self, Read, Write};
use std::pin::Pin;
use std::task::{Context, Poll};

/// Makes any descriptor awaitable. It keeps the loop alive until it is dropped or unreferenced.
///
/// Any number of tasks may wait on it. A descriptor that is always ready gets 32 reads and 32 writes
/// in a turn, and then waits for the next.
///
/// ```
/// # #[cfg(unix)] {
/// use phaseloop::io::Async;
/// use std::io::{Read, Write};
///
/// let (reader, mut writer) = std::io::pipe()?;
/// writer.write_all(b"hi")?;
/// let reader = Async::new(reader)?;
/// let mut bytes = [0; 8];
/// let count = phaseloop::block_on(reader.read_with(|mut pipe| pipe.read(&mut bytes)))??;
/// assert_eq!(&bytes[..count], b"hi");
/// # }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Panics
/// It joins the current loop when it is made, or else when it is first polled, and moves to any other
/// loop of that thread that polls it. While its loop exists, polling it on another thread panics, as
/// does a first poll with no loop. Dropping it is safe anywhere.
pub struct Async<T: AsFd>(Roaming<T>);

impl Async<socket2::Socket> {
    /// Like `named`, for one of the crate's TCP or Unix connections.
    pub(crate) fn connection(
        name: &'static str,
        site: CallSite,
        socket: socket2::Socket,
    ) -> io::Result<Self> {
        Roaming::connection(name, site, socket).map(Async)
    }
}

impl<T: AsFd> Async<T> {
    /// Leaves the descriptor's mode alone. `name` and `site` are for observers.
    pub(crate) fn named(name: &'static str, site: CallSite, io: T) -> io::Result<Self> {
        Roaming::new(name, site, io).map(Async)
    }

    /// The wrapped value.
    pub fn get_ref(&self) -> &T {
        self.0.get_ref()
    }

    /// Leaves the loop, and gives the value back, still non-blocking.
    pub fn into_inner(self) -> T {
        self.0.into_inner()
    }

    /// Sets whether it keeps its loop alive.
    pub fn set_ref(&self, referenced: bool) {
        self.0.set_ref(referenced);
    }

    /// Whether it keeps its loop alive.
    pub fn has_ref(&self) -> bool {
        self.0.has_ref()
    }

    /// Waits until a read would not block.
    pub async fn readable(&self) -> io::Result<()> {
        self.read_with(|io| poll::probe(io, Direction::Read)).await
    }

    /// Waits until a write would not block.
    pub async fn writable(&self) -> io::Result<()> {
        self.write_with(|io| poll::probe(io, Direction::Write)).await
    }

    /// Calls `read` each time that the descriptor is readable, until it does not say `WouldBlock`.
    pub async fn read_with<R>(&self, mut read: impl FnMut(&T) -> io::Result<R>) -> io::Result<R> {
        let mut wait = Wait::owned();
        poll_fn(|cx| self.poll_io(cx, &mut wait, Direction::Read, &mut read, |_| false)).await
    }

    /// Calls `write` each time that the descriptor is writable, until it does not say `WouldBlock`.
    pub async fn write_with<R>(&self, mut write: impl FnMut(&T) -> io::Result<R>) -> io::Result<R> {
        let mut wait = Wait::owned();
        poll_fn(|cx| self.poll_io(cx, &mut wait, Direction::Write, &mut write, |_| false)).await
    }

    /// [`read_with`](Async::read_with), for a hand-written future.
    pub fn poll_read_with<R>(
        &self,
        cx: &mut Context<'_>,
        read: impl FnMut(&T) -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        self.poll_io(cx, &mut Wait::Anonymous, Direction::Read, read, |_| false)
    }

    /// [`write_with`](Async::write_with), for a hand-written future.
    pub fn poll_write_with<R>(
        &self,
        cx: &mut Context<'_>,
        write: impl FnMut(&T) -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        self.poll_io(cx, &mut Wait::Anonymous, Direction::Write, write, |_| false)
    }

    /// `is_short` says that a read has emptied the descriptor, though it did not say `WouldBlock`.
    #[inline]
    pub(crate) fn poll_io<R>(
        &self,
        cx: &mut Context<'_>,
        wait: &mut Wait,
        direction: Direction,
        mut call: impl FnMut(&T) -> io::Result<R>,
        is_short: impl FnOnce(&R) -> bool,
    ) -> Poll<io::Result<R>> {
        let registration = self.registration()?;
        let attempt = registration.attempt(direction, || call(self.get_ref()));
        match &attempt {
            Poll::Pending => wait.enqueue(&registration, direction.into(), cx.waker()),
            Poll::Ready(Ok(value)) if is_short(value) => registration.note_short_read(),
            Poll::Ready(_) => {}
        }
        attempt
    }

    /// Ready once the peer has ended its side or is gone, even if there are bytes left to read.
    pub(crate) fn poll_hang_up(
        &self,
        cx: &mut Context<'_>,
        wait: &mut Wait,
    ) -> Poll<io::Result<()>> {
        let registration = self.registration()?;
        if registration.has_hung_up() {
            return Poll::Ready(Ok(()));
        }
        wait.enqueue(&registration, Condition::HungUp, cx.waker());
        Poll::Pending
    }

    /// For a connected socket, whose first write need not wait a turn for the event that says so.
    pub(crate) fn assume_writable(self) -> Self {
        if let Some(Ok(registration)) = current::id().map(|_| self.registration()) {
            registration.set_ready(Direction::Write, true);
        }
        self
    }

    pub(crate) fn site(&self) -> CallSite {
        self.0.site()
    }

    pub(crate) fn registration(&self) -> io::Result<Registration> {
        self.0.registration()
    }

    pub(crate) fn registration_here(&self) -> Option<Registration> {
        self.0.registration_here()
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
