//! Which loop is running on this thread, and which others live here.
//!
//! Neither thread-local has a destructor, so both still work when a runtime that is itself kept in a
//! thread-local is dropped.

use super::core::Core;
use super::messages::{LoopId, Message};
use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::rc::Rc;

thread_local! {
    static RUNNING: Cell<ManuallyDrop<Option<Rc<Core>>>> =
        const { Cell::new(ManuallyDrop::new(None)) };
    /// Every loop of this thread, running or not.
    static RESIDENT: RefCell<ManuallyDrop<Vec<Rc<Core>>>> =
        const { RefCell::new(ManuallyDrop::new(Vec::new())) };
}

#[inline]
pub(crate) fn try_get() -> Option<Rc<Core>> {
    let running = RUNNING.take();
    let core = Option::clone(&running);
    RUNNING.set(running);
    core
}

#[inline]
#[track_caller]
pub(crate) fn get() -> Rc<Core> {
    match try_get() {
        Some(core) => core,
        None => no_loop(),
    }
}

#[cold]
#[track_caller]
fn no_loop() -> ! {
    panic!(
        "no phaseloop is running on this thread: call this inside \
         `phaseloop::run(|| ..)` or `phaseloop::block_on(async {{ .. }})`"
    )
}

/// The loop with this id, if it lives on this thread, running or not.
#[inline]
pub(crate) fn find(id: LoopId) -> Option<Rc<Core>> {
    let resident = || RESIDENT.with_borrow(|all| all.iter().find(|core| core.id == id).cloned());
    try_get().filter(|core| core.id == id).or_else(resident)
}

/// For a `Send` handle that is being polled: its loop, or `None` if that is gone.
///
/// # Panics
/// If the loop lives on another thread.
#[inline]
#[track_caller]
pub(crate) fn owner(id: LoopId, what: &str) -> Option<Rc<Core>> {
    let core = find(id);
    assert!(
        core.is_some() || !id.exists(),
        "this {what} belongs to the loop of another thread: \
         use it there, or make a new one on this thread"
    );
    core
}

/// Whether a loop runs on this thread, and is not the one with this id, which is then parked.
#[inline]
pub(crate) fn is_another_running(id: LoopId) -> bool {
    try_get().is_some_and(|core| core.id != id)
}

/// Runs `f` on the loop's thread: at once if this is it, and never if the loop is gone.
#[inline]
pub(crate) fn run_on(id: LoopId, f: impl FnOnce(&Core) + Send + 'static) {
    match find(id) {
        Some(core) => f(&core),
        None => drop(id.send(Message::Call(Box::new(|| f(&get()))))),
    }
}

pub(super) fn move_in(core: Rc<Core>) {
    RESIDENT.with_borrow_mut(|all| all.push(core));
}

pub(super) fn move_out(id: LoopId) {
    RESIDENT.with_borrow_mut(|all| {
        all.retain(|core| core.id != id);
        // Nothing else will free the list when the thread ends.
        all.shrink_to_fit();
    });
}

/// Puts the earlier running loop back when dropped.
pub(crate) struct Restore(Option<Rc<Core>>);

#[must_use]
pub(super) fn set(core: Option<Rc<Core>>) -> Restore {
    Restore(swap(core))
}

/// For a handle that is about to drop a callback, whose `Drop` may need a loop to call into.
#[inline]
#[must_use]
pub(crate) fn ensure(core: &Rc<Core>) -> Option<Restore> {
    (try_get().is_none() && !core.scheduler.is_gone()).then(|| set(Some(core.clone())))
}

impl Drop for Restore {
    fn drop(&mut self) {
        swap(self.0.take());
    }
}

fn swap(core: Option<Rc<Core>>) -> Option<Rc<Core>> {
    ManuallyDrop::into_inner(RUNNING.replace(ManuallyDrop::new(core)))
}
