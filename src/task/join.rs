//! Starting a task, and getting its result.

use crate::containers::Key;
use crate::error::{Reason, opaque_debug};
use crate::runtime::LoopId;
use crate::runtime::tasks::cell::{Ending, HasSink, Sink, Task};
use crate::runtime::{current, waker};
use std::cell::Cell;
use std::panic::Location;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::{fmt, io};

/// Starts a task on the current loop. The future need not be `Send`.
///
/// It is first polled in the next drain, or in the check phase once tasks have used up their budget.
/// A task that only waits does not keep the loop alive; what it waits for may.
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
#[inline]
#[track_caller]
pub fn spawn<F>(future: F) -> JoinHandle<F::Output>
where
    F: IntoFuture<IntoFuture: 'static, Output: 'static>,
{
    let core = current::get();
    let shared = JoinState { stage: Cell::new(Stage::Running(None)), loop_id: core.id };
    let task = Task::new(future.into_future(), shared);
    let key = core.tasks.add("spawn", Location::caller(), task.clone());
    core.tasks.start(key);
    JoinHandle { task, key }
}

enum Stage<T> {
    /// Holds the waker of whoever awaits the handle.
    Running(Option<Waker>),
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
            Ending::Panicked(panic) => Err(JoinError(Some(Reason::from_panic(panic)))),
            Ending::Cancelled => Err(JoinError(None)),
        };
        if let Stage::Running(Some(joiner)) = self.stage.replace(Stage::Ended(result)) {
            joiner.wake();
        }
    }
}

/// A panic that no handle has taken goes to the panic hooks.
impl<T> Drop for JoinState<T> {
    #[inline]
    fn drop(&mut self) {
        if let Stage::Ended(Err(JoinError(Some(unheard)))) = self.stage.get_mut() {
            let unheard = unheard.clone();
            current::run_on(self.loop_id, |core| core.scheduler.report_orphaned_panic(unheard));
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
        let key = self.key;
        current::run_on(self.task.sink().loop_id, move |core| core.tasks.abort(key));
    }

    /// Whether the task has returned, panicked or been dropped.
    pub fn is_finished(&self) -> bool {
        let cell = &self.task.sink().stage;
        let stage = cell.replace(Stage::Joined);
        let finished = !matches!(stage, Stage::Running(_));
        cell.set(stage);
        finished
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
            Stage::Joined => panic!("a `JoinHandle` was polled after it gave its result"),
        }
    }
}

/// Why a task has no result: it panicked, or was cancelled.
#[derive(Clone, Debug)]
pub struct JoinError(Option<Reason>);

impl JoinError {
    /// Whether the task panicked. The error then displays the panic's message.
    pub fn is_panic(&self) -> bool {
        self.0.is_some()
    }

    /// Whether the task was aborted, or dropped with its runtime.
    pub fn is_cancelled(&self) -> bool {
        self.0.is_none()
    }
}

impl fmt::Display for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Some(panic) => write!(f, "the task panicked: {panic}"),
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
