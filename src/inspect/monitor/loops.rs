//! The loops that one monitor watches, and the observer by which each joins.

use super::state::{State, TokioCounts};
use super::sys::Thread;
use crate::Phase;
use crate::inspect::register::Entry;
use crate::observe::{Event, Now, Observer, Prober};
use std::cell::{Cell, OnceCell};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread;
use std::time::Duration;

/// A loop's work is copied this many entries at a time, so that the loop never waits long for its lock.
const ENTRIES_PER_LOCK: usize = 2048;

/// The lock is not fair. Without a pause, the reader would have it again before the loop had woken.
const PAUSE_BETWEEN_LOCKS: Duration = Duration::from_micros(200);

/// By their numbers. A new loop takes the lowest free one, so the metrics' labels stay few.
#[derive(Default)]
pub(super) struct Loops(Mutex<BTreeMap<usize, Arc<Loop>>>);

pub(super) struct Loop {
    pub number: usize,
    pub thread: Thread,
    pub thread_name: Option<String>,
    /// Set when the loop first runs.
    pub prober: OnceLock<Option<Prober>>,
    /// Each visit of the prober that has yet to run holds a clone of this.
    pub visits: Arc<()>,
    state: Mutex<State>,
}

impl Loops {
    pub fn all(&self) -> Vec<Arc<Loop>> {
        lock(&self.0).values().cloned().collect()
    }

    /// Adds the loop of this thread.
    #[cold]
    fn add(&self, now: Now<'_>, is_recording: Arc<AtomicBool>) -> Arc<Loop> {
        let mut loops = lock(&self.0);
        let number = (0..loops.len()).find(|it| !loops.contains_key(it)).unwrap_or(loops.len());
        let new = Loop {
            number,
            thread: Thread::current(),
            thread_name: thread::current().name().map(str::to_owned),
            prober: OnceLock::new(),
            visits: Arc::default(),
            state: Mutex::new(State::new(now, is_recording)),
        };
        loops.entry(number).or_insert(Arc::new(new)).clone()
    }
}

impl Loop {
    /// The loop waits at its next event until this is dropped.
    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// A copy of the work that the loop holds. The loop goes on meanwhile, so work that begins or
    /// ends during the call may be missing.
    pub fn entries(&self) -> Vec<Entry> {
        let (mut entries, mut from, mut capacity) = (Vec::new(), 0, 0);
        loop {
            // Growing a large list takes long, so it is not done under the lock.
            let mut some = Vec::with_capacity(ENTRIES_PER_LOCK);
            let state = self.state();
            let register = state.register();
            let has_shrunk =
                register.capacity() < std::mem::replace(&mut capacity, register.capacity());
            some.extend(register.in_slots(from..from + ENTRIES_PER_LOCK).cloned());
            drop(state);
            entries.append(&mut some);
            from += ENTRIES_PER_LOCK;
            if has_shrunk {
                // Its entries have moved to other slots.
                (entries, from) = (Vec::new(), 0);
            } else if from >= capacity {
                return entries;
            }
            thread::sleep(PAUSE_BETWEEN_LOCKS);
        }
    }

    /// Takes what can be had only from inside a loop that is running.
    #[cold]
    fn attach(&self) -> Option<Prober> {
        self.state().tokio = tokio_counts();
        Prober::current()
    }
}

/// A panic in the monitor must not spread to the loops that it watches.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(feature = "tokio")]
fn tokio_counts() -> Option<TokioCounts> {
    let metrics = tokio::runtime::Handle::try_current().ok()?.metrics();
    let read = move || (metrics.worker_total_busy_duration(0), metrics.num_alive_tasks());
    Some(TokioCounts::new(Box::new(read)))
}

#[cfg(not(feature = "tokio"))]
fn tokio_counts() -> Option<TokioCounts> {
    None
}

/// Most of a turn's phases are empty, and change nothing that the monitor shows. So the start of a
/// phase that follows an empty one is held back, and passed on only if something happens in it.
pub(super) struct LoopObserver {
    loops: Arc<Loops>,
    /// Set at the first event, which is the first time that this is sure to be on the loop's thread.
    own: OnceCell<Arc<Loop>>,
    /// A trace or a profile needs every event.
    is_recording: Arc<AtomicBool>,
    /// Whether nothing has happened since the last phase or turn began.
    is_phase_empty: Cell<bool>,
    held_back: Cell<Option<Phase>>,
    /// The monitor's threads, which go on while any loop is watched.
    _threads: Arc<dyn Send + Sync>,
}

impl LoopObserver {
    pub fn new(loops: Arc<Loops>, threads: Arc<dyn Send + Sync>) -> Self {
        let (own, is_recording, is_phase_empty, held_back) = Default::default();
        LoopObserver { loops, own, is_recording, is_phase_empty, held_back, _threads: threads }
    }
}

impl Observer for LoopObserver {
    fn observe(&self, event: Event, now: Now<'_>) {
        let own = self.own.get_or_init(|| self.loops.add(now, self.is_recording.clone()));
        let may_skip = || !self.is_recording.load(Relaxed);
        let is_boundary = match event {
            Event::Woken(_) if may_skip() => return,
            Event::PhaseBegan(phase) => {
                own.prober.get_or_init(|| own.attach());
                // Time passes in these two with no event: the script, the system or tokio has it.
                let can_be_empty = !matches!(phase, Phase::Script | Phase::Poll);
                if self.is_phase_empty.replace(can_be_empty) && can_be_empty && may_skip() {
                    return self.held_back.set(Some(phase));
                }
                true
            }
            _ => {
                self.is_phase_empty.set(matches!(event, Event::TurnBegan));
                self.is_phase_empty.get()
            }
        };
        let mut state = own.state();
        if let Some(phase) = self.held_back.take().filter(|_| !is_boundary) {
            state.begin_after_empty_phase(phase, now);
        }
        state.apply(event, now);
    }
}

impl Drop for LoopObserver {
    fn drop(&mut self) {
        if let Some(own) = self.own.get() {
            lock(&self.loops.0).remove(&own.number);
        }
    }
}
