//! A task's result, for a future that must be `Send`.

use super::join::{JoinError, JoinHandle};
use super::table::Tasks;
use super::waker;
use crate::containers::Key;
use crate::error::opaque_debug;
use crate::messages::LoopId;
use crate::scheduler::{Lookup, current};
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};

impl<T: Send + 'static> JoinHandle<T> {
    /// A handle that is `Send`, so that an axum handler or a tokio task can await it. The task
    /// itself still need not be.
    ///
    /// ```
    /// async fn handler() -> String {
    ///     let task = phaseloop::spawn(async { std::rc::Rc::new("local").to_string() }).into_send();
    ///     task.await.unwrap()
    /// }
    ///
    /// fn must_be_send<F: Future + Send>(future: F) -> F {
    ///     future
    /// }
    /// assert_eq!(phaseloop::block_on(must_be_send(handler()))?, "local");
    /// # Ok::<(), phaseloop::Error>(())
    /// ```
    pub fn into_send(self) -> SendJoinHandle<T> {
        let (loop_id, key) = self.address();
        let shared = Arc::new(Shared { loop_id, state: Mutex::new((None, None)) });
        let sender = shared.clone();
        self.on_end(move |result| {
            let (_, joiner) = std::mem::replace(&mut *sender.lock(), (Some(result), None));
            joiner.into_iter().for_each(Waker::wake);
        });
        SendJoinHandle { shared, key }
    }
}

/// What [`JoinHandle::into_send`] makes. It can be awaited on any thread. Dropping it lets the task
/// run on.
pub struct SendJoinHandle<T> {
    shared: Arc<Shared<T>>,
    key: Key,
}

opaque_debug!(SendJoinHandle<T>);

/// The result once there is one, and the waker of whoever awaits it.
type State<T> = (Option<Result<T, JoinError>>, Option<Waker>);

struct Shared<T> {
    loop_id: LoopId,
    state: Mutex<State<T>>,
}

impl<T> Shared<T> {
    fn lock(&self) -> MutexGuard<'_, State<T>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T> Drop for Shared<T> {
    fn drop(&mut self) {
        if let (Some(Err(error)), _) = &*self.lock() {
            error.report_unheard(self.loop_id);
        }
    }
}

impl<T> SendJoinHandle<T> {
    /// As [`JoinHandle::abort`], from any thread.
    pub fn abort(&self) {
        let key = self.key;
        Tasks::run_on(self.shared.loop_id, move |tasks| tasks.abort(key));
    }
}

impl<T> Future for SendJoinHandle<T> {
    type Output = Result<T, JoinError>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        // To any other loop, this is a wait for something that it knows nothing of.
        let is_at_home = current::id() == Some(self.shared.loop_id);
        let waker = if is_at_home { waker::keep(cx.waker()) } else { cx.waker().clone() };
        let (result, _earlier) = std::mem::replace(&mut *self.shared.lock(), (None, Some(waker)));
        result.map_or(Poll::Pending, Poll::Ready)
    }
}
