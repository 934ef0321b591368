//! The two ends of a child, which are its exit and the close of its output, and who waits for each.

use super::kill::kill;
use crate::error::Context;
use crate::io::awaited::Async;
use crate::request::Request;
use crate::signal::Signal;
use crate::sys;
use crate::sys::child::ExitNotice;
use std::collections::BTreeMap;
use std::io;
use std::process::{self, ExitStatus};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// A child, shared by its handle and its reaper. Reaping frees its id for another process, so killing
/// takes the same lock.
pub(super) struct Process(Mutex<State>);

/// What a wait is for. Waits that end together are told in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Until {
    Exit,
    /// The exit, and the end of each output pipe.
    Close,
}

type WaitId = (Until, u64);
type OnEnd = Box<dyn FnOnce(io::Result<ExitStatus>) + Send>;

struct State {
    child: process::Child,
    /// An error if other code has reaped it, as the system does when `SIGCHLD` is ignored.
    status: Option<io::Result<ExitStatus>>,
    open_outputs: usize,
    waits: BTreeMap<WaitId, OnEnd>,
    waits_begun: u64,
    has_reaper_thread: bool,
}

impl Process {
    pub fn new(child: process::Child) -> Arc<Self> {
        Arc::new(Process(Mutex::new(State {
            child,
            status: None,
            open_outputs: 0,
            waits: BTreeMap::new(),
            waits_begun: 0,
            has_reaper_thread: false,
        })))
    }

    pub fn id(&self) -> u32 {
        self.state().child.id()
    }

    pub fn has_exited(&self) -> bool {
        self.state().status.is_some()
    }

    pub fn kill(&self, signal: Signal) -> io::Result<()> {
        let state = self.state();
        if state.status.is_some() { Ok(()) } else { kill(state.child.id(), signal) }
    }

    /// A request for the status, which leaves nothing here if it is dropped or cancelled.
    #[track_caller]
    pub fn request(self: &Arc<Self>, name: &'static str, until: Until) -> Request<ExitStatus> {
        let (id, process) = (self.new_wait(until), Arc::downgrade(self));
        let (request, completer) = Request::wait(name, move |_| {
            process.upgrade().and_then(|process| process.state().waits.remove(&id));
        });
        self.add_wait(id, Box::new(|status| completer.complete(status)));
        request
    }

    /// Calls `on_exit` under the child's lock, on any thread.
    pub fn on_exit(&self, on_exit: impl FnOnce(io::Result<ExitStatus>) + Send + 'static) {
        self.add_wait(self.new_wait(Until::Exit), Box::new(on_exit));
    }

    /// Counts an output pipe as open, until the result is dropped.
    pub fn open_output(self: &Arc<Self>) -> OpenOutput {
        self.state().open_outputs += 1;
        OpenOutput(self.clone())
    }

    /// For when the loop that started the child cannot be relied on to reap it.
    pub fn reap_on_thread(self: &Arc<Self>) {
        if self.reap().is_err() && !std::mem::replace(&mut self.state().has_reaper_thread, true) {
            let process = self.clone();
            // With no thread to be had, the child is reaped when this process ends.
            let _ = sys::child::after_exit(self.id(), move || drop(process.reap()));
        }
    }

    fn new_wait(&self, until: Until) -> WaitId {
        let mut state = self.state();
        state.waits_begun += 1;
        (until, state.waits_begun)
    }

    fn add_wait(&self, id: WaitId, on_end: OnEnd) {
        let mut state = self.state();
        state.waits.insert(id, on_end);
        state.end_waits();
    }

    /// `WouldBlock` if it is still running.
    fn reap(&self) -> io::Result<()> {
        let mut state = self.state();
        if state.status.is_none() {
            state.status =
                Some(state.child.try_wait().transpose().ok_or(io::ErrorKind::WouldBlock)?);
            state.end_waits();
        }
        Ok(())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    /// Ends the waits whose condition holds.
    fn end_waits(&mut self) {
        let Some(status) = &self.status else { return };
        let reached = if self.open_outputs == 0 { Until::Close } else { Until::Exit };
        while let Some(wait) = self.waits.first_entry().filter(|wait| wait.key().0 <= reached) {
            let status = status.as_ref().copied();
            let status = status.map_err(|error| io::Error::new(error.kind(), error.to_string()));
            wait.remove()(status.or_cannot(format_args!("wait for process {}", self.child.id())));
        }
    }
}

/// An output pipe that has been neither read to its end nor dropped.
pub(super) struct OpenOutput(Arc<Process>);

impl Drop for OpenOutput {
    fn drop(&mut self) {
        let mut state = self.0.state();
        state.open_outputs -= 1;
        state.end_waits();
    }
}

/// Reaps a child on its loop. If the loop goes before that is done, a thread takes over.
pub(super) struct Reaper(pub Arc<Process>);

impl Reaper {
    pub async fn run(self, exit_notice: Arc<Async<ExitNotice>>) {
        // It fails only if the runtime is being dropped.
        let _ = exit_notice.read_with(|_| self.0.reap()).await;
    }
}

impl Drop for Reaper {
    fn drop(&mut self) {
        self.0.reap_on_thread();
    }
}
