//! How a free function or a `Send` handle finds its loop, and the part of it that it needs.
//!
//! One loop at most *runs* on a thread. Others may *live* there too: built, but between two runs.
//!
//! No thread-local here has a destructor. So they still work when a runtime that is itself kept in
//! a thread-local is dropped.

use super::part::Part;
use super::state::Scheduler;
use crate::context;
use crate::messages::{LoopId, Message};
use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::rc::Rc;
use std::thread::LocalKey;

/// A value in a thread-local, which is never dropped.
struct Undropped<T>(Cell<ManuallyDrop<Option<T>>>);

impl<T: Clone> Undropped<T> {
    const fn empty() -> Self {
        Undropped(Cell::new(ManuallyDrop::new(None)))
    }

    /// Taking the value and putting it back compiles to a plain read, where a `RefCell` would count.
    #[inline]
    fn get(&self) -> Option<T> {
        let value = self.0.take();
        let copy = Option::clone(&value);
        self.0.set(value);
        copy
    }

    fn replace(&self, value: Option<T>) -> Option<T> {
        ManuallyDrop::into_inner(self.0.replace(ManuallyDrop::new(value)))
    }
}

thread_local! {
    static RUNNING: Undropped<Rc<Scheduler>> = const { Undropped::empty() };
    /// The id of `RUNNING`, which is quicker to read.
    static RUNNING_ID: Cell<LoopId> = const { Cell::new(LoopId::NONE) };
    /// Every loop that lives on this thread, running or not.
    static RESIDENT: RefCell<ManuallyDrop<Vec<Rc<Scheduler>>>> = const { RefCell::new(ManuallyDrop::new(Vec::new())) };
}

/// The id of the running loop.
#[inline]
pub(crate) fn id() -> Option<LoopId> {
    Some(RUNNING_ID.get()).filter(|&id| id != LoopId::NONE)
}

#[inline]
pub(crate) fn try_get() -> Option<Rc<Scheduler>> {
    RUNNING.with(Undropped::get)
}

/// The running loop.
///
/// # Panics
/// If there is none.
#[inline]
#[track_caller]
pub(crate) fn get() -> Rc<Scheduler> {
    let Some(scheduler) = try_get() else { no_loop() };
    scheduler
}

#[cold]
#[track_caller]
fn no_loop() -> ! {
    panic!(
        "no phaseloop is running on this thread: call this inside \
         `phaseloop::run(|| ..)` or `phaseloop::block_on(async {{ .. }})`"
    )
}

/// The loop with this id, if it lives on this thread.
pub(crate) fn find(id: LoopId) -> Option<Rc<Scheduler>> {
    let resident = || RESIDENT.with_borrow(|all| all.iter().find(|it| it.id() == id).cloned());
    try_get().filter(|running| running.id() == id).or_else(resident)
}

/// Whether a loop runs on this thread, and is not the one with this id.
pub(crate) fn is_another_running(id: LoopId) -> bool {
    self::id().is_some_and(|running| running != id)
}

/// Runs `f` on the loop's thread: at once if this is that thread, and never if the loop is gone.
pub(crate) fn run_on(id: LoopId, f: impl FnOnce(&Rc<Scheduler>) + Send + 'static) {
    match find(id) {
        Some(scheduler) => f(&scheduler),
        None => drop(id.send(Message::Call(Box::new(|| f(&get()))))),
    }
}

pub(crate) fn register(scheduler: Rc<Scheduler>) {
    RESIDENT.with_borrow_mut(|all| all.push(scheduler));
}

pub(crate) fn unregister(id: LoopId) {
    RESIDENT.with_borrow_mut(|all| {
        all.retain(|scheduler| scheduler.id() != id);
        // Nothing else will free the list when the thread ends.
        all.shrink_to_fit();
    });
}

/// Puts the earlier running loop back when it is dropped.
pub(crate) struct Restore(Option<Rc<Scheduler>>);

/// Makes `scheduler` the running loop, or with `None` hides the one that runs.
#[must_use]
pub(crate) fn set(scheduler: Option<Rc<Scheduler>>) -> Restore {
    Restore(swap(scheduler))
}

/// Runs `f` in the empty context, with `scheduler` as the running loop if there is none. A handle
/// drops a callback in this, since its `Drop` may call into the loop, and is not the caller's work.
#[inline(always)]
pub(crate) fn within<R>(scheduler: &Rc<Scheduler>, f: impl FnOnce() -> R) -> R {
    #[cold]
    fn prepared<R>(scheduler: &Rc<Scheduler>, f: impl FnOnce() -> R) -> R {
        let _running =
            (id().is_none() && !scheduler.is_gone()).then(|| set(Some(scheduler.clone())));
        let _outside = context::leave();
        f()
    }
    if id().is_some() && context::is_empty() { f() } else { prepared(scheduler, f) }
}

impl Drop for Restore {
    fn drop(&mut self) {
        swap(self.0.take());
    }
}

fn swap(scheduler: Option<Rc<Scheduler>>) -> Option<Rc<Scheduler>> {
    RUNNING_ID.set(scheduler.as_ref().map_or(LoopId::NONE, |scheduler| scheduler.id()));
    RUNNING.with(|running| running.replace(scheduler))
}

/// The part of one type that this thread found last, and the id of its loop.
pub(crate) struct Cache<P> {
    owner: Cell<LoopId>,
    part: Undropped<Rc<P>>,
}

impl<P> Cache<P> {
    pub const fn empty() -> Self {
        Cache { owner: Cell::new(LoopId::NONE), part: Undropped::empty() }
    }
}

/// Finds a part by its type, as in `Timers::current()`. Implement it with [`lookup!`].
pub(crate) trait Lookup: Part + Sized {
    /// A thread nearly always has one loop, so this spares the search of that loop's parts.
    const CACHE: &'static LocalKey<Cache<Self>>;

    /// The part of the loop with this id, if that loop lives on this thread.
    #[inline(always)]
    fn of(id: LoopId) -> Option<Rc<Self>> {
        let is_cached = Self::CACHE.with(|cache| cache.owner.get() == id);
        if is_cached { Self::CACHE.with(|cache| cache.part.get()) } else { search(id) }
    }

    #[inline(always)]
    fn try_current() -> Option<Rc<Self>> {
        Self::of(RUNNING_ID.get())
    }

    /// The part of the running loop.
    ///
    /// # Panics
    /// If no loop is running.
    #[inline(always)]
    #[track_caller]
    fn current() -> Rc<Self> {
        let Some(part) = Self::try_current() else { no_loop() };
        part
    }

    /// Like `of`, for a `Send` handle that is being polled. `None` means that its loop is gone.
    ///
    /// # Panics
    /// If the loop lives on another thread. `what` names the handle in the message.
    #[inline]
    #[track_caller]
    fn owner(id: LoopId, what: &str) -> Option<Rc<Self>> {
        let part = Self::of(id);
        assert!(
            part.is_some() || !id.exists(),
            "this {what} belongs to the loop of another thread: \
             use it there, or make a new one on this thread"
        );
        part
    }

    /// Like the function [`run_on`], for this part.
    fn run_on(id: LoopId, f: impl FnOnce(&Rc<Self>) + Send + 'static) {
        match Self::of(id) {
            Some(part) => f(&part),
            None => drop(id.send(Message::Call(Box::new(|| f(&Self::current()))))),
        }
    }
}

#[cold]
#[inline(never)]
fn search<P: Lookup>(id: LoopId) -> Option<Rc<P>> {
    let part = find(id)?.find_part::<P>()?;
    P::CACHE.with(|cache| (cache.owner.set(id), cache.part.replace(Some(part.clone()))));
    Some(part)
}

/// Implements [`Lookup`]. It is a macro because a thread-local cannot be generic.
macro_rules! lookup {
    ($part:ty) => {
        impl $crate::scheduler::Lookup for $part {
            const CACHE: &'static std::thread::LocalKey<$crate::scheduler::current::Cache<Self>> = {
                thread_local!(static CACHE: $crate::scheduler::current::Cache<$part> = const {
                    $crate::scheduler::current::Cache::empty()
                });
                &CACHE
            };
        }
    };
}
pub(crate) use lookup;

impl Scheduler {
    /// Adds a part to the loop. At the shutdown, parts are swept in the order added.
    pub fn add_part<P: Lookup>(&self, part: &Rc<P>) {
        self.push_part(part.clone());
        let forget = || {
            drop(P::CACHE.with(|cache| (cache.owner.set(LoopId::NONE), cache.part.replace(None))))
        };
        self.forget_parts.borrow_mut().push(forget);
    }
}
