//! Another runtime on the loop's thread. The loop knows it only by this trait.

#[cfg(feature = "tokio")]
mod tokio;

#[cfg(feature = "tokio")]
pub(super) use self::tokio::{TokioGuest, without_foreign_budget};
use crate::phase::poll::Reactor;
use crate::scheduler::{Nanos, Scheduler, Sweep};
use std::io;
use std::rc::Rc;

pub(super) type MakeGuest = fn(&Rc<Scheduler>, &Rc<Reactor>) -> io::Result<Rc<dyn Guest>>;

/// A runtime whose tasks run in the poll phase, and which does the loop's sleeping.
pub(super) trait Guest {
    /// Fails if it cannot run on this thread now.
    fn check_thread(&self) -> io::Result<()>;

    /// Runs `body` where the guest's functions can find their runtime.
    fn enter(&self, body: &mut dyn FnMut());

    /// Runs one poll of a task of ours, which may use the guest's sockets and channels.
    fn poll_task(&self, poll: &dyn Fn() -> bool) -> bool;

    /// Runs some of its tasks, and polls the reactor, with no sleep.
    fn poll_now(&self) -> io::Result<()>;

    /// Runs its tasks, then sleeps until either side has an event, or until the loop's clock has
    /// reached `deadline`. Then it polls the reactor.
    fn sleep(&self, deadline: Option<Nanos>) -> io::Result<()>;

    /// Runs its tasks until they all wait for the real world, or the loop has work.
    fn run_until_idle(&self, has_work: &dyn Fn() -> bool) -> io::Result<()>;

    fn sweep(&self, sweep: &mut Sweep);
}

#[cfg(not(feature = "tokio"))]
pub(super) fn without_foreign_budget<R>(body: impl FnOnce() -> R) -> R {
    body()
}
