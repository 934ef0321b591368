//! One loop: its parts, how they are built, and how they are shut down.

use super::guest::Guest;
use crate::containers::Trimmer;
use crate::error::Panic;
use crate::phase::before_exit::BeforeExit;
use crate::phase::hooks::Hooks;
use crate::phase::immediates::Immediates;
use crate::phase::poll::{Inbox, Reactor};
use crate::phase::queues::Queues;
use crate::phase::timers::Timers;
use crate::request::Requests;
use crate::scheduler::{Clock, MILLISECOND, Nanos, Observer, Part, Profile, Scheduler, Sweep};
use crate::simulation::{Chooser, Simulation};
use crate::sys::poll::Registry;
use crate::task::Tasks;
use crate::task::tokio_budget::without_budget;
use std::cell::Cell;
use std::io;
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

/// How long spare memory is kept, in case the burst that needed it comes again.
const TRIM_DELAY: Nanos = 250 * MILLISECOND;

/// Whether a [`turn`](crate::Runtime::turn) may sleep.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Wait {
    /// Run what is ready, and return.
    No,
    /// If nothing is ready, sleep in the poll phase until something is.
    Block,
}

/// What a [`Builder`](crate::Builder) chooses.
pub(super) struct Settings {
    pub profile: Profile,
    pub clock: Clock,
    pub pool_threads: usize,
    pub observers: Vec<Box<dyn Observer>>,
    pub chooser: Option<Chooser>,
    pub has_tokio: bool,
    pub frozen_timeout: Duration,
}

pub(super) struct EventLoop {
    pub scheduler: Rc<Scheduler>,
    pub timers: Rc<Timers>,
    pub queues: Rc<Queues>,
    pub hooks: Rc<Hooks>,
    pub reactor: Rc<Reactor>,
    pub inbox: Rc<Inbox>,
    pub immediates: Rc<Immediates>,
    pub before_exit: Rc<BeforeExit>,
    pub tasks: Rc<Tasks>,
    pub requests: Rc<Requests>,
    /// `None` on the real clock.
    pub simulation: Option<Rc<Simulation>>,
    /// tokio, if the builder asked for it.
    pub guest: Option<Guest>,
    pub frozen_timeout: Duration,
    /// What the poll set watches. Handles hold it weakly, so that it closes with the runtime.
    pub registry: Arc<Registry>,

    /// The closure given to `run`, or a beforeExit hook, has just run. So the next turn begins with timers.
    pub follows_script: Cell<bool>,
    /// `block_on` is waiting for its future.
    pub is_blocked_on: Cell<bool>,
    /// When the oversized containers will be shrunk.
    trim_due: Cell<Option<Nanos>>,
}

/// The one list of parts. Tasks come first, so that their destructors still find their sockets and
/// timers at the shutdown. It is a macro so that `trim`, which comes before each sleep, calls directly.
macro_rules! for_each_part {
    ($part:ident of $owner:ident => $use_it:expr) => {
        for_each_part!($part of $owner => $use_it;
            tasks reactor timers immediates requests queues hooks before_exit inbox)
    };
    ($part:ident of $owner:ident => $use_it:expr; $($field:ident)+) => {{
        $(let $part = &$owner.$field; $use_it;)+
        if let Some($part) = &$owner.simulation {
            $use_it;
        }
    }};
}

impl EventLoop {
    pub fn new(settings: Settings) -> io::Result<Self> {
        let Settings {
            profile,
            clock,
            pool_threads,
            observers,
            chooser,
            has_tokio,
            frozen_timeout,
        } = settings;
        let (poll_set, waker, registry) = Reactor::new_poll_set()?;
        let inbox = Inbox::new(waker);
        let scheduler = Scheduler::new(inbox.id(), profile, clock, observers);
        let simulate = || Simulation::new(scheduler.clone(), chooser, pool_threads);
        let simulation = (clock == Clock::Virtual).then(simulate);
        let queues = Queues::new(scheduler.clone());
        let reactor = Reactor::new(scheduler.clone(), queues.clone(), poll_set, &registry);
        let immediates = Immediates::new(scheduler.clone());
        let tasks = Tasks::new(scheduler.clone(), immediates.clone(), inbox.wakes().clone());
        let guest = has_tokio.then(|| Guest::start(&reactor, &tasks)).transpose();
        let guest = guest.inspect_err(|_| inbox.id().unlist())?;
        let event_loop = EventLoop {
            timers: Timers::new(scheduler.clone(), simulation.clone()),
            hooks: Hooks::new(scheduler.clone()),
            before_exit: Rc::default(),
            tasks,
            requests: Requests::new(scheduler.clone(), &inbox, simulation.clone(), pool_threads),
            scheduler,
            queues,
            reactor,
            inbox,
            immediates,
            simulation,
            guest,
            frozen_timeout,
            registry,
            follows_script: Cell::new(true),
            is_blocked_on: Cell::new(false),
            trim_due: Cell::new(None),
        };
        for_each_part!(part of event_loop => event_loop.scheduler.add_part(part));
        Ok(event_loop)
    }

    /// Whether there is anything to wait for. `block_on` also waits for unreferenced tasks, since
    /// its future may depend on one.
    pub fn has_reason_to_wait(&self) -> bool {
        self.scheduler.is_alive()
            || self.is_blocked_on.get() && self.tasks.any_wakeable_unreferenced()
    }

    /// Whether the poll phase may sleep.
    #[inline(always)]
    pub fn may_sleep(&self, wait: Wait) -> bool {
        wait == Wait::Block && !self.has_work_now() && self.has_reason_to_wait()
    }

    /// Whether some phase has work that waits for nothing.
    #[inline(always)]
    pub fn has_work_now(&self) -> bool {
        self.immediates.has_referenced()
            || self.queues.has_deferred()
            || self.scheduler.is_stopping()
            || self.hooks.has_idle()
            || self.has_events()
    }

    /// Whether the poll phase has a callback to run.
    #[inline]
    pub fn has_events(&self) -> bool {
        self.queues.has_ready() || !self.inbox.is_empty()
    }

    /// Drives the loop's future. Without tokio the loop sleeps in a system call, so one poll is enough.
    pub fn execute<F: Future>(&self, future: F) -> F::Output {
        if let Some(guest) = &self.guest {
            return guest.run(future);
        }
        match without_budget(|| pin!(future).poll(&mut Context::from_waker(Waker::noop()))) {
            Poll::Ready(output) => output,
            Poll::Pending => unreachable!("only tokio makes the loop's future wait"),
        }
    }

    /// Frees the memory that a burst of work has left unused, once the burst is well over. If that
    /// time has not come yet, it is returned.
    pub fn trim(&self) -> Option<Nanos> {
        let visit_all = |shrinks| {
            Trimmer::run(shrinks, |trimmer| {
                self.scheduler.trim(trimmer);
                for_each_part!(part of self => part.trim(trimmer));
            })
        };
        let earlier = self.trim_due.take();
        let any_is_oversized = visit_all(false);
        let now = any_is_oversized.then(|| self.scheduler.clock().now())?;
        // On the virtual clock a delay would change when the loop wakes.
        let delay = if self.simulation.is_some() { 0 } else { TRIM_DELAY };
        let due = earlier.unwrap_or(now + delay);
        if due <= now {
            visit_all(true);
        } else {
            self.trim_due.set(Some(due));
        }
        self.trim_due.get()
    }

    /// Drops all that the loop holds, and returns the first panic of a `Drop`, if there was one.
    pub fn shut_down(&self) -> Option<Panic> {
        let mut sweep = Sweep::default();
        self.scheduler.begin_shutdown();
        self.inbox.close(&mut sweep);
        self.requests.close_pool();
        match &self.guest {
            Some(guest) => guest.shut_down(&mut sweep),
            None => self.scheduler.sweep(&mut sweep),
        }
        self.scheduler.end_shutdown();
        self.reactor.close();
        sweep.into_first_panic()
    }
}
