//! Reading and writing whole files.

use crate::error::Context;
use crate::pool::{JobQueue, Threads};
use crate::request::Request;
use crate::scheduler::{Part, current};
use crate::sys;
use std::collections::BTreeMap;
use std::fs::{File, OpenOptions};
use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Reads a whole file.
#[track_caller]
pub fn read(path: impl AsRef<Path>) -> Request<Vec<u8>> {
    let path = path.as_ref().to_owned();
    Request::on_pool("fs::read", move || read_file(&path))
}

/// Reads a whole file, which must be UTF-8: else the error is `InvalidData`.
#[track_caller]
pub fn read_to_string(path: impl AsRef<Path>) -> Request<String> {
    let path = path.as_ref().to_owned();
    Request::on_pool("fs::read_to_string", move || {
        let invalid = |error| io::Error::new(io::ErrorKind::InvalidData, error);
        let text = String::from_utf8(read_file(&path)?);
        text.map_err(|error| invalid(error.utf8_error())).doing("read", &path)
    })
}

fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    let file = File::open(path).doing("open", path)?;
    read_all(&file).doing("read", path)
}

/// We ask for one byte more than the file's size. If just the size comes back, that was the end, and
/// no second read need say so. The size is only a hint: a FIFO or a file in `/proc` has none.
fn read_all(file: &File) -> io::Result<Vec<u8>> {
    let metadata = file.metadata()?;
    let (size, mut bytes) = (metadata.len() as usize, Vec::new());
    if metadata.is_file() && size > 0 {
        bytes.try_reserve_exact(size + 1)?;
        if sys::fs::read_more(file, &mut bytes)? == size {
            return Ok(bytes);
        }
    }
    // Through `take`, because a `File` would ask for its size again.
    file.take(u64::MAX).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Creates a file or empties it, and writes `contents`.
///
/// One loop's calls of `write` and [`append`] with the same path take effect in order. If
/// it is a regular file, dropping the runtime waits for them.
#[track_caller]
pub fn write(path: impl AsRef<Path>, contents: impl Into<Vec<u8>>) -> Request<()> {
    put("fs::write", File::options().write(true).truncate(true), path.as_ref(), contents.into())
}

/// Adds `contents` to the end of a file, which is created if it is missing.
///
/// One loop's calls of [`write()`] and `append` with the same path take effect in order. If
/// it is a regular file, dropping the runtime waits for them.
#[track_caller]
pub fn append(path: impl AsRef<Path>, contents: impl Into<Vec<u8>>) -> Request<()> {
    put("fs::append", File::options().append(true), path.as_ref(), contents.into())
}

#[track_caller]
fn put(name: &'static str, how: &mut OpenOptions, path: &Path, contents: Vec<u8>) -> Request<()> {
    let (queue, write) = current::get().local(WriteQueues::default).join(path);
    let how = how.create(true).clone();
    Request::write_in_queue(name, &queue, move || {
        let path = write.path();
        let mut file = how.open(path).doing("open", path)?;
        file.write_all(&contents).doing("write", path)?;
        sys::fs::close(file).doing("close", path)
    })
}

/// Whether opening `path` and writing to it is sure to end. A missing file will be a regular one.
pub(super) fn cannot_stall(path: &Path) -> bool {
    path.metadata().map_or(true, |file| file.is_file() || file.is_dir())
}

/// A queue for each path that a loop is writing.
#[derive(Clone, Default)]
struct WriteQueues(Arc<Mutex<BTreeMap<Arc<Path>, PathQueue>>>);

impl Part for WriteQueues {}

struct PathQueue {
    queue: Arc<JobQueue>,
    unfinished: usize,
}

/// Counts as one of a path's unfinished writes. The last one to be dropped removes the queue.
struct UnfinishedWrite {
    queues: WriteQueues,
    path: Arc<Path>,
}

impl WriteQueues {
    fn join(&self, path: &Path) -> (Arc<JobQueue>, UnfinishedWrite) {
        let (path, mut all) = (Arc::<Path>::from(path), self.lock());
        let entry = all.entry(path.clone()).or_insert_with_key(|path| {
            let path = path.clone();
            let queue = JobQueue::for_file(Threads::Shared, move || cannot_stall(&path));
            PathQueue { queue, unfinished: 0 }
        });
        entry.unfinished += 1;
        (entry.queue.clone(), UnfinishedWrite { queues: self.clone(), path })
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<Arc<Path>, PathQueue>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl UnfinishedWrite {
    fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for UnfinishedWrite {
    fn drop(&mut self) {
        let mut all = self.queues.lock();
        let entry = all.get_mut(&self.path).expect("a path has a queue while it has writes");
        entry.unfinished -= 1;
        if entry.unfinished == 0 {
            all.remove(&self.path);
        }
    }
}
