//! The stream that carries a connection: its socket, or what a handshake has made of that.

use crate::io::{AsyncRead, AsyncWrite};
use crate::net::{TcpStream, UnixStream};
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use tokio::io::ReadBuf;

/// A buffer must be zeroed before an `AsyncRead` sees it, so no more is offered than the largest TLS
/// record can fill.
const MAX_ZEROED: usize = 16 * 1024;

/// It is `Send` because hyper's upgrades demand it.
pub(super) trait Transport: Send {
    fn poll_read(&mut self, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>>;

    fn writer(&mut self) -> Pin<&mut (dyn AsyncWrite + Unpin)>;
}

macro_rules! socket_transport {
    ($($socket:ty),+) => {$(
        impl Transport for $socket {
            fn poll_read(
                &mut self,
                cx: &mut Context<'_>,
                buf: &mut ReadBuf<'_>,
            ) -> Poll<io::Result<()>> {
                tokio::io::AsyncRead::poll_read(Pin::new(self), cx, buf)
            }

            fn writer(&mut self) -> Pin<&mut (dyn AsyncWrite + Unpin)> {
                Pin::new(self)
            }
        }
    )+};
}

socket_transport!(TcpStream, UnixStream);

/// The stream that a handshake gave back, such as TLS.
pub(super) struct Layered<S>(pub S);

impl<S: AsyncRead + AsyncWrite + Unpin + Send + 'static> Transport for Layered<S> {
    fn poll_read(&mut self, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        poll_read_zeroed(&mut self.0, cx, buf)
    }

    fn writer(&mut self) -> Pin<&mut (dyn AsyncWrite + Unpin)> {
        Pin::new(&mut self.0)
    }
}

/// Reads from a stream that needs its buffer initialised.
pub(super) fn poll_read_zeroed(
    stream: &mut (impl AsyncRead + Unpin),
    cx: &mut Context<'_>,
    buf: &mut ReadBuf<'_>,
) -> Poll<io::Result<()>> {
    let room = buf.initialize_unfilled_to(buf.remaining().min(MAX_ZEROED));
    let count = ready!(Pin::new(stream).poll_read(cx, room))?;
    buf.advance(count);
    Poll::Ready(Ok(()))
}
