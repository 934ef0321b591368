//! Standard output and standard error.

use crate::error::{Context as _, opaque_debug};
use crate::fs::stream::Writer;
use crate::io::AsyncWrite;
use crate::pool::{JobQueue, Threads};
use crate::request::Request;
use crate::scheduler::{Part, Scheduler, current};
use crate::sys::stdio::{OutputStream, outputs_are_joined};
use std::io::{self, Write};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

/// Standard output.
#[must_use]
pub fn stdout() -> Output {
    Output { stream: OutputStream::Stdout, writer: Writer::default() }
}

/// Standard error.
#[must_use]
pub fn stderr() -> Output {
    Output { stream: OutputStream::Stderr, writer: Writer::default() }
}

/// Standard output or error. Write to it by `AsyncWrite` or with [`send`](Output::send).
///
/// It has no buffer, and a write is reported only when the kernel has it. One loop's writes keep
/// their order, also between the two streams if those lead to one place, but `println!` does not wait
/// for them. A reader that stalls holds up neither the loop nor the pool; one that has gone is
/// `BrokenPipe`. It is `Send`.
pub struct Output {
    stream: OutputStream,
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
        start(self.stream, move |mut stream| stream.write_all(&bytes))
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
        writer.poll_write(cx, buf, |bytes| start(*stream, move |mut stream| stream.write(&bytes)))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.writer.poll_flush(cx)
    }

    fn poll_close(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.writer.poll_flush(cx)
    }
}

/// A loop's queues for the two streams. Each has a thread of its own, so that output does not wait
/// for slow jobs.
struct Queues {
    stdout: Arc<JobQueue>,
    stderr: Arc<JobQueue>,
}

impl Part for Queues {}

impl Queues {
    /// Streams that lead to one place share a queue, which keeps their order. Others do not, so that a
    /// stalled output does not silence errors.
    fn new(scheduler: &Scheduler) -> Self {
        let queue_for = |stream: OutputStream| {
            JobQueue::for_file(Threads::Own, move || stream.is_regular_file())
        };
        let stdout = queue_for(OutputStream::Stdout);
        // On the virtual clock, a run must not depend on where the streams lead. Its jobs run in
        // order there anyway, unless a chooser says otherwise.
        let are_joined = !scheduler.clock().is_virtual() && outputs_are_joined();
        let stderr = if are_joined { stdout.clone() } else { queue_for(OutputStream::Stderr) };
        Queues { stdout, stderr }
    }
}

#[track_caller]
fn start<T: Send + 'static>(
    stream: OutputStream,
    write: impl FnOnce(OutputStream) -> io::Result<T> + Send + 'static,
) -> Request<T> {
    let scheduler = current::get();
    let queues = scheduler.local(|| Queues::new(&scheduler));
    let (name, which, queue) = match stream {
        OutputStream::Stdout => ("stdio::stdout", "output", &queues.stdout),
        OutputStream::Stderr => ("stdio::stderr", "error", &queues.stderr),
    };
    Request::write_in_queue(name, queue, move || {
        write(stream).or_cannot(format_args!("write to standard {which}"))
    })
}

crate::io::tokio_write!(Output, poll_close);
