//! The streaming traits of [`File`]: futures-io's, and tokio's on top of them.

use super::file::File;
use super::open::{Access, Shared};
use crate::sys::{self, uninterrupted};
use futures_io::{AsyncRead, AsyncSeek, AsyncWrite};
use std::io::{self, Seek, SeekFrom, Write};
use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};

impl AsyncRead for File {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        ready!(self.poll_seek_job(cx))?;
        let File { open, cached, reader, .. } = self.get_mut();
        if reader.is_idle()
            && let Some(count) = ready!(cached.poll_read(cx, open, buf))
        {
            return Poll::Ready(Ok(count));
        }
        let start = |length| {
            open.start(("File::poll_read", "read"), Access::Read, move |shared| {
                let mut bytes = Vec::with_capacity(length);
                let count = sys::fs::read_more(shared.at_position()?, &mut bytes)?;
                shared.read_ahead.store(count as i64, Relaxed);
                Ok(bytes)
            })
        };
        let count = ready!(reader.poll_read(cx, buf, start))?;
        open.shared.read_ahead.fetch_sub(count as i64, Relaxed);
        Poll::Ready(Ok(count))
    }
}

/// Closing only flushes: the file stays open until it is dropped or [closed](File::close).
impl AsyncWrite for File {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        ready!(self.poll_seek_job(cx))?;
        self.discard_read_ahead();
        let File { open, writer, .. } = self.get_mut();
        writer.poll_write(cx, buf, |bytes| {
            open.start(("File::poll_write", "write"), Access::Write, move |shared| {
                uninterrupted(|| shared.at_position()?.write(&bytes))
            })
        })
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.writer.poll_flush(cx)
    }

    fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_flush(cx)
    }
}

impl AsyncSeek for File {
    fn poll_seek(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        goal: SeekFrom,
    ) -> Poll<io::Result<u64>> {
        ready!(self.writer.poll_flush(cx))?;
        loop {
            let is_retry = self.goal == goal;
            match ready!(self.poll_seek_job(cx))? {
                Some(position) if is_retry => return Poll::Ready(Ok(position)),
                _ => self.start_seek_job(goal),
            }
        }
    }
}

impl File {
    fn start_seek_job(&mut self, goal: SeekFrom) {
        self.discard_read_ahead();
        let seek = move |shared: &Shared| shared.at_position()?.seek(goal);
        self.seek.start(self.open.start(("File::poll_seek", "seek in"), Access::Write, seek));
        self.goal = goal;
    }

    /// Waits for a seek, if one is under way, and gives its position.
    fn poll_seek_job(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Option<u64>>> {
        if self.seek.is_empty() {
            return Poll::Ready(Ok(None));
        }
        // After a seek, the same bytes are a new write at a new place, and no retry.
        ready!(self.writer.poll_flush(cx))?;
        self.writer.forget();
        let position = ready!(self.seek.poll(cx))?;
        self.goal = position.map_or(self.goal, SeekFrom::Start);
        Poll::Ready(Ok(position))
    }
}

crate::io::tokio_read!(File);
crate::io::tokio_write!(File, poll_flush);

#[cfg(feature = "tokio-io")]
impl tokio::io::AsyncSeek for File {
    fn start_seek(mut self: Pin<&mut Self>, goal: SeekFrom) -> io::Result<()> {
        self.start_seek_job(goal);
        Ok(())
    }

    /// With no seek under way, this gives the position of the latest, as tokio's own file does.
    fn poll_complete(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<u64>> {
        ready!(self.poll_seek_job(cx))?;
        Poll::Ready(Ok(if let SeekFrom::Start(position) = self.goal { position } else { 0 }))
    }
}
