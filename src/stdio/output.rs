//! Standard output and standard error.

use crate::error::Context as _;
use crate::error::opaque_debug;
use crate::fs::stream::Writer;
use crate::io::AsyncWrite;
use crate::pool::Lane;
use crate::request::Request;
use crate::runtime::current;
use crate::sys;
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

/// Standard output.
#[must_use]
pub fn stdout() -> Output {
    Output { stream: Stream::Out, writer: Writer::default() }
}

/// Standard error.
#[must_use]
pub fn stderr() -> Output {
    Output { stream: Stream::Error, writer: Writer::default() }
}

/// Standard output or error. Write to it by `AsyncWrite` or with [`send`](Output::send).
///
/// It has no buffer, and a write is reported only when the kernel has it. One loop's writes to one
/// stream keep their order, but `println!` does not wait for them. A reader that stalls holds one
/// pool thread, and never the loop; one that has gone is `BrokenPipe`. It is `Send`.
pub struct Output {
    stream: Stream,
    writer: Writer,
}

opaque_debug!(Output);

impl Output {
    /// Writes all of `bytes`: `write_all` as a request.
    ///
    /// # Panics
    /// If no loop is running on this thread.
    #[track_caller]
    pub fn send(&self, bytes: impl Into<Vec<u8>>) -> Request<()> {
        let bytes = bytes.into();
        self.stream.start(move |mut stream| stream.write_all(&bytes))
    }
}

/// Closing only flushes: the descriptor stays open.
impl AsyncWrite for Output {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        let Output { stream, writer } = self.get_mut();
        writer.poll_write(cx, buf, |bytes| stream.start(move |mut stream| stream.write(&bytes)))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.writer.poll_flush(cx)
    }

    fn poll_close(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.writer.poll_flush(cx)
    }
}

#[derive(Clone, Copy)]
enum Stream {
    Out,
    Error,
}

/// One for each stream, so that a stalled output does not silence errors.
struct Lanes([Arc<Lane>; 2]);

impl Stream {
    #[track_caller]
    fn start<T: Send + 'static>(
        self,
        write: impl FnOnce(Stream) -> io::Result<T> + Send + 'static,
    ) -> Request<T> {
        let (name, which) = match self {
            Stream::Out => ("stdio::stdout", "output"),
            Stream::Error => ("stdio::stderr", "error"),
        };
        let lanes = current::get().local(|| Lanes([Lane::new(1), Lane::new(1)]));
        Request::on_pool(name, Some(&lanes.0[self as usize]), move || {
            write(self).or_cannot(format_args!("write to standard {which}"))
        })
    }
}

/// Blocking, and past `std`'s lock and buffer.
impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Stream::Out => write_blocking(io::stdout().as_fd(), bytes),
            Stream::Error => write_blocking(io::stderr().as_fd(), bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Another process may have made the descriptor non-blocking.
fn write_blocking(fd: BorrowedFd<'_>, bytes: &[u8]) -> io::Result<usize> {
    loop {
        match sys::fd::write(fd, bytes) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                sys::fd::wait(fd, libc::POLLOUT)?;
            }
            result => return result,
        }
    }
}
