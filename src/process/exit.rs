//! The two ends of a child: its exit, and the close of its output.

use crate::error::Context;
use crate::io::Async;
use crate::request::Completer;
use crate::signal::Signal;
use crate::sys;
use std::io;
use std::os::fd::OwnedFd;
use std::process::{self, ExitStatus};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// A child, shared by its handle and its reaper. Reaping frees its id, so killing takes the same lock.
pub(super) struct Process(Mutex<State>);

struct State {
    child: process::Child,
    /// An error if other code has reaped it, as the system does when `SIGCHLD` is ignored.
    status: Option<io::Result<ExitStatus>>,
    waiting: Vec<Completer<ExitStatus>>,
}

impl Process {
    pub fn new(child: process::Child) -> Arc<Self> {
        Arc::new(Process(Mutex::new(State { child, status: None, waiting: Vec::new() })))
    }

    pub fn id(&self) -> u32 {
        self.state().child.id()
    }

    pub fn has_exited(&self) -> bool {
        self.state().status.is_some()
    }

    pub fn kill(&self, signal: Signal) -> io::Result<()> {
        let state = self.state();
        if state.status.is_some() { Ok(()) } else { super::kill(state.child.id(), signal) }
    }

    /// Finishes a request when the child has exited.
    pub fn tell(&self, completer: Completer<ExitStatus>) {
        let mut state = self.state();
        state.waiting.push(completer);
        state.tell_waiting();
    }

    /// `WouldBlock` if it is still running.
    fn reap(&self) -> io::Result<()> {
        let mut state = self.state();
        if state.status.is_none() {
            state.status =
                Some(state.child.try_wait().transpose().ok_or(io::ErrorKind::WouldBlock)?);
            state.tell_waiting();
        }
        Ok(())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn tell_waiting(&mut self) {
        let Some(status) = &self.status else { return };
        for completer in self.waiting.drain(..) {
            let status = status.as_ref().copied();
            let status = status.map_err(|error| io::Error::new(error.kind(), error.to_string()));
            completer
                .complete(status.or_cannot(format_args!("wait for process {}", self.child.id())));
        }
    }
}

/// The reaper and each output pipe hold a share of this. The child has closed when the last one goes.
pub(super) struct Unclosed {
    process: Arc<Process>,
    waiting: Mutex<Vec<Completer<ExitStatus>>>,
}

impl Unclosed {
    pub fn new(process: Arc<Process>) -> Arc<Self> {
        Arc::new(Unclosed { process, waiting: Mutex::default() })
    }

    pub fn tell(&self, completer: Completer<ExitStatus>) {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner).push(completer);
    }
}

impl Drop for Unclosed {
    fn drop(&mut self) {
        let waiting = self.waiting.get_mut().unwrap_or_else(PoisonError::into_inner);
        waiting.drain(..).for_each(|completer| self.process.tell(completer));
    }
}

/// The duty to reap a child. If the loop goes before that is done, a thread takes it over.
pub(super) struct Reaper(pub Arc<Unclosed>);

impl Reaper {
    pub async fn run(self, exit_notice: Arc<Async<OwnedFd>>) {
        // It fails only if the loop is going.
        let _ = exit_notice.read_with(|_| self.0.process.reap()).await;
    }
}

impl Drop for Reaper {
    fn drop(&mut self) {
        let process = self.0.process.clone();
        if process.reap().is_err() {
            // With no thread to be had, the child is reaped when this process ends.
            let _ = sys::child::after_exit(process.id(), move || drop(process.reap()));
        }
    }
}
