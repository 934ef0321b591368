//! An open file, and its operations that are requests.

use super::cached::CachedReader;
use super::open::Access::{Read, Write};
use super::open::{OpenFile, Shared};
use super::paths::on_path;
use super::stream::{InFlight, Reader, Writer};
use crate::request::Request;
use crate::sys;
use std::fmt;
use std::fs::{self, FileTimes, Metadata, OpenOptions, Permissions};
use std::io::{self, SeekFrom, Write as _};
use std::path::Path;

/// An open file, whose operations run one at a time, in the order asked for, and never block the loop.
///
/// The methods return requests. For streaming it has `AsyncRead`, `AsyncWrite` and `AsyncSeek`, and
/// with the feature `tokio-io`, tokio's too. These have no buffer: each call moves up to 1 MiB, and a
/// write is reported only when the kernel has it. A write that is given up while pending may still
/// take place. One that is retried takes place once.
///
/// Dropping it cancels nothing: the file closes after its last operation. If it is a regular file,
/// dropping the runtime waits for its writes. It is `Send`, and can move from loop to loop.
///
/// ```
/// use phaseloop::fs::File;
///
/// let start = phaseloop::block_on(async { File::open("Cargo.toml").await?.read_at(1, 7).await })??;
/// assert_eq!(start, b"package");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct File {
    pub(super) open: OpenFile,
    pub(super) cached: CachedReader,
    pub(super) reader: Reader,
    pub(super) writer: Writer,
    pub(super) seek: InFlight<u64>,
    /// Where the latest seek was going. Once that has ended, it is counted from the start.
    pub(super) goal: SeekFrom,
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
            Ok(File::new(OpenFile::new(options.open(path)?, Some(path.to_owned()))))
        })
    }

    /// Takes over a file that other code has opened, at its present position. It needs no loop yet.
    ///
    /// ```
    /// use phaseloop::fs::File;
    ///
    /// let mut file = File::from_std(tempfile::tempfile()?);
    /// phaseloop::block_on(async { file.send("text").await })??;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn from_std(file: fs::File) -> File {
        File::new(OpenFile::new(file, None))
    }

    fn new(open: OpenFile) -> File {
        let (cached, reader, writer, seek) = Default::default();
        File { open, cached, reader, writer, seek, goal: SeekFrom::Start(0) }
    }

    /// Reads `length` bytes from `offset`, or fewer if the file ends first. The position stays.
    #[track_caller]
    pub fn read_at(&self, offset: u64, length: usize) -> Request<Vec<u8>> {
        let read = move |it: &Shared| read_range(&it.file, offset, length);
        self.open.start(("File::read_at", "read"), Read, read)
    }

    /// Writes all of `bytes` at `offset`. The position stays.
    ///
    /// On Linux, a file that was opened to append puts them at its end, whatever the offset.
    #[track_caller]
    pub fn write_at(&self, offset: u64, bytes: impl Into<Vec<u8>>) -> Request<()> {
        let bytes = bytes.into();
        let write = move |it: &Shared| sys::fs::write_all_at(&it.file, &bytes, offset);
        self.open.start(("File::write_at", "write"), Write, write)
    }

    /// Writes all of `bytes` at the position, and moves it on: `write_all` as a request.
    #[track_caller]
    pub fn send(&mut self, bytes: impl Into<Vec<u8>>) -> Request<()> {
        let bytes = bytes.into();
        self.discard_read_ahead();
        let write = move |it: &Shared| it.at_position()?.write_all(&bytes);
        self.open.start(("File::send", "write"), Write, write)
    }

    /// What the file system knows of the file.
    #[track_caller]
    pub fn metadata(&self) -> Request<Metadata> {
        self.open.start(("File::metadata", "stat"), Read, |it| it.file.metadata())
    }

    /// Cuts the file to `length`, or extends it with zeros.
    #[track_caller]
    pub fn set_len(&self, length: u64) -> Request<()> {
        self.open.start(("File::set_len", "truncate"), Write, move |it| it.file.set_len(length))
    }

    /// Sets the file's permissions.
    #[track_caller]
    pub fn set_permissions(&self, permissions: Permissions) -> Request<()> {
        let set = |it: &Shared| it.file.set_permissions(permissions);
        self.open.start(("File::set_permissions", "set the permissions of"), Write, set)
    }

    /// Sets when the file was last read and changed.
    #[track_caller]
    pub fn set_times(&self, times: FileTimes) -> Request<()> {
        let set = move |it: &Shared| it.file.set_times(times);
        self.open.start(("File::set_times", "set the times of"), Write, set)
    }

    /// Finishes when all earlier writes, and the metadata, are on the disk.
    #[track_caller]
    pub fn sync_all(&self) -> Request<()> {
        self.open.start(("File::sync_all", "sync"), Write, |it| it.file.sync_all())
    }

    /// Like [`sync_all`](File::sync_all), without the metadata that reading does not need.
    #[track_caller]
    pub fn sync_data(&self) -> Request<()> {
        self.open.start(("File::sync_data", "sync"), Write, |it| it.file.sync_data())
    }

    /// Closes the file after its earlier operations. Unlike a drop, this reports a failure, and is
    /// sure to happen on the pool.
    #[track_caller]
    pub fn close(self) -> Request<()> {
        self.open.close()
    }

    /// Before a write or a seek. Without a position the bytes cannot be read again, so they stay.
    pub(super) fn discard_read_ahead(&mut self) {
        if self.open.shared.has_position {
            (self.cached, self.reader) = Default::default();
        }
    }
}

/// The buffer grows with what is found, so a `length` far past the end costs nothing.
fn read_range(file: &fs::File, offset: u64, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    while bytes.len() < length {
        let filled = bytes.len();
        let additional = (length - filled).min(filled.max(64 << 10));
        bytes.try_reserve_exact(additional)?;
        bytes.resize(filled + additional, 0);
        let count = sys::fs::read_at(file, &mut bytes[filled..], offset + filled as u64)?;
        bytes.truncate(filled + count);
        if count == 0 {
            break;
        }
    }
    Ok(bytes)
}

impl File {
    pub(crate) fn as_std(&self) -> &std::fs::File {
        &self.open.shared.file
    }
}

impl fmt::Debug for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.open.shared.path {
            Some(path) => f.debug_tuple("File").field(path).finish(),
            None => self.open.shared.file.fmt(f),
        }
    }
}
