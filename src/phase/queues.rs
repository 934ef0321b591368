//! The pending phase and the close phase, which are plain queues of callbacks, and a third such
//! queue that the poll phase runs.
//!
//! A phase runs only the callbacks that were queued when it began. What those queue waits for the
//! next turn, so it cannot starve the other phases.

use crate::containers::{Callback, Queue, Trimmer};
use crate::scheduler::{CallSite, Flow, Kind, Lookup, Part, Scheduler, Sweep, lookup};
use std::panic::Location;
use std::rc::Rc;

/// Runs `f` in the close phase, as the close callback of a handle that you have built yourself.
///
/// ```
/// use phaseloop::{Phase, current_phase, queue_close};
///
/// phaseloop::run(|| queue_close(|| assert_eq!(current_phase(), Phase::Close)))?;
/// # Ok::<(), phaseloop::Error>(())
/// ```
///
/// # Panics
/// If no loop is running on this thread.
#[track_caller]
pub fn queue_close(f: impl FnOnce() + 'static) {
    Queues::current().queue_close("queue_close", Location::caller(), f);
}

pub(crate) struct Queues {
    scheduler: Rc<Scheduler>,
    pending: Queue,
    /// The poll phase's: the dispatches of ready descriptors, and messages from this thread.
    ready: Queue,
    closing: Queue,
}

lookup!(Queues);

/// Queueing. `name` and `site` tell observers which call made the work.
impl Queues {
    pub fn new(scheduler: Rc<Scheduler>) -> Rc<Self> {
        let (pending, ready, closing) = Default::default();
        Rc::new(Queues { scheduler, pending, ready, closing })
    }

    pub fn queue_pending(&self, name: &'static str, site: CallSite, f: impl FnOnce() + 'static) {
        self.push(&self.pending, Kind::Pending, name, site, f);
    }

    pub fn queue_close(&self, name: &'static str, site: CallSite, f: impl FnOnce() + 'static) {
        self.push(&self.closing, Kind::Close, name, site, f);
    }

    /// Queues `f` for the poll phase.
    pub fn queue_message(&self, name: &'static str, site: CallSite, f: impl FnOnce() + 'static) {
        self.push(&self.ready, Kind::Message, name, site, f);
    }

    /// Queues a descriptor's dispatch for the poll phase. Unlike the others, it does not keep the
    /// loop alive, because the descriptor may be unreferenced.
    #[inline]
    pub(super) fn queue_dispatch(&self, dispatch: Callback) {
        self.ready.push(dispatch);
        self.scheduler.wake();
    }

    /// The callback keeps the loop alive until it begins.
    fn push(
        &self,
        queue: &Queue,
        kind: Kind,
        name: &'static str,
        site: CallSite,
        f: impl FnOnce() + 'static,
    ) {
        let scheduler = self.scheduler.clone();
        self.scheduler.add_reference();
        self.scheduler.wake();
        self.scheduler.enqueue(queue, kind, name, site, move || {
            scheduler.remove_reference();
            f();
        });
    }
}

/// Running.
impl Queues {
    /// Whether the pending or the close phase has work, so that the poll phase must not sleep.
    pub fn has_deferred(&self) -> bool {
        !self.pending.is_empty() || !self.closing.is_empty()
    }

    pub fn has_ready(&self) -> bool {
        !self.ready.is_empty()
    }

    #[inline]
    pub fn run_pending(&self) -> Flow {
        self.run(&self.pending)
    }

    #[inline]
    pub fn run_ready(&self) -> Flow {
        self.run(&self.ready)
    }

    #[inline]
    pub fn run_closing(&self) -> Flow {
        self.run(&self.closing)
    }

    #[inline(always)]
    fn run(&self, queue: &Queue) -> Flow {
        if queue.is_empty() { Ok(()) } else { self.run_first(queue.len(), queue) }
    }

    #[inline(never)]
    fn run_first(&self, count: usize, queue: &Queue) -> Flow {
        let mut callbacks = (0..count).map_while(|_| queue.pop());
        callbacks.try_for_each(|callback| self.scheduler.call(|| callback.call()))
    }

    fn all(&self) -> [&Queue; 3] {
        [&self.pending, &self.ready, &self.closing]
    }
}

impl Part for Queues {
    fn trim(&self, trimmer: &mut Trimmer) {
        self.all().into_iter().for_each(|queue| queue.trim(trimmer));
    }

    fn sweep(&self, sweep: &mut Sweep) {
        self.all().into_iter().for_each(|queue| sweep.each(queue.take_all(), drop));
    }
}
