//! The poll phase: whether to sleep, the sleep, and the callbacks of what ended it.

use super::core::Core;
use super::current;
use super::failures::{Failure, Flow};
use super::messages::Message;
use super::observer::Event;
use super::simulation::Simulation;
use crate::phase::time::Nanos;
use crate::pool::Order;
use std::io;
use std::time::Duration;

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
        let polled = if self.may_sleep(wait) { self.sleep() } else { self.reactor.poll_now() };
        polled.map_err(|error| self.scheduler.failures.record(Failure::Error(error.into())))?;
        self.scheduler.run_ready()?;
        if self.inbox.is_empty() { Ok(()) } else { self.run_messages() }
    }

    #[inline]
    fn may_sleep(&self, wait: Wait) -> bool {
        wait == Wait::Block
            && !self.immediates.keeps_alive()
            && !self.scheduler.has_deferred_work()
            && !self.run.is_stopping.get()
            && self.idle.is_empty()
            && !self.has_news()
            && (self.is_alive() || self.awaits_waker())
    }

    /// Whether this phase has a callback to run.
    #[inline]
    fn has_news(&self) -> bool {
        self.scheduler.has_ready_work() || !self.inbox.is_empty()
    }

    fn sleep(&self) -> io::Result<()> {
        self.trim();
        self.scheduler.observers.report(|| Event::Sleeping);
        let slept = match &self.simulation {
            None => self.sleep_really(),
            Some(simulation) => self.sleep_virtually(simulation),
        };
        self.scheduler.observers.report(|| Event::Woke);
        slept
    }

    fn sleep_really(&self) -> io::Result<()> {
        // The spin polls too, so that sockets are not kept waiting. If that fails, so will the
        // sleep, which reports it.
        if self.requests.spin(|| self.reactor.poll_now().is_ok() && self.has_news()) {
            return Ok(());
        }
        let time_until = |deadline: Nanos| deadline.saturating_sub(self.scheduler.clock.now());
        self.block(self.timers.next_deadline().map(time_until).map(Duration::from_nanos))
    }

    /// Sleeps until an event, a message or the timeout.
    fn block(&self, timeout: Option<Duration>) -> io::Result<()> {
        self.inbox.await_message(|may_sleep| {
            if may_sleep { self.reactor.poll(timeout) } else { self.reactor.poll_now() }
        })
    }

    /// How many turns it takes to deliver the events and results that have come by now. It asks the
    /// system for them, and so is for a time limit to call before it blames a peer.
    pub fn turns_to_catch_up(&self) -> usize {
        // If this fails, so will the next poll phase, which reports it.
        let _ = self.reactor.poll_all();
        // One more, for a task that an event wakes to pass its news on to another.
        if self.has_news() { self.inbox.turns_to_empty().max(1) + 1 } else { 0 }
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

/// The same phase on the virtual clock.
impl Core {
    fn run_simulated_jobs(&self, simulation: &Simulation, wait: Wait) {
        // To leave every job unfinished is no option if the loop would then sleep for ever.
        let may_wait = || !self.may_sleep(wait) || self.deadline_to_jump_to().is_some();
        simulation.run_jobs(may_wait, |order| self.run_as_a_worker(order));
    }

    fn sleep_virtually(&self, simulation: &Simulation) -> io::Result<()> {
        let Some(deadline) = self.deadline_to_jump_to() else { return self.block(None) };
        self.reactor.poll_now()?;
        if !self.has_news() {
            simulation.sleep_until(deadline, |order| self.run_as_a_worker(order));
        }
        Ok(())
    }

    fn deadline_to_jump_to(&self) -> Option<Nanos> {
        self.timers.next_deadline().filter(|_| self.timers.has_timers())
    }

    /// A job finds no loop on a worker, so it must find none here.
    fn run_as_a_worker(&self, order: Order) {
        let _restore = current::set(None);
        self.requests.run_here(order);
    }
}
