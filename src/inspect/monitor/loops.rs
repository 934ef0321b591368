//! The loops that one monitor watches, and the observer by which each joins.

use super::state::{State, TokioProgress};
use crate::observe::{Event, Now, Observer};
use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// By their numbers. A new loop takes the lowest free one, so the metrics' labels stay few.
#[derive(Default)]
pub(super) struct Loops(Mutex<BTreeMap<usize, Arc<Loop>>>);

pub(super) struct Loop {
    pub number: usize,
    /// The name of its thread.
    pub thread: Option<String>,
    state: Mutex<State>,
}

impl Loops {
    pub fn all(&self) -> Vec<Arc<Loop>> {
        lock(&self.0).values().cloned().collect()
    }

    /// Adds the loop that runs on this thread.
    #[cold]
    fn add(&self, now: Now<'_>) -> Arc<Loop> {
        let state = Mutex::new(State::new(now, tokio_progress()));
        let thread = std::thread::current().name().map(str::to_owned);
        let mut loops = lock(&self.0);
        let number = (0..loops.len()).find(|it| !loops.contains_key(it)).unwrap_or(loops.len());
        loops.entry(number).or_insert(Arc::new(Loop { number, thread, state })).clone()
    }
}

impl Loop {
    /// The loop waits at its next event until this is dropped.
    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }
}

/// A panic in the monitor must not spread to the loops that it watches.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(feature = "tokio")]
fn tokio_progress() -> Option<TokioProgress> {
    let metrics = tokio::runtime::Handle::try_current().ok()?.metrics();
    let read = move || metrics.worker_total_busy_duration(0);
    Some(TokioProgress { last_read: read(), read: Box::new(read) })
}

#[cfg(not(feature = "tokio"))]
fn tokio_progress() -> Option<TokioProgress> {
    None
}

pub(super) struct LoopObserver {
    loops: Arc<Loops>,
    /// Set at the first event, which is the first time that this is sure to be on the loop's thread.
    own: OnceCell<Arc<Loop>>,
    /// The monitor's threads, which go on while any loop is watched.
    _threads: Arc<dyn Send + Sync>,
}

impl LoopObserver {
    pub fn new(loops: Arc<Loops>, threads: Arc<dyn Send + Sync>) -> Self {
        LoopObserver { loops, own: OnceCell::new(), _threads: threads }
    }
}

impl Observer for LoopObserver {
    fn observe(&self, event: Event, now: Now<'_>) {
        self.own.get_or_init(|| self.loops.add(now)).state().apply(event, now);
    }
}

impl Drop for LoopObserver {
    fn drop(&mut self) {
        if let Some(own) = self.own.get() {
            lock(&self.loops.0).remove(&own.number);
        }
    }
}
