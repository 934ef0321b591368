//! An open file.

use super::paths::on_path;
use super::stream::{Reader, Writer, poll_slot};
use crate::error::Context as _;
use crate::pool::Lane;
use crate::request::Request;
use crate::sys::{self, uninterrupted};
use futures_io::{AsyncRead, AsyncSeek, AsyncWrite};
use std::fmt;
use std::fs::{self, FileTimes, Metadata, OpenOptions, Permissions};
use std::io::{self, Seek, SeekFrom, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::task::{Context, Poll, ready};

/// An open file, whose operations run on the pool, one at a time, in the order asked for.
///
/// The methods return requests. For streaming it has `AsyncRead`, `AsyncWrite` and `AsyncSeek`. These
/// have no buffer: each call is one job of up to 1 MiB, and a write is reported only when the kernel
/// has it. A write that is given up while pending may still take place.
///
/// Dropping it cancels nothing: the file closes after its last operation. It is `Send`.
///
/// ```
/// use phaseloop::fs::File;
///
/// let start = phaseloop::block_on(async { File::open("Cargo.toml").await?.read_at(1, 7).await })??;
/// assert_eq!(start, b"package");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct File {
    jobs: Jobs,
    reader: Reader,
    writer: Writer,
    seek: Option<Request<u64>>,
    /// Where `seek` is going.
    goal: SeekFrom,
}

struct Jobs {
    open: Arc<Open>,
    lane: Arc<Lane>,
}

struct Open {
    file: fs::File,
    path: PathBuf,
    /// A FIFO or a terminal has none.
    has_position: bool,
    /// Bytes that a job has read and nobody has been given, because the read was abandoned.
    surplus: AtomicI64,
}

impl Jobs {
    #[track_caller]
    fn start<T: Send + 'static>(
        &self,
        name: &'static str,
        verb: &'static str,
        call: impl FnOnce(&fs::File) -> io::Result<T> + Send + 'static,
    ) -> Request<T> {
        let open = self.open.clone();
        Request::on_pool(name, Some(&self.lane), move || call(&open.file).doing(verb, &open.path))
    }

    /// For a job that uses the position, which it first moves back over any surplus.
    #[track_caller]
    fn start_at_position<T: Send + 'static>(
        &self,
        name: &'static str,
        verb: &'static str,
        call: impl FnOnce(&fs::File) -> io::Result<T> + Send + 'static,
    ) -> Request<T> {
        let open = self.open.clone();
        self.start(name, verb, move |mut file| {
            if open.has_position && open.surplus.load(Relaxed) > 0 {
                file.seek_relative(-open.surplus.swap(0, Relaxed))?;
            }
            call(file)
        })
    }
}

impl File {
    /// Opens a file for reading.
    #[track_caller]
    pub fn open(path: impl AsRef<Path>) -> Request<File> {
        Self::open_with(path, fs::File::options().read(true))
    }

    /// Opens a file for writing, and creates or empties it.
    #[track_caller]
    pub fn create(path: impl AsRef<Path>) -> Request<File> {
        Self::open_with(path, fs::File::options().write(true).create(true).truncate(true))
    }

    /// Opens a file as `options` say.
    #[track_caller]
    pub fn open_with(path: impl AsRef<Path>, options: &OpenOptions) -> Request<File> {
        let options = options.clone();
        on_path("File::open", "open", path.as_ref(), move |path| {
            let (mut file, path) = (options.open(path)?, path.to_owned());
            let has_position = file.stream_position().is_ok();
            let open = Arc::new(Open { file, path, has_position, surplus: AtomicI64::new(0) });
            Ok(File {
                jobs: Jobs { open, lane: Lane::new(1) },
                reader: Reader::default(),
                writer: Writer::default(),
                seek: None,
                goal: SeekFrom::Start(0),
            })
        })
    }

    /// Reads `length` bytes from `offset`, or fewer if the file ends first. The position stays.
    #[track_caller]
    pub fn read_at(&self, offset: u64, length: usize) -> Request<Vec<u8>> {
        self.jobs.start("File::read_at", "read", move |file| read_range(file, offset, length))
    }

    /// Writes all of `bytes` at `offset`. The position stays.
    ///
    /// On Linux, a file that was opened to append puts them at its end, whatever the offset.
    #[track_caller]
    pub fn write_at(&self, offset: u64, bytes: impl Into<Vec<u8>>) -> Request<()> {
        let bytes = bytes.into();
        self.jobs.start("File::write_at", "write", move |file| file.write_all_at(&bytes, offset))
    }

    /// Writes all of `bytes` at the position, and moves it on: `write_all` as a request.
    #[track_caller]
    pub fn send(&mut self, bytes: impl Into<Vec<u8>>) -> Request<()> {
        let bytes = bytes.into();
        self.forget_surplus();
        self.jobs.start_at_position("File::send", "write", move |mut file| file.write_all(&bytes))
    }

    /// What the file system knows of the file.
    #[track_caller]
    pub fn metadata(&self) -> Request<Metadata> {
        self.jobs.start("File::metadata", "stat", fs::File::metadata)
    }

    /// Cuts the file to `length`, or extends it with zeros.
    #[track_caller]
    pub fn set_len(&self, length: u64) -> Request<()> {
        self.jobs.start("File::set_len", "truncate", move |file| file.set_len(length))
    }

    /// Sets the file's permissions.
    #[track_caller]
    pub fn set_permissions(&self, permissions: Permissions) -> Request<()> {
        let set = |file: &fs::File| file.set_permissions(permissions);
        self.jobs.start("File::set_permissions", "set the permissions of", set)
    }

    /// Sets when the file was last read and changed.
    #[track_caller]
    pub fn set_times(&self, times: FileTimes) -> Request<()> {
        self.jobs.start("File::set_times", "set the times of", move |file| file.set_times(times))
    }

    /// Finishes when all earlier writes, and the metadata, are on the disk.
    #[track_caller]
    pub fn sync_all(&self) -> Request<()> {
        self.jobs.start("File::sync_all", "sync", fs::File::sync_all)
    }

    /// Like [`sync_all`](File::sync_all), without the metadata that reading does not need.
    #[track_caller]
    pub fn sync_data(&self) -> Request<()> {
        self.jobs.start("File::sync_data", "sync", fs::File::sync_data)
    }

    /// Closes the file after its earlier operations. Unlike a drop, this reports a failure, and is
    /// sure to happen on the pool.
    #[track_caller]
    pub fn close(self) -> Request<()> {
        let Jobs { open, lane } = self.jobs;
        // The jobs ahead in the lane have let go of their shares by then.
        Request::on_pool("File::close", Some(&lane), move || match Arc::into_inner(open) {
            Some(Open { file, path, .. }) => sys::fd::close(file.into()).doing("close", &path),
            None => Ok(()),
        })
    }

    /// Before a write or a seek. Without a position the bytes cannot be read again, so they stay.
    fn forget_surplus(&mut self) {
        if self.jobs.open.has_position {
            self.reader = Reader::default();
        }
    }
}

/// The buffer grows with what is found, so a `length` far past the end costs nothing.
fn read_range(file: &fs::File, offset: u64, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    while bytes.len() < length {
        let filled = bytes.len();
        let room = (length - filled).min(filled.max(64 << 10));
        bytes.try_reserve_exact(room)?;
        bytes.resize(filled + room, 0);
        let count = uninterrupted(|| file.read_at(&mut bytes[filled..], offset + filled as u64))?;
        bytes.truncate(filled + count);
        if count == 0 {
            break;
        }
    }
    Ok(bytes)
}

impl AsyncRead for File {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        let File { jobs, reader, seek, .. } = self.get_mut();
        ready!(poll_slot(seek, cx))?;
        let start = |length| {
            let open = jobs.open.clone();
            jobs.start_at_position("File::poll_read", "read", move |file| {
                let mut bytes = Vec::with_capacity(length);
                let count = sys::fd::read_more(file.as_fd(), &mut bytes)?;
                open.surplus.store(count as i64, Relaxed);
                Ok(bytes)
            })
        };
        let count = ready!(reader.poll_read(cx, buf, start))?;
        jobs.open.surplus.fetch_sub(count as i64, Relaxed);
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
        ready!(poll_slot(&mut self.seek, cx))?;
        self.forget_surplus();
        let File { jobs, writer, .. } = self.get_mut();
        writer.poll_write(cx, buf, |bytes| {
            jobs.start_at_position("File::poll_write", "write", move |file| {
                sys::fd::write(file.as_fd(), &bytes)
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
        self.forget_surplus();
        loop {
            match ready!(poll_slot(&mut self.seek, cx))? {
                Some(position) if self.goal == goal => return Poll::Ready(Ok(position)),
                _ => {
                    let seek = move |mut file: &fs::File| file.seek(goal);
                    self.seek =
                        Some(self.jobs.start_at_position("File::poll_seek", "seek in", seek));
                    self.goal = goal;
                }
            }
        }
    }
}

impl AsFd for File {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.jobs.open.file.as_fd()
    }
}

impl fmt::Debug for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("File").field(&self.jobs.open.path).finish()
    }
}
