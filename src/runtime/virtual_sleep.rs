//! The poll phase on the virtual clock, where the simulation runs the jobs and a sleep is a jump.
//! A reader of the real loop can skip this file.

use super::event_loop::{EventLoop, Wait};
use super::in_flight;
use crate::error::Error;
use crate::pool::Submission;
use crate::scheduler::{Nanos, current};
use crate::simulation::Simulation;
use std::io;

impl EventLoop {
    pub fn run_simulated_jobs(&self, simulation: &Simulation, wait: Wait) {
        // At least one job must finish if nothing else can wake the loop.
        let may_wait = || !self.may_sleep(wait) || self.deadline_to_jump_to(simulation).is_some();
        simulation.run_jobs(may_wait, |job| self.run_as_a_worker(job));
    }

    pub fn sleep_virtually(&self, simulation: &Simulation) -> Result<(), Error> {
        if let Some(guest) = &self.guest {
            let has_work = || !self.may_sleep(Wait::Block) || self.scheduler.needs_drain();
            guest.run_until_idle(&has_work)?;
            if has_work() {
                return Ok(());
            }
        }
        let can_wake = || {
            self.scheduler.references() > self.timers.references()
                || self.tasks.any_wakeable_unreferenced()
        };
        match (self.deadline_to_jump_to(simulation), simulation.frozen_at()) {
            (Some(deadline), _) => Ok(self.as_sleep(|| self.jump(simulation, deadline))?),
            (None, Some(site)) if !can_wake() => Err(Error::Frozen(site)),
            (None, _) => Ok(self.block(None)?),
        }
    }

    /// Moves the clock on, unless the sockets have something to deliver first.
    pub fn jump(&self, simulation: &Simulation, deadline: Nanos) -> io::Result<()> {
        in_flight::await_delivery(&self.reactor, || self.has_events())?;
        if !self.has_events() {
            simulation.sleep_until(deadline, |job| self.run_as_a_worker(job));
        }
        Ok(())
    }

    pub fn deadline_to_jump_to(&self, simulation: &Simulation) -> Option<Nanos> {
        let deadline = self.timers.next_deadline().filter(|_| self.timers.has_timers())?;
        let can_reach =
            simulation.frozen_at().is_none() || deadline <= self.scheduler.clock().now();
        can_reach.then_some(deadline)
    }

    /// A job finds no loop on a worker, so it must find none here.
    fn run_as_a_worker(&self, job: Submission) {
        let _restore = current::set(None);
        self.requests.run_here(job);
    }
}
