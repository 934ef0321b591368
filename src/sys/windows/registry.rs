//! What a poll set watches.
//!
//! Windows has no edge-triggered poll. mio imitates one: after an event it stops asking about that
//! direction, until the socket is *armed* again. It can do that only through a socket type of its own,
//! so each watched socket has one of those here, which borrows the handle and never closes it.

use super::descriptor::{Borrowed, BorrowedFd};
use super::in_flight;
use super::lock;
use super::notice::{Notice, Raised};
use mio::net::TcpStream;
use mio::{Interest, Token, Waker};
use std::collections::BTreeMap;
use std::io;
use std::os::windows::io::{AsRawSocket, FromRawSocket, IntoRawSocket};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

/// Any thread may use it.
pub(crate) struct Registry {
    mio: mio::Registry,
    watched: Mutex<BTreeMap<Token, Watched>>,
    pub(super) raised: Arc<Raised>,
    /// Whether a socket has been armed again since the last poll.
    pub(super) has_rearmed: AtomicBool,
}

enum Watched {
    Socket(LentSocket),
    Notice(Notice),
}

/// Any kind of socket, since mio only polls it. It is `None` only while it is dropped.
struct LentSocket(Option<TcpStream>);

impl Drop for LentSocket {
    fn drop(&mut self) {
        // This ends the watch, and leaves the socket open for its owner.
        let _ = self.0.take().map(TcpStream::into_raw_socket);
    }
}

impl Registry {
    pub(super) fn new(mio: mio::Registry, waker: Arc<Waker>) -> Self {
        let raised = Arc::new(Raised { tokens: Mutex::default(), waker });
        Registry { mio, watched: Mutex::default(), raised, has_rearmed: AtomicBool::new(false) }
    }

    /// Watches it for edges in both directions. Every socket is tracked here.
    ///
    /// # Safety
    /// `fd` must stay open until it has been deregistered, or this has been dropped.
    pub unsafe fn register(
        &self,
        fd: BorrowedFd<'_>,
        token: Token,
        _is_tracked: bool,
    ) -> io::Result<()> {
        let watched = match fd.0 {
            Borrowed::Socket(socket) => {
                // SAFETY: the caller keeps the socket open while it is watched, and `LentSocket`
                // gives it up without closing it.
                let socket = unsafe { TcpStream::from_raw_socket(socket.as_raw_socket()) };
                let mut lent = LentSocket(Some(socket));
                let socket = lent.0.as_mut().expect("it is new");
                self.mio.register(socket, token, Interest::READABLE | Interest::WRITABLE)?;
                Watched::Socket(lent)
            }
            Borrowed::Notice(notice) => {
                notice.watch(&self.raised, token);
                Watched::Notice(notice.clone())
            }
        };
        lock(&self.watched).insert(token, watched);
        Ok(())
    }

    /// Asks for the next event, after a call has found the socket not ready. A socket that is ready
    /// gets an event at once, so writing is asked about only if the caller `awaits_writable`. Reading always
    /// is, because the peer's end is reported with it.
    pub fn rearm(&self, token: Token, awaits_writable: bool) {
        if let Some(Watched::Socket(LentSocket(Some(socket)))) = lock(&self.watched).get_mut(&token)
        {
            let both = Interest::READABLE | Interest::WRITABLE;
            let interest = if awaits_writable { both } else { Interest::READABLE };
            // mio keeps the request if it fails, and the next poll reports the error.
            let _ = self.mio.reregister(socket, token, interest);
            self.has_rearmed.store(true, Relaxed);
        }
    }

    /// Whether a socket has sent bytes that have not been acknowledged.
    pub fn is_sending(&self) -> bool {
        lock(&self.watched).values().any(|watched| {
            matches!(watched, Watched::Socket(LentSocket(Some(it))) if in_flight::is_sending(it))
        })
    }

    pub fn deregister(&self, _: BorrowedFd<'_>, token: Token) {
        if let Some(Watched::Notice(notice)) = lock(&self.watched).remove(&token) {
            notice.unwatch(&self.raised, token);
        }
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        for (token, watched) in lock(&self.watched).iter() {
            if let Watched::Notice(notice) = watched {
                notice.unwatch(&self.raised, *token);
            }
        }
    }
}
