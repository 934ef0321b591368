//! One loop: its parts, and the questions that concern them all.

use super::clock::{Clock, LoopClock};
use super::failures::RunHooks;
use super::hooks::Hooks;
use super::immediates::Immediates;
use super::messages::{Inbox, LoopId};
use super::observer::{Kind, Observer};
use super::profile::Profile;
use super::reactor::Reactor;
use super::requests::Requests;
use super::scheduler::{Lifecycle, Scheduler};
use super::simulation::{Chooser, Simulation};
use super::sweep::Sweep;
use super::tasks::{LendWaker, Tasks};
use super::timers::Timers;
use crate::error::Panic;
use crate::phase::Phase;
use std::any::Any;
use std::cell::{Cell, RefCell};
use std::io;
use std::rc::Rc;

/// What a [`Builder`](crate::Builder) chooses.
pub(super) struct Settings {
    pub profile: Profile,
    pub clock: Clock,
    pub pool_threads: usize,
    pub observers: Vec<Box<dyn Observer>>,
    pub chooser: Option<Chooser>,
}

/// Handles share this by `Rc`. Dropping the `Runtime` empties it, so they then find nothing to do.
pub(crate) struct Core {
    pub id: LoopId,
    pub scheduler: Rc<Scheduler>,

    pub timers: Timers,
    pub idle: Hooks,
    pub prepare: Hooks,
    pub reactor: Rc<Reactor>,
    pub immediates: Rc<Immediates>,
    pub check: Hooks,
    pub before_exit: RunHooks<()>,

    pub tasks: Rc<Tasks>,
    pub requests: Requests,
    pub(super) inbox: Rc<Inbox>,
    /// `None` on the real clock.
    pub(super) simulation: Option<Rc<Simulation>>,

    pub run: RunState,
    locals: RefCell<Vec<Rc<dyn Any>>>,
}

/// Where the loop is in its run.
pub(crate) struct RunState {
    pub phase: Cell<Phase>,
    /// How many turns have begun.
    pub turns: Cell<u64>,
    pub is_stopping: Cell<bool>,
    /// A script or beforeExit has run since the last turn, so the next one begins with timers.
    pub(super) follows_script: Cell<bool>,
    /// `block_on` is waiting, so a waker in other hands is a reason to sleep.
    pub(super) is_blocked_on: Cell<bool>,
    /// Called when nothing is alive. It may send a message, which then gets a last turn.
    pub last_look: Cell<Option<fn(&Core)>>,
}

impl Core {
    pub(super) fn new(settings: Settings, lend_waker: LendWaker) -> io::Result<Self> {
        let Settings { profile, clock, pool_threads, observers, chooser } = settings;
        let scheduler = Scheduler::new(profile, Rc::new(LoopClock::new(clock)), observers);
        let simulate = || Simulation::new(scheduler.clone(), chooser, pool_threads);
        let simulation = (clock == Clock::Virtual).then(simulate);
        let (reactor, bell, registry) = Reactor::new(scheduler.clone())?;
        let inbox = Inbox::new(bell, registry);
        let immediates = Immediates::new(scheduler.clone());
        Ok(Core {
            id: inbox.id(),
            timers: Timers::new(scheduler.clone(), simulation.clone()),
            idle: Hooks::new(scheduler.clone(), Kind::Idle),
            prepare: Hooks::new(scheduler.clone(), Kind::Prepare),
            check: Hooks::new(scheduler.clone(), Kind::Check),
            before_exit: RunHooks::default(),
            tasks: Tasks::new(scheduler.clone(), immediates.clone(), inbox.clone(), lend_waker),
            requests: Requests::new(scheduler.clone(), &inbox, simulation.clone(), pool_threads),
            run: RunState {
                phase: Cell::new(Phase::Script),
                turns: Cell::new(0),
                is_stopping: Cell::new(false),
                follows_script: Cell::new(true),
                is_blocked_on: Cell::new(false),
                last_look: Cell::new(None),
            },
            locals: RefCell::default(),
            scheduler,
            reactor,
            immediates,
            inbox,
            simulation,
        })
    }

    /// Whether there is work to wait for. A waiting task or promise is not.
    #[inline]
    pub(super) fn is_alive(&self) -> bool {
        self.immediates.keeps_alive()
            || self.reactor.keeps_alive()
            || self.timers.keeps_alive()
            || self.requests.keeps_alive()
            || self.scheduler.keeps_alive()
            || self.inbox.keeps_alive()
            || [&self.idle, &self.prepare, &self.check].into_iter().any(Hooks::keeps_alive)
    }

    /// Whether `block_on` may yet be woken by code that the loop knows nothing of.
    #[inline]
    pub(super) fn awaits_waker(&self) -> bool {
        self.run.is_blocked_on.get() && self.tasks.any_wakeable()
    }

    /// This loop's one `T`, made on first use: state that a module above keeps for each loop.
    pub fn local<T: Any>(&self, make: impl FnOnce() -> T) -> Rc<T> {
        let found = self.locals.borrow().iter().find(|local| (***local).is::<T>()).cloned();
        found.and_then(|local| local.downcast().ok()).unwrap_or_else(|| {
            let local = Rc::new(make());
            self.locals.borrow_mut().push(local.clone());
            local
        })
    }

    /// Gives back the memory that a burst of work has left unused.
    pub(super) fn trim(&self) {
        self.scheduler.trim();
        self.timers.trim();
        self.reactor.trim();
        self.immediates.trim();
        self.tasks.trim();
        self.requests.trim();
        self.inbox.trim();
        self.simulation.iter().for_each(|simulation| simulation.trim());
    }

    /// Drops all that the loop holds, and returns the first panic of a `Drop`, if there was one.
    pub(super) fn shut_down(&self) -> Option<Panic> {
        let mut sweep = Sweep::default();
        self.scheduler.set_lifecycle(Lifecycle::ShuttingDown);
        self.inbox.close(&mut sweep);
        self.requests.close_pool(&mut sweep);
        sweep.until_empty(|sweep| {
            self.tasks.sweep(sweep);
            self.reactor.sweep(sweep);
            self.timers.sweep(sweep);
            self.immediates.sweep(sweep);
            self.requests.sweep(sweep);
            self.simulation.iter().for_each(|simulation| simulation.sweep(sweep));
            self.scheduler.sweep(sweep);
            [&self.idle, &self.prepare, &self.check].iter().for_each(|hooks| hooks.sweep(sweep));
            self.before_exit.sweep(sweep);
            sweep.each(self.locals.take(), drop);
        });
        self.scheduler.set_lifecycle(Lifecycle::ShutDown);
        self.reactor.close();
        sweep.into_first_panic()
    }
}
