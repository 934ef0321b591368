//! One loop: its parts, and the questions that concern them all.

use super::clock::{Clock, LoopClock};
use super::failures::RunHooks;
use super::guest::{Guest, MakeGuest, without_foreign_budget};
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
use crate::containers::{Trim, Visit};
use crate::error::Panic;
use crate::phase::Phase;
use crate::phase::time::{MILLISECOND, Nanos};
use std::any::Any;
use std::cell::{Cell, RefCell};
use std::io;
use std::rc::Rc;

/// How long spare memory is kept, in case the burst that needed it comes again.
const TRIM_DELAY: Nanos = 250 * MILLISECOND;

/// What a [`Builder`](crate::Builder) chooses.
pub(super) struct Settings {
    pub profile: Profile,
    pub clock: Clock,
    pub pool_threads: usize,
    pub observers: Vec<Box<dyn Observer>>,
    pub chooser: Option<Chooser>,
    pub guest: Option<MakeGuest>,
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
    pub simulation: Option<Rc<Simulation>>,
    /// tokio, if the builder asked for it.
    pub(super) guest: Option<Rc<dyn Guest>>,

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
    /// When the containers that are oversized will be trimmed.
    trim_due: Cell<Option<Nanos>>,
    /// Called when nothing is alive. It may send a message, which then gets a last turn.
    pub last_look: Cell<Option<fn(&Core)>>,
}

impl Core {
    pub(super) fn new(settings: Settings, lend_waker: LendWaker) -> io::Result<Self> {
        let Settings { profile, clock, pool_threads, observers, chooser, guest } = settings;
        let scheduler = Scheduler::new(profile, Rc::new(LoopClock::new(clock)), observers);
        let simulate = || Simulation::new(scheduler.clone(), chooser, pool_threads);
        let simulation = (clock == Clock::Virtual).then(simulate);
        let (reactor, bell, registry) = Reactor::new(scheduler.clone())?;
        let guest = guest.map(|make| make(&scheduler, &reactor)).transpose()?;
        let inbox = Inbox::new(bell, registry);
        let immediates = Immediates::new(scheduler.clone());
        Ok(Core {
            id: inbox.id(),
            timers: Timers::new(scheduler.clone(), simulation.clone()),
            idle: Hooks::new(scheduler.clone(), Kind::Idle),
            prepare: Hooks::new(scheduler.clone(), Kind::Prepare),
            check: Hooks::new(scheduler.clone(), Kind::Check),
            before_exit: RunHooks::default(),
            tasks: Tasks::new(
                scheduler.clone(),
                immediates.clone(),
                inbox.clone(),
                guest.clone(),
                lend_waker,
            ),
            requests: Requests::new(scheduler.clone(), &inbox, simulation.clone(), pool_threads),
            run: RunState {
                phase: Cell::new(Phase::Script),
                turns: Cell::new(0),
                is_stopping: Cell::new(false),
                follows_script: Cell::new(true),
                is_blocked_on: Cell::new(false),
                trim_due: Cell::new(None),
                last_look: Cell::new(None),
            },
            locals: RefCell::default(),
            scheduler,
            reactor,
            immediates,
            inbox,
            simulation,
            guest,
        })
    }

    /// Whether there is work to wait for. A promise is not, nor is a task unless it is referenced.
    #[inline]
    pub(super) fn is_alive(&self) -> bool {
        self.has_work_besides_timers() || self.timers.keeps_alive()
    }

    #[inline]
    pub(super) fn has_work_besides_timers(&self) -> bool {
        self.immediates.keeps_alive()
            || self.reactor.keeps_alive()
            || self.tasks.keeps_alive()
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

    /// Runs `body` where the guest's functions, if there is a guest, can find their runtime.
    pub(super) fn with_guest_entered<R>(&self, body: impl FnOnce() -> R) -> R {
        let Some(guest) = &self.guest else { return without_foreign_budget(body) };
        let (mut body, mut result) = (Some(body), None);
        guest.enter(&mut || result = body.take().map(|body| body()));
        result.expect("the guest has run the body")
    }

    /// Gives back the memory that a burst of work has left unused, once the burst is well over.
    /// Returns when to call it again, if the time has not come yet.
    pub(super) fn trim(&self) -> Option<Nanos> {
        let mut is_oversized = false;
        self.visit_containers(&mut |container: &mut dyn Trim| {
            is_oversized |= container.is_oversized()
        });
        let earlier = self.run.trim_due.take();
        let now = is_oversized.then(|| self.scheduler.clock.now())?;
        // On the virtual clock a delay would change when the loop wakes.
        let delay = if self.simulation.is_some() { 0 } else { TRIM_DELAY };
        let due = earlier.unwrap_or(now + delay);
        if due <= now {
            self.visit_containers(&mut |container: &mut dyn Trim| container.trim());
        } else {
            self.run.trim_due.set(Some(due));
        }
        self.run.trim_due.get()
    }

    #[inline]
    fn visit_containers(&self, visit: &mut impl Visit) {
        self.scheduler.visit_containers(visit);
        self.timers.visit_containers(visit);
        self.reactor.visit_containers(visit);
        self.immediates.visit_containers(visit);
        self.tasks.visit_containers(visit);
        self.requests.visit_containers(visit);
        self.inbox.visit_containers(visit);
        self.simulation.iter().for_each(|simulation| simulation.visit_containers(visit));
    }

    /// Drops all that the loop holds, and returns the first panic of a `Drop`, if there was one.
    pub(super) fn shut_down(&self) -> Option<Panic> {
        let mut sweep = Sweep::default();
        self.scheduler.set_lifecycle(Lifecycle::ShuttingDown);
        self.inbox.close(&mut sweep);
        self.requests.close_pool();
        sweep.until_empty(|sweep| {
            self.tasks.sweep(sweep);
            self.guest.iter().for_each(|guest| guest.sweep(sweep));
            self.reactor.sweep(sweep);
            self.timers.sweep(sweep);
            self.immediates.sweep(sweep);
            self.requests.sweep(sweep);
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
