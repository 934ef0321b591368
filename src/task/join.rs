//! Starting a task, and getting its result.

use super::cell::{Ending, HasSink, Sink, Task};
use super::table::Tasks;
use super::waker;
use crate::containers::Key;
use crate::context::Snapshot;
use crate::error::{Panic, Reason, opaque_debug};
use crate::messages::LoopId;
use crate::scheduler::{Lookup, current};
use std::cell::Cell;
use std::panic::Location;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::{fmt, io};

/// Starts a task on the current loop. The future need not be `Send`.
///
/// It is first polled in the next drain, or in the check phase once tasks have used up their budget.
/// While it waits on another crate or thread, it keeps the loop alive. While it waits on a timer, a
/// socket or the like of this crate, that decides. See [`JoinHandle::set_ref`].
///
/// ```
/// let sum = phaseloop::block_on(async {
///     let task = phaseloop::spawn(async { 2 + 2 });
///     task.await
/// })?;
/// assert_eq!(sum.unwrap(), 4);
/// # Ok::<(), phaseloop::Error>(())
/// ```
///
/// # Panics
/// If no loop is running on this thread.
#[track_caller]
pub fn spawn<F>(future: F) -> JoinHandle<F::Output>
where
    F: IntoFuture<IntoFuture: 'static, Output: 'static>,
{
    let tasks = Tasks::current();
    let shared =
        JoinState { stage: Cell::new(Stage::Running(None)), loop_id: tasks.scheduler.id() };
    let task = Task::new(future.into_future(), shared);
    let key = tasks.spawn(Location::caller(), task.clone());
    JoinHandle { task, key }
}

enum Stage<T> {
    /// Holds the waker of whoever awaits the handle.
    Running(Option<Waker>),
    /// Still running, and its handle has left a callback for the result.
    Forwarded(Box<dyn FnOnce(Result<T, JoinError>)>),
    Ended(Result<T, JoinError>),
    Joined,
}

/// The part of a task that its handle shares.
struct JoinState<T> {
    stage: Cell<Stage<T>>,
    loop_id: LoopId,
}

impl<T> Sink<T> for JoinState<T> {
    #[inline]
    fn receive(&self, ending: Ending<T>) {
        let result = match ending {
            Ending::Returned(value) => Ok(value),
            Ending::Panicked(panic) => Err(JoinError::from_panic(panic)),
            Ending::Cancelled => Err(JoinError(None)),
        };
        match self.stage.replace(Stage::Joined) {
            Stage::Forwarded(forward) => forward(result),
            running => {
                self.stage.set(Stage::Ended(result));
                if let Stage::Running(Some(joiner)) = running {
                    joiner.wake();
                }
            }
        }
    }
}

impl<T> Drop for JoinState<T> {
    fn drop(&mut self) {
        if let Stage::Ended(Err(error)) = self.stage.get_mut() {
            error.report_unheard(self.loop_id);
        }
    }
}

/// Awaits a task's result. Dropping it lets the task run on.
pub struct JoinHandle<T> {
    task: Pin<Rc<dyn HasSink<JoinState<T>>>>,
    key: Key,
}

opaque_debug!(JoinHandle<T>);

impl<T> JoinHandle<T> {
    /// Drops the task's future in place of its next poll. Awaiting the handle then gives an error,
    /// unless the task had ended already.
    pub fn abort(&self) {
        let (loop_id, key) = self.address();
        Tasks::run_on(loop_id, move |tasks| tasks.abort(key));
    }

    /// Sets whether the task keeps the loop alive until it ends, whatever it waits for.
    ///
    /// Unless this is called, it does so while code outside this crate holds its waker.
    ///
    /// ```
    /// phaseloop::run(|| {
    ///     # let log_whatever_a_channel_brings = async {};
    ///     // This task never ends, and must not keep `run` from returning.
    ///     phaseloop::spawn(log_whatever_a_channel_brings).set_ref(false);
    /// })?;
    /// # Ok::<(), phaseloop::Error>(())
    /// ```
    pub fn set_ref(&self, referenced: bool) {
        let (loop_id, key) = self.address();
        Tasks::run_on(loop_id, move |tasks| tasks.set_ref(key, referenced));
    }

    /// Whether the task keeps the loop alive now.
    pub fn has_ref(&self) -> bool {
        let (loop_id, key) = self.address();
        Tasks::of(loop_id).is_some_and(|tasks| tasks.has_ref(key))
    }

    /// Whether the task has returned, panicked or been dropped.
    pub fn is_finished(&self) -> bool {
        let cell = &self.task.sink().stage;
        let stage = cell.replace(Stage::Joined);
        let finished = !matches!(stage, Stage::Running(_));
        cell.set(stage);
        finished
    }

    pub(super) fn address(&self) -> (LoopId, Key) {
        (self.task.sink().loop_id, self.key)
    }

    /// Calls `forward` with the result when the task ends, or now if it has.
    pub(super) fn on_end(self, forward: impl FnOnce(Result<T, JoinError>) + 'static) {
        let stage = &self.task.sink().stage;
        match stage.replace(Stage::Joined) {
            Stage::Ended(result) => forward(result),
            Stage::Running(_) => stage.set(Stage::Forwarded(Box::new(forward))),
            Stage::Forwarded(_) | Stage::Joined => panic!("this `JoinHandle` has given its result"),
        }
    }
}

impl<T> Future for JoinHandle<T> {
    type Output = Result<T, JoinError>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let stage = &self.task.sink().stage;
        match stage.replace(Stage::Joined) {
            Stage::Ended(result) => Poll::Ready(result),
            Stage::Running(_earlier) => {
                stage.set(Stage::Running(Some(waker::keep(cx.waker()))));
                Poll::Pending
            }
            Stage::Forwarded(_) | Stage::Joined => {
                panic!("a `JoinHandle` was polled after it gave its result")
            }
        }
    }
}

/// Why a task has no result: it panicked, or was cancelled.
#[derive(Clone)]
pub struct JoinError(Option<Box<(Reason, Snapshot)>>);

impl fmt::Debug for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("JoinError").field(&self.0.as_ref().map(|panic| &panic.0)).finish()
    }
}

impl JoinError {
    #[cold]
    fn from_panic(panic: Panic) -> Self {
        JoinError(Some(Box::new((Reason::from_panic(panic), Snapshot::capture()))))
    }

    /// Whether the task panicked. The error then displays the panic's message.
    pub fn is_panic(&self) -> bool {
        self.0.is_some()
    }

    /// Whether the task was aborted, or dropped with its runtime.
    pub fn is_cancelled(&self) -> bool {
        self.0.is_none()
    }

    /// No handle has taken this error, so a panic goes to the panic hooks.
    pub(super) fn report_unheard(&self, loop_id: LoopId) {
        if let Some((panic, context)) = self.0.as_deref().cloned() {
            current::run_on(loop_id, |scheduler| scheduler.report_orphaned_panic(panic, context));
        }
    }
}

impl fmt::Display for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.as_deref() {
            Some((panic, _)) => write!(f, "the task panicked: {panic}"),
            None => f.write_str("the task was cancelled"),
        }
    }
}

impl std::error::Error for JoinError {}

impl From<JoinError> for io::Error {
    fn from(error: JoinError) -> Self {
        io::Error::other(error)
    }
}
