//! The poll phase: whether to sleep, the sleep, and the callbacks of what ended it.

use super::core::Core;
use super::failures::{Failure, Flow};
use super::messages::Message;
use super::observer::Event;
use crate::error::Error;
use crate::phase::time::Nanos;
use std::io;

/// Whether a [`turn`](crate::Runtime::turn) may sleep.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Wait {
    /// Run what is ready, and return.
    No,
    /// If nothing is ready, sleep in the poll phase until something is.
    Block,
}

impl Core {
    #[inline]
    pub(super) fn poll(&self, wait: Wait) -> Flow {
        if let Some(simulation) = &self.simulation {
            self.run_simulated_jobs(simulation, wait);
        }
        let polled = if self.may_sleep(wait) { self.sleep() } else { self.poll_now() };
        polled.map_err(|error| self.scheduler.failures.record(Failure::Error(error)))?;
        self.scheduler.run_ready()?;
        if self.inbox.is_empty() { Ok(()) } else { self.run_messages() }
    }

    #[inline]
    pub(super) fn may_sleep(&self, wait: Wait) -> bool {
        wait == Wait::Block && !self.has_work_now() && (self.is_alive() || self.awaits_waker())
    }

    /// Whether some phase has work that waits for nothing.
    #[inline]
    pub(super) fn has_work_now(&self) -> bool {
        self.immediates.keeps_alive()
            || self.scheduler.has_deferred_work()
            || self.run.is_stopping.get()
            || !self.idle.is_empty()
            || self.has_news()
    }

    /// Whether this phase has a callback to run.
    #[inline]
    pub(super) fn has_news(&self) -> bool {
        self.scheduler.has_ready_work() || !self.inbox.is_empty()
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
    pub(super) fn next_deadline(&self) -> Option<Nanos> {
        self.trim().into_iter().chain(self.timers.next_deadline()).min()
    }

    /// Sleeps until an event, a message or the deadline.
    pub(super) fn block(&self, deadline: Option<Nanos>) -> io::Result<()> {
        if let Some(guest) = &self.guest {
            let sleep =
                |may_sleep| if may_sleep { guest.sleep(deadline) } else { guest.poll_now() };
            return self.inbox.await_message(sleep);
        }
        self.as_sleep(|| {
            // The spin polls too, so that sockets are not kept waiting. If that fails, so will the
            // sleep, which reports it.
            if self.requests.spin(|| self.reactor.poll_now().is_ok() && self.has_news()) {
                return Ok(());
            }
            let timeout = deadline.map(|deadline| self.scheduler.clock.time_until(deadline));
            self.inbox.await_message(|may_sleep| {
                if may_sleep { self.reactor.poll(timeout) } else { self.reactor.poll_now() }
            })
        })
    }

    /// Tells the observers that the time in `sleep` is not work.
    pub(super) fn as_sleep<R>(&self, sleep: impl FnOnce() -> R) -> R {
        self.scheduler.observers.report(|| Event::Sleeping);
        let slept = sleep();
        self.scheduler.observers.report(|| Event::Woke);
        slept
    }

    /// How many turns it takes to deliver the events and results that have come by now. It asks the
    /// system for them, and so is for a time limit to call before it blames a peer.
    pub fn turns_to_catch_up(&self) -> usize {
        // If this fails, so will the next poll phase, which reports it.
        let _ = self.reactor.poll_all();
        // A guest may have events too, and cannot be asked.
        let is_behind = self.has_news() || self.guest.is_some();
        // One turn more, for a task that an event wakes to pass its news on to another.
        if is_behind { self.inbox.turns_to_empty().max(1) + 1 } else { 0 }
    }

    fn run_messages(&self) -> Flow {
        self.inbox.receive(|message| {
            self.scheduler.call(|| match message {
                Message::Began(key, waited) => self.requests.report_began(key, waited),
                Message::Finished(key) => self.requests.finish(key),
                Message::Wake(slot) => self.tasks.use_waker(slot, self.inbox.take_waker_use(slot)),
                Message::Call(call) => call(),
            })
        })
    }
}
