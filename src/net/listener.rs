//! Listeners to await.

use super::connect::Connected;
use super::listening::{Listening, back_off};
use super::stream::UnixStream;
use super::{Options, Raw, TcpStream, internet, nonblocking};
use crate::io::Wait;
use crate::io::awaited::Async;
use crate::phase::poll::Direction;
use crate::sys::net::is_shortage;
use crate::sys::poll::{AsFd, BorrowedFd};
use socket2::{SockAddr, Type};
use std::future::poll_fn;
use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::panic::Location;
use std::path::Path;
use std::task::{Context, Poll, ready};

/// Accepts TCP connections.
///
/// ```no_run
/// use phaseloop::net::TcpListener;
///
/// async fn greet_everyone() -> std::io::Result<()> {
///     let listener = TcpListener::bind("127.0.0.1:7000")?;
///     loop {
///         let (stream, _peer) = listener.accept().await?;
///         phaseloop::spawn(async move { stream.write_all(b"hello\n").await });
///     }
/// }
/// ```
#[derive(Debug)]
pub struct TcpListener(Async<Listening>);

/// Accepts connections on a path, and removes that file when it is dropped, if it is still its own.
#[derive(Debug)]
pub struct UnixListener(Async<Listening>);

impl TcpListener {
    /// Listens on `address`. With port 0, the system picks one.
    #[track_caller]
    pub fn bind(address: impl ToSocketAddrs) -> io::Result<Self> {
        Self::bind_with(address, &Options::new())
    }

    /// Like [`bind`](TcpListener::bind), with options.
    #[track_caller]
    pub fn bind_with(address: impl ToSocketAddrs, options: &Options) -> io::Result<Self> {
        Self::watch(Listening::new(options.bind(address, Type::STREAM)?)?)
    }

    /// The address that it listens on.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        internet(self.0.get_ref().socket.local_addr()?)
    }

    /// The next connection, and its peer. Out of descriptors, it waits and tries again by itself.
    pub async fn accept(&self) -> io::Result<(TcpStream, SocketAddr)> {
        tcp_stream(accept(&self.0).await?)
    }

    /// [`accept`](TcpListener::accept), for a hand-written future.
    pub fn poll_accept(&self, cx: &mut Context<'_>) -> Poll<io::Result<(TcpStream, SocketAddr)>> {
        poll_accept(&self.0, cx, &mut Wait::Anonymous)?.map(tcp_stream)
    }

    /// Like [`poll_accept`](TcpListener::poll_accept), for a server that reports a lack of
    /// descriptors: that is an error too. The next call waits for a moment before it tries again.
    pub fn poll_accept_once(
        &self,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<(TcpStream, SocketAddr)>> {
        poll_accept_once(&self.0, cx, &mut Wait::Anonymous)?.map(tcp_stream)
    }

    /// Takes a connection from the backlog now, even one that the loop has not seen yet. If there is
    /// none, it fails with `WouldBlock`.
    pub fn try_accept(&self) -> io::Result<(TcpStream, SocketAddr)> {
        tcp_stream(try_accept(&self.0)?)
    }
}

impl UnixListener {
    /// Listens on `path`, which must not exist. One that is too long is an error, and is never cut.
    #[track_caller]
    pub fn bind(path: impl AsRef<Path>) -> io::Result<Self> {
        Self::watch(Listening::unix(path.as_ref())?)
    }

    /// The next connection. Out of descriptors, it waits and tries again by itself.
    pub async fn accept(&self) -> io::Result<UnixStream> {
        accept(&self.0).await.map(unix_stream)
    }

    /// [`accept`](UnixListener::accept), for a hand-written future.
    pub fn poll_accept(&self, cx: &mut Context<'_>) -> Poll<io::Result<UnixStream>> {
        poll_accept(&self.0, cx, &mut Wait::Anonymous).map_ok(unix_stream)
    }

    /// As [`TcpListener::poll_accept_once`].
    pub fn poll_accept_once(&self, cx: &mut Context<'_>) -> Poll<io::Result<UnixStream>> {
        poll_accept_once(&self.0, cx, &mut Wait::Anonymous).map_ok(unix_stream)
    }

    /// As [`TcpListener::try_accept`].
    pub fn try_accept(&self) -> io::Result<UnixStream> {
        try_accept(&self.0).map(unix_stream)
    }
}

fn tcp_stream((socket, peer): (Async<Raw>, SockAddr)) -> io::Result<(TcpStream, SocketAddr)> {
    let peer = internet(peer)?;
    Ok((TcpStream::new(Connected::new(socket, Some(peer))), peer))
}

fn unix_stream((socket, _): (Async<Raw>, SockAddr)) -> UnixStream {
    UnixStream::new(Connected::new(socket, None))
}

async fn accept(listener: &Async<Listening>) -> io::Result<(Async<Raw>, SockAddr)> {
    let mut wait = Wait::owned();
    poll_fn(|cx| poll_accept(listener, cx, &mut wait)).await
}

fn poll_accept(
    listener: &Async<Listening>,
    cx: &mut Context<'_>,
    wait: &mut Wait,
) -> Poll<io::Result<(Async<Raw>, SockAddr)>> {
    loop {
        let accepted = ready!(poll_accept_once(listener, cx, wait));
        if !accepted.as_ref().is_err_and(is_shortage) {
            return Poll::Ready(accepted);
        }
    }
}

fn poll_accept_once(
    listener: &Async<Listening>,
    cx: &mut Context<'_>,
    wait: &mut Wait,
) -> Poll<io::Result<(Async<Raw>, SockAddr)>> {
    let polled = listener.poll_io(cx, wait, Direction::Read, Listening::accept, |_| false);
    let accepted = ready!(polled).and_then(|accepted| adopt(listener, accepted));
    if accepted.as_ref().is_err_and(is_shortage) {
        back_off(&listener.registration()?, listener.site());
    }
    Poll::Ready(accepted)
}

fn try_accept(listener: &Async<Listening>) -> io::Result<(Async<Raw>, SockAddr)> {
    loop {
        match listener.get_ref().accept() {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            accepted => return adopt(listener, accepted?),
        }
    }
}

fn adopt(
    listener: &Async<Listening>,
    (socket, peer): (Raw, SockAddr),
) -> io::Result<(Async<Raw>, SockAddr)> {
    let socket = Async::connection("accepted connection", listener.site(), socket)?;
    Ok((socket.assume_writable(), peer))
}

macro_rules! listener {
    ($name:ident, $std:ty) => {
        impl $name {
            /// Takes over a listener of `std`, and makes it non-blocking.
            #[track_caller]
            pub fn from_std(listener: $std) -> io::Result<Self> {
                Self::watch(Listening::new(nonblocking(listener)?)?)
            }

            /// Leaves the loop, and gives back a blocking listener.
            pub fn into_std(self) -> io::Result<$std> {
                let socket = self.0.into_inner().into_raw();
                socket.set_nonblocking(false).map(|()| socket.into())
            }

            /// Sets whether it keeps its loop alive.
            pub fn set_ref(&self, referenced: bool) {
                self.0.set_ref(referenced);
            }

            /// Whether it keeps its loop alive.
            pub fn has_ref(&self) -> bool {
                self.0.has_ref()
            }

            #[track_caller]
            fn watch(listening: Listening) -> io::Result<Self> {
                Async::named(stringify!($name), Location::caller(), listening).map($name)
            }
        }

        impl AsFd for $name {
            fn as_fd(&self) -> BorrowedFd<'_> {
                self.0.as_fd()
            }
        }
    };
}

listener!(TcpListener, std::net::TcpListener);
listener!(UnixListener, crate::sys::net::UnixListener);
