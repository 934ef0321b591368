//! An open file as its jobs share it, and the queue that runs them one at a time.

use crate::error::Context;
use crate::pool::{JobQueue, Threads};
use crate::request::Request;
use crate::sys;
use std::fs::File;
use std::io::{self, Seek};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

pub(super) struct OpenFile {
    pub shared: Arc<Shared>,
    pub queue: Arc<JobQueue>,
    /// Whether to try [`sys::fs::read_cached`]. It is cleared if the file system refuses.
    pub may_read_cached: bool,
}

pub(super) struct Shared {
    pub file: File,
    /// For messages. `None` if the file was opened by other code.
    pub path: Option<PathBuf>,
    /// A FIFO or a terminal has none.
    pub has_position: bool,
    /// How far the kernel's position is ahead of the user's: bytes that a job has read, and that
    /// nobody has been given yet.
    pub read_ahead: AtomicI64,
}

/// What becomes of a job that has not begun when its runtime is dropped.
#[derive(Clone, Copy)]
pub(super) enum Access {
    /// It is cancelled.
    Read,
    /// It is still done. A seek counts as this, because a write may follow it.
    Write,
}

impl OpenFile {
    pub fn new(file: File, path: Option<PathBuf>) -> Self {
        let has_position = sys::fs::has_position(&file);
        let is_regular = sys::fs::is_regular(&file);
        let may_read_cached = is_regular && has_position && sys::fs::may_read_cached(&file);
        let queue = if is_regular {
            JobQueue::for_file(Threads::Shared, || true)
        } else {
            // A pipe or a terminal can wait for ever, and must not hold a worker of the pool meanwhile.
            JobQueue::for_stream(if has_position { Threads::Shared } else { Threads::Own })
        };
        let shared = Arc::new(Shared { file, path, has_position, read_ahead: AtomicI64::new(0) });
        OpenFile { shared, queue, may_read_cached }
    }

    /// Queues a job. `name` is for observers, and `verb` for the message of an error.
    #[track_caller]
    pub fn start<T: Send + 'static>(
        &self,
        (name, verb): (&'static str, &'static str),
        access: Access,
        call: impl FnOnce(&Shared) -> io::Result<T> + Send + 'static,
    ) -> Request<T> {
        let shared = self.shared.clone();
        let work = move || explain(call(&shared), verb, shared.path.as_ref());
        match access {
            Access::Read => Request::in_queue(name, &self.queue, work),
            Access::Write => Request::write_in_queue(name, &self.queue, work),
        }
    }

    #[track_caller]
    pub fn close(self) -> Request<()> {
        let OpenFile { shared, queue, .. } = self;
        Request::write_in_queue("File::close", &queue, move || {
            // The jobs ahead in the queue have dropped their clones by now.
            let Some(Shared { file, path, .. }) = Arc::into_inner(shared) else { return Ok(()) };
            explain(sys::fs::close(file), "close", path.as_ref())
        })
    }
}

impl Shared {
    /// The file, with the kernel's position moved back to the user's.
    pub fn at_position(&self) -> io::Result<&File> {
        if self.has_position && self.read_ahead.load(Relaxed) > 0 {
            (&self.file).seek_relative(-self.read_ahead.swap(0, Relaxed))?;
        }
        Ok(&self.file)
    }
}

fn explain<T>(result: io::Result<T>, verb: &str, path: Option<&PathBuf>) -> io::Result<T> {
    match path {
        Some(path) => result.doing(verb, path),
        None => result.or_cannot(format_args!("{verb} the file")),
    }
}
