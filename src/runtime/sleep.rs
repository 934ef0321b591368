//! The wait in the poll phase: whether to sleep, and for how long.

use super::event_loop::{EventLoop, Wait};
use crate::error::Error;
use crate::scheduler::{Event, Nanos};
use std::io;

impl EventLoop {
    /// Takes the system's events, and sleeps for them if the loop has nothing else to do.
    pub fn wait_for_events(&self, wait: Wait) -> Result<(), Error> {
        if let Some(simulation) = &self.simulation {
            self.run_simulated_jobs(simulation, wait);
        }
        if self.may_sleep(wait) { self.sleep() } else { self.poll_now() }
    }

    #[inline]
    fn poll_now(&self) -> Result<(), Error> {
        match &self.guest {
            None => Ok(self.reactor.poll_now()?),
            Some(guest) => Ok(guest.poll_now()?),
        }
    }

    fn sleep(&self) -> Result<(), Error> {
        let deadline = self.next_deadline();
        match &self.simulation {
            None => Ok(self.block(deadline)?),
            Some(simulation) => self.sleep_virtually(simulation),
        }
    }

    /// When a sleep must end: for a timer, or to give memory back.
    pub fn next_deadline(&self) -> Option<Nanos> {
        self.trim().into_iter().chain(self.timers.next_deadline()).min()
    }

    /// Sleeps until an event, a message or the deadline.
    pub fn block(&self, deadline: Option<Nanos>) -> io::Result<()> {
        if let Some(guest) = &self.guest {
            let sleep =
                |may_sleep| if may_sleep { guest.sleep(deadline) } else { guest.poll_now() };
            return self.inbox.await_message(sleep);
        }
        self.as_sleep(|| {
            // The spin polls too, so that sockets are not kept waiting. If that fails, so will the
            // sleep, which reports it.
            if self.requests.spin(|| self.reactor.poll_now().is_ok() && self.has_events()) {
                return Ok(());
            }
            let timeout = deadline.map(|deadline| self.scheduler.clock().time_until(deadline));
            self.inbox.await_message(|may_sleep| {
                if may_sleep { self.reactor.poll(timeout) } else { self.reactor.poll_now() }
            })
        })
    }

    /// Tells the observers that the time in `sleep` is not work.
    pub fn as_sleep<R>(&self, sleep: impl FnOnce() -> R) -> R {
        self.scheduler.report(|| Event::Sleeping);
        let slept = sleep();
        self.scheduler.report(|| Event::Woke);
        slept
    }
}
