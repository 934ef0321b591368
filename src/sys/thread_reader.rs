//! Non-blocking reads of something that the poll set cannot watch. A thread does the blocking ones.
//!
//! The thread reads only when it is asked to, and one chunk at a time. So nothing piles up here, and a
//! writer that is ahead of the program has to wait, as it would on any pipe.

use super::notice::Notice;
use super::poll::{AsFd, BorrowedFd};
use std::collections::VecDeque;
use std::io::{self, Read};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;

const CHUNK: usize = 64 << 10;

/// Once it is dropped, the thread drops the source as soon as no read blocks it.
pub(crate) struct ThreadReader {
    requests: Sender<()>,
    shared: Arc<Shared>,
}

struct Shared {
    state: Mutex<State>,
    /// Raised when a read has returned.
    notice: Notice,
}

enum State {
    Idle,
    Reading,
    /// What is left of the latest read. No bytes means the end of the input.
    Done(io::Result<VecDeque<u8>>),
}

impl ThreadReader {
    pub(super) fn new(mut source: impl Read + Send + 'static) -> io::Result<Self> {
        let shared = Arc::new(Shared { state: Mutex::new(State::Idle), notice: Notice::new()? });
        // The loop tries no read before a first event, and the thread starts only when one is tried.
        shared.notice.raise();
        let ((requests, asked), theirs) = (channel(), shared.clone());
        thread::Builder::new().name("phaseloop-read".into()).spawn(move || {
            for () in asked {
                let mut bytes = vec![0; CHUNK];
                let count = super::uninterrupted(|| source.read(&mut bytes));
                bytes.truncate(*count.as_ref().unwrap_or(&0));
                *theirs.state() = State::Done(count.map(|_| bytes.into()));
                theirs.notice.raise();
            }
        })?;
        Ok(ThreadReader { requests, shared })
    }

    /// Succeeds if a read would not block. If one would, this has the thread start on it.
    pub(super) fn probe(&self) -> io::Result<()> {
        self.shared.notice.lower();
        let mut state = self.shared.state();
        match *state {
            State::Done(_) => return Ok(()),
            State::Idle => self.requests.send(()).map_err(io::Error::other)?,
            State::Reading => {}
        }
        *state = State::Reading;
        Err(io::ErrorKind::WouldBlock.into())
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Read for &ThreadReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            self.probe()?;
            let mut state = self.shared.state();
            match std::mem::replace(&mut *state, State::Idle) {
                State::Done(outcome) => {
                    let mut bytes = outcome?;
                    let count = bytes.read(buffer);
                    if !bytes.is_empty() {
                        *state = State::Done(Ok(bytes));
                    }
                    return count;
                }
                // Another thread has taken the bytes since the probe.
                other => *state = other,
            }
        }
    }
}

impl AsFd for ThreadReader {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.shared.notice.as_fd()
    }
}
