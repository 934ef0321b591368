//! Running the loop inside another, which does the sleeping: libuv's `uv_backend_fd`.

use super::entry::Runtime;
use crate::scheduler::{MILLISECOND, current};
use crate::sys::poll::{AsFd, BorrowedFd};
use std::time::Duration;

impl Runtime {
    /// How long a host may sleep before the next [`turn`](Runtime::turn), or `None` for no limit.
    /// It must also wake when the runtime's descriptor ([`AsFd`]) is readable.
    ///
    /// Call it last before each sleep: it is what makes other threads' messages wake the host.
    ///
    /// ```
    /// use phaseloop::{Runtime, Wait};
    /// use std::os::fd::AsFd;
    /// # fn sleep_until_readable(_: std::os::fd::BorrowedFd<'_>, limit: Option<std::time::Duration>) {
    /// #     std::thread::sleep(limit.unwrap());
    /// # }
    ///
    /// let mut runtime = Runtime::builder().build()?;
    /// runtime.enter(|| phaseloop::set_timeout(std::time::Duration::from_millis(5), || ()))?;
    /// while runtime.turn(Wait::No)? {
    ///     let limit = runtime.prepare_to_sleep();
    ///     sleep_until_readable(runtime.as_fd(), limit);
    /// }
    /// # Ok::<(), phaseloop::Error>(())
    /// ```
    ///
    /// On the virtual clock, it moves the clock in place of the sleep. tokio's sockets and timers
    /// cannot wake a host, so under `Builder::tokio` the limit is at most a millisecond.
    pub fn prepare_to_sleep(&self) -> Option<Duration> {
        let event_loop = &self.event_loop;
        // This takes the last wake from another thread, which would leave the descriptor readable. If it
        // fails, so will the next turn, which reports it.
        let has_failed = event_loop.reactor.poll(Some(Duration::ZERO)).is_err();
        // A loop that nothing keeps alive takes no turn, so its timers and events must not count.
        let is_alive = event_loop.scheduler.is_alive();
        let has_jobs =
            event_loop.simulation.as_ref().is_some_and(|simulation| simulation.job_count() > 0);
        let has_work = event_loop.scheduler.needs_drain()
            || is_alive && (event_loop.has_work_now() || has_jobs);
        if has_failed
            || has_work
            || !event_loop.inbox.is_empty()
            || !event_loop.inbox.announce_sleep()
        {
            return Some(Duration::ZERO);
        }
        let deadline = event_loop.next_deadline();
        let limit = match &event_loop.simulation {
            _ if !is_alive => None,
            None => deadline.map(|deadline| event_loop.scheduler.clock().time_until(deadline)),
            Some(simulation) if simulation.frozen_at().is_some() => {
                event_loop.deadline_to_jump_to(simulation).map(|_| Duration::ZERO)
            }
            Some(simulation) if event_loop.deadline_to_jump_to(simulation).is_some() => {
                let sleep = || event_loop.execute(event_loop.sleep_virtually(simulation));
                let _ = current::within(&event_loop.scheduler, sleep);
                Some(Duration::ZERO)
            }
            // tokio may have a timer, and does not say when. So its time passes with the host's.
            Some(_) if event_loop.guest.is_some() => {
                event_loop.scheduler.clock().spend(MILLISECOND);
                None
            }
            Some(_) => None,
        };
        let guests_limit = event_loop.guest.as_ref().map(|_| Duration::from_millis(1));
        limit.into_iter().chain(guests_limit).min()
    }
}

/// The descriptor is readable when a [`turn`](Runtime::turn) has events or messages to deliver. See
/// [`prepare_to_sleep`](Runtime::prepare_to_sleep).
impl AsFd for Runtime {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.event_loop.registry.as_fd()
    }
}
