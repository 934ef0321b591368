//! Non-blocking writes to a pipe. A thread does the blocking ones, one chunk at a time.

use super::descriptor::{AsFd, BorrowedFd};
use super::lock;
use super::notice::Notice;
use std::io::{self, Write};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread;

const CHUNK: usize = 64 << 10;

/// A write only hands its bytes to the thread. If they cannot be written, the next write or flush
/// fails. Once this is dropped, the thread finishes its chunk and closes the pipe.
pub(crate) struct ThreadWriter {
    chunks: Sender<Vec<u8>>,
    state: Arc<Mutex<State>>,
    /// Raised when the thread can take a chunk.
    notice: Notice,
}

enum State {
    Idle,
    Writing,
    Failed(io::Error),
}

impl ThreadWriter {
    pub(super) fn new(mut pipe: impl Write + Send + 'static) -> io::Result<Self> {
        let (chunks, to_write) = channel::<Vec<u8>>();
        let (state, notice) = (Arc::new(Mutex::new(State::Idle)), Notice::new()?);
        let writer = ThreadWriter { chunks, state: state.clone(), notice: notice.clone() };
        thread::Builder::new().name("phaseloop-write".into()).spawn(move || {
            for chunk in to_write {
                let outcome = pipe.write_all(&chunk);
                *lock(&state) = outcome.map_or_else(State::Failed, |()| State::Idle);
                notice.raise();
            }
        })?;
        writer.notice.raise();
        Ok(writer)
    }

    pub(super) fn is_flushed(&self) -> bool {
        matches!(*lock(&self.state), State::Idle)
    }
}

impl State {
    fn check_idle(&self) -> io::Result<()> {
        match self {
            State::Idle => Ok(()),
            State::Writing => Err(io::ErrorKind::WouldBlock.into()),
            State::Failed(error) => Err(io::Error::new(error.kind(), error.to_string())),
        }
    }
}

impl Write for &ThreadWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (mut state, chunk) = (lock(&self.state), &bytes[..bytes.len().min(CHUNK)]);
        state.check_idle()?;
        self.chunks.send(chunk.to_vec()).map_err(io::Error::other)?;
        *state = State::Writing;
        Ok(chunk.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        lock(&self.state).check_idle()
    }
}

impl AsFd for ThreadWriter {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.notice.as_fd()
    }
}
