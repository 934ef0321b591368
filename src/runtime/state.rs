//! Everything that one loop owns.

use super::Builder;
use super::calls::{Failure, HookList, Rejection};
use super::choice::Chooser;
use super::clock::LoopClock;
use super::mailbox::{self, Inbox, LoopId};
use super::observer::Observer;
use super::requests::{HeldJob, RequestSlot};
use super::spin::Spinner;
use super::tasks::{TASK_BUDGET, TaskSlot};
use super::{Phase, Profile};
use crate::error::Reason;
use crate::phase::hooks::Hooks;
use crate::phase::immediates::Immediates;
use crate::phase::poll::Poller;
use crate::phase::queue::Queue;
use crate::phase::table::Table;
use crate::phase::timers::{Nanos, Timers};
use crate::pool::Pool;
use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::io;
use std::rc::Rc;

/// Handles share this by `Rc`. Dropping the `Runtime` empties it, so they then find nothing to do.
pub(crate) struct Core {
    pub id: LoopId,
    pub profile: Profile,
    pub clock: LoopClock,
    pub pool_threads: usize,

    // The drain.
    pub ticks: Queue,
    pub microtasks: Queue,
    pub(super) rejections: RefCell<Vec<Rejection>>,

    // The phases, in order.
    pub timers: RefCell<Timers>,
    pub pending: Queue,
    pub idle: RefCell<Hooks>,
    pub prepare: RefCell<Hooks>,
    pub poller: RefCell<Poller>,
    /// Lent to each read in turn, so that an idle connection holds no buffer.
    pub(super) read_buffer: Cell<Option<Box<[u8]>>>,
    /// What the poll phase runs: visits to ready descriptors, and messages from this thread.
    pub ready: Queue,
    pub immediates: RefCell<Immediates>,
    pub check: RefCell<Hooks>,
    pub closing: Queue,

    // Tasks.
    pub(super) tasks: RefCell<Table<TaskSlot>>,
    /// Wakes and spawns left before tasks must wait for the check phase.
    pub(super) task_budget: Cell<u32>,
    /// Wakers of ours that other code holds. Other threads' changes arrive late, by message.
    pub(super) wakers: Cell<i64>,

    // Other threads.
    pub(super) requests: RefCell<Table<RequestSlot>>,
    pub(super) pool: RefCell<Option<Pool>>,
    /// The virtual clock's pool: jobs that the next poll phase will run itself.
    pub(super) held_jobs: RefCell<VecDeque<HeldJob>>,
    /// A job went out since the loop last gave up spinning for one.
    pub(super) expects_job: Cell<bool>,
    pub(super) spinner: Spinner,
    /// Remotes, and messages in `ready`: what keeps the loop alive from outside any table.
    pub(super) holds: Cell<usize>,
    /// `None` once the runtime has been dropped.
    pub(super) inbox: RefCell<Option<Inbox>>,

    // The state of the run.
    pub phase: Cell<Phase>,
    /// A script or beforeExit has run since the last turn, so the next begins with timers.
    pub(super) after_script: Cell<bool>,
    pub stopping: Cell<bool>,
    /// `block_on` is waiting, so a waker in other hands is a reason to sleep.
    pub(super) blocked_on: Cell<bool>,
    /// The last time that the timers read the clock.
    pub(super) clock_seen: Cell<Nanos>,
    pub(super) failure: RefCell<Option<Failure>>,
    /// The runtime has been dropped, or is being dropped, so nothing more will run.
    pub(super) gone: Cell<bool>,
    /// That is over, so nothing would ever take a callback out of a queue again.
    pub(super) swept: Cell<bool>,

    // What the program has hooked in.
    pub before_exit: HookList<()>,
    pub on_rejection: HookList<Reason>,
    pub on_panic: HookList<Reason>,
    pub(super) observers: Vec<Box<dyn Observer>>,
    pub(super) works: Cell<u64>,
    pub(super) chooser: Option<Chooser>,
    pub(super) locals: RefCell<Vec<Rc<dyn Any>>>,
}

impl Core {
    pub(super) fn new(settings: Builder) -> io::Result<Self> {
        let poll = mio::Poll::new()?;
        let (id, inbox) = mailbox::open(poll.registry())?;
        let pool = Pool::new(settings.pool_threads, inbox.job_reporter());
        Ok(Core {
            id,
            profile: settings.profile,
            clock: LoopClock::new(settings.clock),
            pool_threads: settings.pool_threads,
            ticks: Queue::default(),
            microtasks: Queue::default(),
            rejections: RefCell::default(),
            timers: RefCell::new(Timers::new(settings.profile.timer_rules())),
            pending: Queue::default(),
            idle: RefCell::default(),
            prepare: RefCell::default(),
            poller: RefCell::new(Poller::new(poll)),
            read_buffer: Cell::default(),
            ready: Queue::default(),
            immediates: RefCell::default(),
            check: RefCell::default(),
            closing: Queue::default(),
            tasks: RefCell::default(),
            task_budget: Cell::new(TASK_BUDGET),
            wakers: Cell::new(0),
            requests: RefCell::default(),
            pool: RefCell::new(Some(pool)),
            held_jobs: RefCell::default(),
            expects_job: Cell::new(false),
            spinner: Spinner::default(),
            holds: Cell::new(0),
            inbox: RefCell::new(Some(inbox)),
            phase: Cell::new(Phase::Script),
            after_script: Cell::new(true),
            stopping: Cell::new(false),
            blocked_on: Cell::new(false),
            clock_seen: Cell::new(0),
            failure: RefCell::default(),
            gone: Cell::new(false),
            swept: Cell::new(false),
            before_exit: HookList::default(),
            on_rejection: HookList::default(),
            on_panic: HookList::default(),
            observers: settings.observers,
            works: Cell::new(0),
            chooser: settings.chooser,
            locals: RefCell::default(),
        })
    }

    #[inline]
    pub fn is_gone(&self) -> bool {
        self.gone.get()
    }

    /// This loop's one `T`, made on first use: state that a module above keeps per loop.
    pub fn local<T: Any>(&self, make: impl FnOnce() -> T) -> Rc<T> {
        let found = self.locals.borrow().iter().find(|local| (***local).is::<T>()).cloned();
        found.and_then(|local| local.downcast().ok()).unwrap_or_else(|| {
            let local = Rc::new(make());
            self.locals.borrow_mut().push(local.clone());
            local
        })
    }
}
