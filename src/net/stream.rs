//! Connections to await.

use super::connect::Connected;
use super::{Options, Raw, ToAddress, connect, internet, nonblocking, options};
use crate::io::awaited::Async;
use crate::io::{AsyncRead, AsyncWrite, Wait};
use crate::phase::poll::{Direction, Reactor};
use crate::scheduler::Lookup;
use crate::sys::poll::{AsFd, BorrowedFd};
use crate::sys::{net as sys, read_stream};
use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::net::{Shutdown, SocketAddr};
use std::panic::Location;
use std::path::Path;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};
use std::time::Duration;

/// The most buffers that one system call takes.
const IOV_MAX: usize = 1024;

/// A TCP connection, with the futures-io traits. With the feature `tokio-io`, it has tokio's too.
///
/// Every method takes `&self`, and `&TcpStream` has the traits as well. Clones are the same connection,
/// which closes when the last is dropped. So one task can read while another writes.
///
/// If the kernel still holds what was written, the connection stays open in the background until the
/// peer has it all, or takes nothing for 10 seconds. With `SO_LINGER` at 0, it is reset at once.
///
/// ```no_run
/// use phaseloop::net::TcpStream;
///
/// async fn ping() -> std::io::Result<Option<Vec<u8>>> {
///     let stream = TcpStream::connect("localhost:7000").await?;
///     stream.write_all(b"ping").await?;
///     stream.read_chunk().await
/// }
/// ```
#[derive(Clone, Debug)]
pub struct TcpStream(pub(super) Arc<Connected>);

/// A connection on a Unix socket. It works as a [`TcpStream`] does.
#[derive(Clone, Debug)]
pub struct UnixStream(Arc<Connected>);

impl TcpStream {
    /// Connects to `address`. A name is looked up on the pool, and its addresses tried in turn: the
    /// next starts when one fails, or has been silent for 250 ms.
    #[track_caller]
    pub fn connect<A: ToAddress>(
        address: A,
    ) -> impl Future<Output = io::Result<Self>> + Send + use<A> {
        Self::connect_with(address, &Options::new())
    }

    /// Like [`connect`](TcpStream::connect), with options.
    #[track_caller]
    pub fn connect_with<A: ToAddress>(
        address: A,
        options: &Options,
    ) -> impl Future<Output = io::Result<Self>> + Send + use<A> {
        let connecting = connect::tcp(address.target(), options.clone(), Location::caller());
        async { connecting.await.map(Self::new) }
    }

    /// This end's address.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        internet(self.raw().local_addr()?)
    }

    /// The other end's address. One that was accepted or connected knows it even after a reset.
    pub fn peer_addr(&self) -> io::Result<SocketAddr> {
        self.0.peer.map_or_else(|| internet(self.raw().peer_addr()?), Ok)
    }

    /// Sets whether small writes are sent at once (`TCP_NODELAY`).
    pub fn set_nodelay(&self, nodelay: bool) -> io::Result<()> {
        self.raw().set_tcp_nodelay(nodelay)
    }

    /// Probes a peer that has been silent for `idle`, or with `None` never does.
    pub fn set_keepalive(&self, idle: Option<Duration>) -> io::Result<()> {
        options::set_keepalive(self.raw(), idle)
    }
}

impl UnixStream {
    /// Connects to the socket at `path`. This waits while its backlog is full.
    #[track_caller]
    pub fn connect<P: AsRef<Path>>(
        path: P,
    ) -> impl Future<Output = io::Result<Self>> + Send + use<P> {
        let connecting = connect::unix(path.as_ref().into(), Location::caller());
        async { connecting.await.map(Self::new) }
    }

    /// Two streams that are connected to each other.
    #[track_caller]
    pub fn pair() -> io::Result<(Self, Self)> {
        let (one, other) = sys::stream_pair()?;
        Ok((Self::from_std(one)?, Self::from_std(other)?))
    }
}

/// `$short_read_is_all`: a Unix socket can stop short at a message with descriptors in it, so only
/// TCP may take a short read to mean that nothing is left.
macro_rules! stream {
    ($name:ident, $std:ty, $short_read_is_all:literal) => {
        impl $name {
            /// Takes over a stream of `std`, and makes it non-blocking.
            #[track_caller]
            pub fn from_std(stream: $std) -> io::Result<Self> {
                let socket =
                    Async::connection(stringify!($name), Location::caller(), nonblocking(stream)?)?;
                Ok(Self::new(Connected::new(socket.assume_writable(), None)))
            }

            /// Leaves the loop, and gives back a blocking stream. Clones that remain share its mode,
            /// and must not be read or written until it is non-blocking again.
            pub fn into_std(self) -> io::Result<$std> {
                let connected = self.0.clone();
                connected.is_shared.store(true, Relaxed);
                drop(self);
                let socket = match Arc::try_unwrap(connected) {
                    Ok(last) => last.socket.into_inner(),
                    Err(shared) => shared.socket.get_ref().try_clone()?,
                };
                socket.set_nonblocking(false).map(|()| socket.into())
            }

            /// Waits for bytes, and returns up to 64 KiB of them, or `None` at the end.
            /// It holds no buffer while it waits, so idle connections stay small.
            pub async fn read_chunk(&self) -> io::Result<Option<Vec<u8>>> {
                let mut wait = Wait::owned();
                let chunk =
                    poll_fn(|cx| self.poll_chunk(cx, &mut wait, usize::MAX, <[u8]>::to_vec))
                        .await?;
                Ok(Some(chunk).filter(|chunk| !chunk.is_empty()))
            }

            /// Reads up to `max` bytes into the loop's own buffer, and lends them to `take`.
            /// No bytes means the end.
            pub fn poll_read_chunk<R>(
                &self,
                cx: &mut Context<'_>,
                max: usize,
                take: impl FnOnce(&[u8]) -> R,
            ) -> Poll<io::Result<R>> {
                self.poll_chunk(cx, &mut Wait::Anonymous, max, take)
            }

            /// Waits until the kernel has taken all of `bytes`.
            pub async fn write_all(&self, mut bytes: &[u8]) -> io::Result<()> {
                while !bytes.is_empty() {
                    let send = |socket: &Raw| sys::send(socket, bytes);
                    bytes = &bytes[self.0.socket.write_with(send).await?..];
                }
                Ok(())
            }

            /// Ends one direction, or both. Closing through a trait ends the writing direction.
            pub fn shutdown(&self, how: Shutdown) -> io::Result<()> {
                self.raw().shutdown(how)
            }

            /// How much has been written that the peer has not yet taken from this machine's kernel.
            /// When this shrinks, the peer is reading. It asks the kernel each time.
            ///
            /// For TCP it counts unacknowledged bytes, and the end of the stream as one more. For a Unix
            /// socket it includes the kernel's overhead. On Windows it is `Unsupported`.
            pub fn send_queue_size(&self) -> io::Result<usize> {
                sys::send_queue_size(self.raw())
            }

            /// How many bytes have arrived and not been read. It asks the kernel each time.
            pub fn receive_queue_size(&self) -> io::Result<usize> {
                Ok(rustix::io::ioctl_fionread(self.raw())? as usize)
            }

            /// Is ready once the peer has ended its side or reset the connection. Unlike a read, it
            /// tells so even while earlier bytes are unread.
            pub fn poll_hang_up(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                self.0.socket.poll_hang_up(cx, &mut Wait::Anonymous)
            }

            /// Whether the connection has been reset, or has timed out, so that nothing more can be
            /// delivered. It asks the kernel each time.
            pub fn is_broken(&self) -> bool {
                sys::is_broken(self.raw())
            }

            /// Sets whether it keeps its loop alive.
            pub fn set_ref(&self, referenced: bool) {
                self.0.socket.set_ref(referenced);
            }

            /// Whether it keeps its loop alive.
            pub fn has_ref(&self) -> bool {
                self.0.socket.has_ref()
            }

            pub(super) fn new(connected: Connected) -> Self {
                $name(Arc::new(connected))
            }

            fn raw(&self) -> &Raw {
                self.0.socket.get_ref()
            }

            fn poll_chunk<R>(
                &self,
                cx: &mut Context<'_>,
                wait: &mut Wait,
                max: usize,
                take: impl FnOnce(&[u8]) -> R,
            ) -> Poll<io::Result<R>> {
                Reactor::current().with_read_buffer(|buffer| {
                    let max = max.min(buffer.len());
                    let count = ready!(self.poll_recv(cx, wait, &mut buffer[..max]))?;
                    Poll::Ready(Ok(take(&buffer[..count])))
                })
            }

            fn poll_recv(
                &self,
                cx: &mut Context<'_>,
                wait: &mut Wait,
                buf: &mut [u8],
            ) -> Poll<io::Result<usize>> {
                self.poll_recv_with(cx, wait, buf.len(), |socket| read_stream(socket, buf))
            }

            fn poll_recv_with(
                &self,
                cx: &mut Context<'_>,
                wait: &mut Wait,
                capacity: usize,
                read: impl FnMut(&Raw) -> io::Result<usize>,
            ) -> Poll<io::Result<usize>> {
                if capacity == 0 {
                    return Poll::Ready(Ok(0));
                }
                let is_short =
                    |&count: &usize| $short_read_is_all && (1..capacity).contains(&count);
                self.0.socket.poll_io(cx, wait, Direction::Read, read, is_short)
            }

            fn poll_send(&self, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
                self.0.socket.poll_write_with(cx, |socket| sys::send(socket, bytes))
            }

            fn poll_send_vectored(
                &self,
                cx: &mut Context<'_>,
                bufs: &[IoSlice<'_>],
            ) -> Poll<io::Result<usize>> {
                let bufs = &bufs[..bufs.len().min(IOV_MAX)];
                self.0.socket.poll_write_with(cx, |socket| sys::send_vectored(socket, bufs))
            }

            fn end_writing(&self) -> Poll<io::Result<()>> {
                match self.shutdown(Shutdown::Write) {
                    // The connection is over already, which is no failure to close it.
                    Err(error) if error.kind() == io::ErrorKind::NotConnected => {
                        Poll::Ready(Ok(()))
                    }
                    result => Poll::Ready(result),
                }
            }
        }

        impl AsFd for $name {
            fn as_fd(&self) -> BorrowedFd<'_> {
                self.0.socket.as_fd()
            }
        }

        io_traits!($name);
        io_traits!(&$name);
    };
}

macro_rules! io_traits {
    ($stream:ty) => {
        impl AsyncRead for $stream {
            fn poll_read(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                buf: &mut [u8],
            ) -> Poll<io::Result<usize>> {
                self.poll_recv(cx, &mut Wait::Anonymous, buf)
            }
        }

        impl AsyncWrite for $stream {
            write_methods!(poll_close);
        }

        #[cfg(feature = "tokio-io")]
        impl tokio::io::AsyncRead for $stream {
            fn poll_read(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                buf: &mut tokio::io::ReadBuf<'_>,
            ) -> Poll<io::Result<()>> {
                let capacity = buf.remaining();
                let read = |socket: &Raw| crate::sys::receive(socket, buf);
                self.poll_recv_with(cx, &mut Wait::Anonymous, capacity, read).map_ok(drop)
            }
        }

        #[cfg(feature = "tokio-io")]
        impl tokio::io::AsyncWrite for $stream {
            write_methods!(poll_shutdown);

            fn is_write_vectored(&self) -> bool {
                true
            }
        }
    };
}

/// The two `AsyncWrite` traits differ only in what they call closing.
macro_rules! write_methods {
    ($close:ident) => {
        fn poll_write(
            self: Pin<&mut Self>,
            cx: &mut Context<'_>,
            buf: &[u8],
        ) -> Poll<io::Result<usize>> {
            self.poll_send(cx, buf)
        }

        fn poll_write_vectored(
            self: Pin<&mut Self>,
            cx: &mut Context<'_>,
            bufs: &[IoSlice<'_>],
        ) -> Poll<io::Result<usize>> {
            self.poll_send_vectored(cx, bufs)
        }

        fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
            Poll::Ready(Ok(()))
        }

        fn $close(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
            self.end_writing()
        }
    };
}

stream!(TcpStream, std::net::TcpStream, true);
stream!(UnixStream, crate::sys::net::UnixStream, false);
