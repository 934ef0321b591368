//! The poll phase on the virtual clock, where the simulation runs the jobs and a sleep is a jump.
//! A reader of the real loop can skip this file.
//!
//! The clock jumps only when nothing else can happen first. That is, when tokio's tasks all wait, no
//! bytes of our sockets are under way, and no `time::frozen` future holds it. Under tokio, it is
//! tokio that makes the jump, because only it knows its timers and its blocking jobs.

use super::event_loop::{EventLoop, Wait};
use super::guest::{Guest, Until};
use super::in_flight::await_delivery;
use crate::error::Error;
use crate::pool::Submission;
use crate::scheduler::{CallSite, MILLISECOND, Nanos, current};
use crate::simulation::Simulation;
use std::time::Duration;
use std::{io, thread};

/// While the clock is frozen tokio cannot sleep, or it would jump. So it is polled this often.
const FROZEN_POLL_INTERVAL: Duration = Duration::from_millis(1);

/// After this many jumps to timers that concern only tokio, the loop takes a turn all the same.
const JUMPS_PER_TURN: usize = 64;

impl EventLoop {
    pub fn run_simulated_jobs(&self, simulation: &Simulation, wait: Wait) {
        // At least one job must finish if nothing else can wake the loop.
        let may_wait = || !self.may_sleep(wait) || self.deadline_to_jump_to(simulation).is_some();
        simulation.run_jobs(may_wait, |job| self.run_as_a_worker(job));
    }

    pub async fn sleep_virtually(&self, simulation: &Simulation) -> Result<(), Error> {
        // What this sleep is planned for. tokio's tasks may change any of it.
        let plan = || {
            (self.deadline_to_jump_to(simulation), simulation.frozen_at(), simulation.job_count())
        };
        let planned @ (deadline, frozen_at, _) = plan();
        let is_over =
            || !self.may_sleep(Wait::Block) || self.scheduler.needs_drain() || plan() != planned;
        if let (None, Some(site)) = (deadline, frozen_at) {
            return self.wait_while_frozen(simulation, site, is_over).await;
        }
        if deadline.is_none() && self.guest.is_none() {
            return Ok(self.block(None)?);
        }
        if !self.settle(&is_over).await? {
            return Ok(());
        }
        let end = deadline.map(|deadline| simulation.end_of_sleep(deadline));
        if let Some(guest) = &self.guest
            && !self.jump_in(guest, end, &is_over).await?
        {
            return Ok(());
        }
        // Under tokio, which counts whole milliseconds, only a fraction of one is left.
        let clock = self.scheduler.clock();
        self.as_sleep(|| {
            clock.spend(end.map_or(0, |end| end.saturating_sub(clock.now())));
            if end < deadline {
                simulation.run_jobs_after_sleep(|job| self.run_as_a_worker(job));
            }
        });
        Ok(())
    }

    pub fn deadline_to_jump_to(&self, simulation: &Simulation) -> Option<Nanos> {
        let deadline = self.timers.next_deadline().filter(|_| self.timers.has_timers())?;
        let can_reach =
            simulation.frozen_at().is_none() || deadline <= self.scheduler.clock().now();
        can_reach.then_some(deadline)
    }

    /// Lets all happen that needs no time to pass. Returns whether the sleep is still on.
    async fn settle(&self, is_over: &impl Fn() -> bool) -> io::Result<bool> {
        // Twice, because tokio polls its sockets last, and that may wake more of its tasks.
        for guest in [self.guest.as_ref(); 2].into_iter().flatten() {
            if !is_over() {
                self.wait_in(guest, Until::Idle).await?;
            }
        }
        if !is_over() {
            await_delivery(&self.reactor, || self.has_events())?;
        }
        Ok(!is_over())
    }

    /// Has tokio go from timer to timer. Returns whether it has reached the millisecond of `end`.
    async fn jump_in(
        &self,
        guest: &Guest,
        end: Option<Nanos>,
        is_over: &impl Fn() -> bool,
    ) -> io::Result<bool> {
        let end = end.map(|end| end - end % MILLISECOND);
        for _ in 0..JUMPS_PER_TURN {
            if end.is_some_and(|end| end <= self.scheduler.clock().now()) {
                return Ok(true);
            }
            self.wait_in(guest, Until::Moved(end)).await?;
            if !self.settle(is_over).await? {
                break;
            }
        }
        Ok(false)
    }

    /// Waits for the real world. Nothing tells us whether the frozen future waits for a timer instead,
    /// unless there is nothing else at all. So it may wait only for so long.
    async fn wait_while_frozen(
        &self,
        simulation: &Simulation,
        site: CallSite,
        is_over: impl Fn() -> bool,
    ) -> Result<(), Error> {
        let has_only_timers = || {
            self.scheduler.references() == self.timers.references()
                && !self.tasks.any_wakeable_unreferenced()
        };
        while self.settle(&is_over).await? {
            let left = self.frozen_timeout.saturating_sub(simulation.frozen_silence());
            self.block(match &self.guest {
                None if !self.timers.has_timers() => None,
                _ if left.is_zero() || has_only_timers() => return Err(Error::Frozen(site)),
                None => Some(left),
                Some(_) => Some(FROZEN_POLL_INTERVAL),
            })?;
        }
        Ok(())
    }

    /// A job finds no loop on a real worker, and may block there. So it must be the same here.
    fn run_as_a_worker(&self, job: Submission) {
        let _restore = current::set(None);
        let run = self.requests.as_worker(job);
        // tokio forbids a task to block, and the loop is one.
        if self.guest.is_some() { thread::scope(|it| _ = it.spawn(run)) } else { run() }
    }
}
