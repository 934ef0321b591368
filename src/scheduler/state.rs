//! The scheduler's state, and the simplest questions about it: where the loop is, whether it is
//! alive, and which parts it has. The other files of this module add the methods that run code.

use super::clock::{Clock, LoopClock};
use super::event::{CallSite, Observer};
use super::part::{Part, Sweep};
use super::phase::Phase;
use super::profile::Profile;
use crate::containers::{Queue, Trimmer};
use crate::context::Snapshot;
use crate::error::{Error, Panic, Reason};
use crate::messages::LoopId;
use std::any::Any;
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::task::Waker;

/// The run must end now, with the [`Failure`] that the scheduler has recorded.
pub(crate) struct Halted;

/// Whether the loop may go on to its next callback.
pub(crate) type Flow = Result<(), Halted>;

/// What ends a run early.
pub(crate) enum Failure {
    Error(Error),
    Panic(Panic),
}

/// The context of a rejection, and a function that gives its reason if it still has no handler.
pub(super) type Rejection = (Snapshot, Box<dyn FnOnce() -> Option<Reason>>);

/// The hooks for one event of a whole run, such as a panic, in the order added. Each has the name
/// and the line of the call that added it.
pub(crate) type RunHooks<A> = RefCell<Vec<(Rc<RefCell<dyn FnMut(A)>>, &'static str, CallSite)>>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Lifecycle {
    Open,
    /// The runtime is being dropped. Nothing more will run, but the queues are still being emptied.
    ShuttingDown,
    /// The queues have been emptied for the last time, so a new callback must be dropped at once.
    ShutDown,
}

/// Handles share this by `Rc`. Dropping the `Runtime` empties it, so they then find nothing to do.
pub(crate) struct Scheduler {
    id: LoopId,
    profile: Profile,
    clock: LoopClock,

    phase: Cell<Phase>,
    pub(super) turns: Cell<u64>,
    is_stopping: Cell<bool>,
    pub(super) lifecycle: Cell<Lifecycle>,

    /// How many timers, sockets and so on keep the loop alive: libuv's active handles and requests.
    references: Cell<usize>,
    /// The waker of the loop's task, set while that task yields to tokio.
    sleeper: Cell<Option<Waker>>,
    has_sleeper: Cell<bool>,
    parts: RefCell<Vec<Rc<dyn Part>>>,
    /// Per-loop singletons, made on first use. Of `Part`, they get only `before_exit`.
    locals: RefCell<Vec<Rc<dyn Part>>>,
    /// For each part, the function that empties its entry in the thread's cache.
    pub(super) forget_parts: RefCell<Vec<fn()>>,

    pub(super) ticks: Queue,
    pub(super) microtasks: Queue,
    /// Whether a drain may find work. A turn asks many times, so one flag stands for the ticks, the
    /// microtasks and the rejections.
    pub(super) needs_drain: Cell<bool>,
    /// The running callback has asked that no drain come between it and the next.
    pub(super) skips_drain: Cell<bool>,

    pub(super) failure: Cell<Option<Failure>>,
    /// Whether there is a `failure`. This is tested after every callback.
    pub(super) is_halted: Cell<bool>,
    /// The promises that were rejected with no handler, to be looked at when the drain ends.
    pub(super) rejections: RefCell<Vec<Rejection>>,
    pub(super) panic_hooks: RunHooks<Reason>,
    pub(super) rejection_hooks: RunHooks<Reason>,

    pub(super) observers: Box<[Box<dyn Observer>]>,
    /// Numbers the work that has no key of its own, for the observers.
    pub(super) next_work: Cell<u64>,
}

/// Where the loop is.
impl Scheduler {
    pub fn new(
        id: LoopId,
        profile: Profile,
        clock: Clock,
        observers: Vec<Box<dyn Observer>>,
    ) -> Rc<Self> {
        Rc::new(Scheduler {
            id,
            profile,
            clock: LoopClock::new(clock),
            phase: Cell::new(Phase::Script),
            turns: Cell::new(0),
            is_stopping: Cell::new(false),
            lifecycle: Cell::new(Lifecycle::Open),
            references: Cell::new(0),
            sleeper: Cell::new(None),
            has_sleeper: Cell::new(false),
            parts: RefCell::default(),
            locals: RefCell::default(),
            forget_parts: RefCell::default(),
            ticks: Queue::default(),
            microtasks: Queue::default(),
            needs_drain: Cell::new(false),
            skips_drain: Cell::new(false),
            failure: Cell::new(None),
            is_halted: Cell::new(false),
            rejections: RefCell::default(),
            panic_hooks: RefCell::default(),
            rejection_hooks: RefCell::default(),
            observers: observers.into(),
            next_work: Cell::new(0),
        })
    }

    pub fn id(&self) -> LoopId {
        self.id
    }

    pub fn profile(&self) -> Profile {
        self.profile
    }

    pub fn clock(&self) -> &LoopClock {
        &self.clock
    }

    pub fn phase(&self) -> Phase {
        self.phase.get()
    }

    pub fn set_phase(&self, phase: Phase) {
        self.phase.set(phase);
    }

    /// How many turns have begun.
    pub fn turns(&self) -> u64 {
        self.turns.get()
    }

    /// Whether the run ends after this turn.
    pub fn is_stopping(&self) -> bool {
        self.is_stopping.get()
    }

    pub fn set_stopping(&self, is_stopping: bool) {
        self.is_stopping.set(is_stopping);
        self.wake();
    }

    /// Whether the runtime has been dropped, or is being dropped.
    pub fn is_gone(&self) -> bool {
        self.lifecycle.get() != Lifecycle::Open
    }
}

/// Whether the loop is alive, and whether it may sleep.
impl Scheduler {
    /// Whether there is work to wait for. This is libuv's `uv_loop_alive`.
    pub fn is_alive(&self) -> bool {
        self.references.get() > 0
    }

    pub fn references(&self) -> usize {
        self.references.get()
    }

    /// Keeps the loop alive until the matching [`remove_reference`](Self::remove_reference).
    pub fn add_reference(&self) {
        self.references.set(self.references.get() + 1);
    }

    /// The last one wakes the loop, so that it can end.
    #[inline]
    pub fn remove_reference(&self) {
        self.references.set(self.references.get() - 1);
        if !self.is_alive() {
            self.wake();
        }
    }

    /// Adds or removes a reference, for a handle whose `referenced` flag has just changed.
    #[inline]
    pub fn count_reference(&self, referenced: bool) {
        if referenced { self.add_reference() } else { self.remove_reference() }
    }

    /// Says that the loop has new work, or an earlier deadline.
    ///
    /// A plain loop needs no such call, since nothing runs on its thread while it sleeps. But under
    /// `.tokio()`, tokio's tasks run during that sleep, and may call any function of this crate.
    #[inline]
    pub fn wake(&self) {
        if self.has_sleeper.get() {
            self.wake_sleeper();
        }
    }

    #[cold]
    fn wake_sleeper(&self) {
        self.set_sleeper(None).into_iter().for_each(Waker::wake);
    }

    /// Sets whom the next [`wake`](Self::wake) wakes. Returns the earlier waker, unless it was woken.
    pub fn set_sleeper(&self, sleeper: Option<Waker>) -> Option<Waker> {
        self.has_sleeper.set(sleeper.is_some());
        self.sleeper.replace(sleeper)
    }
}

/// The list of parts.
impl Scheduler {
    pub(super) fn push_part(&self, part: Rc<dyn Part>) {
        self.parts.borrow_mut().push(part);
    }

    pub(super) fn find_part<P: Part>(&self) -> Option<Rc<P>> {
        find(&self.parts)
    }

    /// This loop's one `P`, made on first use, such as its queue for name lookups. It is dropped
    /// with the runtime.
    pub fn local<P: Part>(&self, make: impl FnOnce() -> P) -> Rc<P> {
        find(&self.locals).unwrap_or_else(|| {
            let local = Rc::new(make());
            self.locals.borrow_mut().push(local.clone());
            local
        })
    }

    pub fn trim(&self, trimmer: &mut Trimmer) {
        self.ticks.trim(trimmer);
        self.microtasks.trim(trimmer);
    }

    pub fn describe_references(&self) -> Vec<String> {
        let mut all = Vec::new();
        self.parts
            .borrow()
            .iter()
            .for_each(|part| part.describe_references(&mut |it| all.push(it)));
        let others = self.references().saturating_sub(all.len());
        all.extend(std::iter::repeat_n("a remote, a hook or a queued callback".to_owned(), others));
        all
    }

    pub fn before_exit(&self) {
        let all = [&self.parts, &self.locals].map(|list| list.borrow().clone());
        all.iter().flatten().for_each(|part| part.before_exit());
    }

    pub fn begin_shutdown(&self) {
        self.lifecycle.set(Lifecycle::ShuttingDown);
    }

    /// Drops every callback and task that the loop holds, part by part, until none is left.
    pub fn sweep(&self, sweep: &mut Sweep) {
        sweep.until_empty(|sweep| {
            self.parts.borrow().iter().for_each(|part| part.sweep(sweep));
            sweep.each(self.ticks.take_all(), drop);
            sweep.each(self.microtasks.take_all(), drop);
            sweep.each(self.rejections.take(), drop);
            sweep.each(self.rejection_hooks.take(), drop);
            sweep.each(self.panic_hooks.take(), drop);
            sweep.each(self.locals.take(), drop);
        });
    }

    /// Lets go of the parts. Each holds the scheduler, so until now neither could be freed.
    pub fn end_shutdown(&self) {
        self.lifecycle.set(Lifecycle::ShutDown);
        self.forget_parts.take().into_iter().for_each(|forget| forget());
        self.parts.take();
    }
}

fn find<P: Part>(parts: &RefCell<Vec<Rc<dyn Part>>>) -> Option<Rc<P>> {
    parts.borrow().iter().find_map(|part| (part.clone() as Rc<dyn Any>).downcast().ok())
}
