//! Readiness by `await`.

use super::wait::Wait;
use crate::containers::Key;
use crate::messages::LoopId;
use crate::phase::poll::{Condition, Direction, Reactor, Registration};
use crate::scheduler::{CallSite, Lookup, current};
use crate::sys::poll::{self, AsFd, BorrowedFd, Descriptor};
use futures_io::{AsyncRead, AsyncWrite};
use std::fmt;
use std::future::poll_fn;
use std::io::{self, Read, Write};
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};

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
pub struct Async<T: AsFd> {
    /// `None` only while `into_inner` drops the rest.
    io: Option<T>,
    /// Its loop, and the key of its registration there. That itself is not `Send`.
    home: Mutex<Home>,
    referenced: AtomicBool,
    name: &'static str,
    site: CallSite,
}

type Home = Option<(LoopId, Key)>;

impl<T: AsFd> Async<T> {
    /// Takes `io`, and puts its descriptor in non-blocking mode.
    #[cfg(unix)]
    #[track_caller]
    pub fn new(io: T) -> io::Result<Self> {
        poll::adopt(&io)?;
        Self::named("Async::new", std::panic::Location::caller(), io)
    }

    /// Leaves the descriptor's mode alone. `name` and `site` are for observers.
    pub(crate) fn named(name: &'static str, site: CallSite, io: T) -> io::Result<Self> {
        let this = Async {
            io: Some(io),
            home: Mutex::new(None),
            referenced: AtomicBool::new(true),
            name,
            site,
        };
        if current::try_get().is_some() {
            this.registration()?;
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
        let home = *self.home();
        if let Some((loop_id, key)) = home {
            Reactor::run_on(loop_id, move |reactor| {
                Registration::from_key(reactor, key).set_ref(referenced)
            });
        }
    }

    /// Whether it keeps its loop alive.
    pub fn has_ref(&self) -> bool {
        self.referenced.load(Relaxed)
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
        let (loop_id, registration) = self.registration()?;
        let attempt = registration.attempt(direction, || call(self.get_ref()));
        match &attempt {
            Poll::Pending => wait.enqueue(loop_id, &registration, direction.into(), cx.waker()),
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
        let (loop_id, registration) = self.registration()?;
        if registration.has_hung_up() {
            return Poll::Ready(Ok(()));
        }
        wait.enqueue(loop_id, &registration, Condition::HungUp, cx.waker());
        Poll::Pending
    }

    /// For a connected socket, whose first write need not wait a turn for the event that says so.
    pub(crate) fn assume_writable(self) -> Self {
        if let Some(Ok((_, registration))) = current::try_get().map(|_| self.registration()) {
            registration.set_ready(Direction::Write, true);
        }
        self
    }

    pub(crate) fn site(&self) -> CallSite {
        self.site
    }

    /// Its loop, and its registration there. It joins the running loop if it is not part of it.
    #[inline]
    pub(crate) fn registration(&self) -> io::Result<(LoopId, Registration)> {
        let mut home = self.home();
        let at_home = home.and_then(|(loop_id, key)| {
            let reactor = Reactor::owner(loop_id, "socket or descriptor")?;
            Some((loop_id, Registration::from_key(&reactor, key)))
        });
        match at_home {
            Some((loop_id, registration)) if !current::is_another_running(loop_id) => {
                Ok((loop_id, registration))
            }
            _ => {
                let joined = self.join_running_loop(&mut home)?;
                drop(home);
                if let Some((_, earlier)) = at_home {
                    // Those who wait in the loop that it leaves must poll again, to fetch it back.
                    earlier.take_waiters().into_iter().for_each(Waker::wake);
                    earlier.close();
                }
                Ok(joined)
            }
        }
    }

    fn join_running_loop(&self, home: &mut Home) -> io::Result<(LoopId, Registration)> {
        let reactor = Reactor::current();
        let loop_id = reactor.scheduler().id();
        let registration = Registration::new(&reactor, self.name, self.site, self)?;
        registration.set_ref(self.has_ref());
        *home = Some((loop_id, registration.key()));
        Ok((loop_id, registration))
    }

    /// The descriptor leaves the poll set now, on whichever thread, because it is about to close.
    fn leave(&mut self) {
        let home = self.home().take();
        if let Some((loop_id, key)) = home {
            loop_id.deregister(key, &Descriptor::of(self));
            Reactor::run_on(loop_id, move |reactor| Registration::from_key(reactor, key).release());
        }
    }

    #[inline]
    fn home(&self) -> MutexGuard<'_, Home> {
        self.home.lock().unwrap_or_else(PoisonError::into_inner)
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
