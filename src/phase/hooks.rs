//! Callbacks that run once in every turn: libuv's idle, prepare and check watchers.

use crate::containers::briefly;
use crate::context::Bound;
use crate::error::opaque_debug;
use crate::scheduler::{Event, Flow, Kind, Lookup, Part, Scheduler, Sweep, Work, current, lookup};
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::panic::Location;
use std::rc::Rc;

/// Runs `f` in the idle phase of every turn, busy or not. Until it is cleared, the loop does not sleep.
///
/// ```
/// phaseloop::run(|| {
///     let mut slices = 0..3;
///     phaseloop::on_idle(move |hook| match slices.next() {
///         Some(slice) => println!("slice {slice} of a long computation"),
///         None => hook.clear(),
///     });
/// })?;
/// # Ok::<(), phaseloop::Error>(())
/// ```
///
/// # Panics
/// If no loop is running on this thread.
#[track_caller]
pub fn on_idle(f: impl FnMut(&Hook) + 'static) -> Hook {
    Hook::add(Kind::Idle, "on_idle", f)
}

/// Runs `f` in every turn, just before the loop polls and perhaps sleeps.
///
/// # Panics
/// If no loop is running on this thread.
#[track_caller]
pub fn on_prepare(f: impl FnMut(&Hook) + 'static) -> Hook {
    Hook::add(Kind::Prepare, "on_prepare", f)
}

/// Runs `f` in the check phase of every turn, after the immediates.
///
/// # Panics
/// If no loop is running on this thread.
#[track_caller]
pub fn on_check(f: impl FnMut(&Hook) + 'static) -> Hook {
    Hook::add(Kind::Check, "on_check", f)
}

/// The handle of an [`on_idle`], [`on_prepare`] or [`on_check`] callback.
///
/// A hook keeps the loop alive until it is cleared or unreferenced; dropping the handle does neither.
/// The hooks of a phase run in the order added, and one that is added by another waits a turn.
#[derive(Clone)]
pub struct Hook {
    hooks: Rc<Hooks>,
    /// Which phase it runs in.
    kind: Kind,
    id: u64,
}

opaque_debug!(Hook);

impl Hook {
    #[track_caller]
    fn add(kind: Kind, name: &'static str, f: impl FnMut(&Hook) + 'static) -> Self {
        let (hooks, mut f) = (Hooks::current(), Bound::new(f));
        let id = hooks.next_id.replace(hooks.next_id.get() + 1);
        let callback = Rc::new(RefCell::new(move |hook: &Hook| f.call(|f| f(hook))));
        hooks.set(kind).borrow_mut().insert(id, Entry { callback, referenced: true });
        hooks.scheduler.add_reference();
        hooks.scheduler.wake();
        hooks.scheduler.report_created(Work::new(kind, id), name, Location::caller());
        Hook { hooks, kind, id }
    }

    /// Stops the hook for good, and drops its callback.
    pub fn clear(&self) {
        let scheduler = &self.hooks.scheduler;
        if let Some(entry) = briefly(self.hooks.set(self.kind), |set| set.remove(&self.id)) {
            if entry.referenced {
                scheduler.remove_reference();
            }
            scheduler.report(|| Event::Released(self.work()));
            current::within(scheduler, || drop(entry));
        }
    }

    /// Sets whether it keeps the loop alive.
    pub fn set_ref(&self, referenced: bool) {
        let before = self.with_entry(|entry| std::mem::replace(&mut entry.referenced, referenced));
        if before == Some(!referenced) {
            self.hooks.scheduler.count_reference(referenced);
            self.hooks.scheduler.report(|| Event::Referenced { work: self.work(), referenced });
        }
    }

    /// Whether it keeps the loop alive.
    pub fn has_ref(&self) -> bool {
        self.with_entry(|entry| entry.referenced) == Some(true)
    }

    fn with_entry<R>(&self, use_it: impl FnOnce(&mut Entry) -> R) -> Option<R> {
        self.hooks.set(self.kind).borrow_mut().get_mut(&self.id).map(use_it)
    }

    fn work(&self) -> Work {
        Work::new(self.kind, self.id)
    }
}

pub(crate) struct Hooks {
    scheduler: Rc<Scheduler>,
    idle: HookSet,
    prepare: HookSet,
    check: HookSet,
    next_id: Cell<u64>,
}

lookup!(Hooks);

/// The hooks of one phase. Ids rise, so a walk by id meets them in the order added, even if a hook
/// adds or removes others meanwhile.
type HookSet = RefCell<BTreeMap<u64, Entry>>;

type OnTurn = Rc<RefCell<dyn FnMut(&Hook)>>;

struct Entry {
    callback: OnTurn,
    referenced: bool,
}

impl Hooks {
    pub fn new(scheduler: Rc<Scheduler>) -> Rc<Self> {
        let (idle, prepare, check, next_id) = Default::default();
        Rc::new(Hooks { scheduler, idle, prepare, check, next_id })
    }

    /// Whether there is an idle hook, so that the poll phase must not sleep.
    pub fn has_idle(&self) -> bool {
        !self.idle.borrow().is_empty()
    }

    /// Calls each hook of one phase that exists now.
    #[inline(always)]
    pub fn run(self: &Rc<Self>, kind: Kind) -> Flow {
        if self.set(kind).borrow().is_empty() { Ok(()) } else { self.run_each(kind) }
    }

    #[inline(never)]
    fn run_each(self: &Rc<Self>, kind: Kind) -> Flow {
        let mut ids = 0..self.next_id.get();
        let callback_of = |(&id, entry): (&u64, &Entry)| (id, entry.callback.clone());
        while let Some((id, callback)) =
            briefly(self.set(kind), |set| set.range(ids.clone()).next().map(callback_of))
        {
            ids.start = id + 1;
            let hook = &Hook { hooks: self.clone(), kind, id };
            let call = move || callback.borrow_mut()(hook);
            self.scheduler.call(|| self.scheduler.run_as(hook.work(), call))?;
        }
        Ok(())
    }

    fn set(&self, kind: Kind) -> &HookSet {
        match kind {
            Kind::Idle => &self.idle,
            Kind::Prepare => &self.prepare,
            _ => &self.check,
        }
    }
}

impl Part for Hooks {
    fn sweep(&self, sweep: &mut Sweep) {
        for set in [&self.idle, &self.prepare, &self.check] {
            sweep.each(set.take().into_values(), drop);
        }
    }
}
