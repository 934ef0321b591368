//! The poll phase on the virtual clock, where the simulation runs the jobs and a sleep is a jump.
//! A reader of the real loop can skip this file.
//!
//! The clock jumps only when nothing else can happen first. That is, when tokio's tasks all wait, no
//! bytes of our sockets are under way, and neither a `time::frozen` future nor a `before_jump` hook
//! holds it. Under tokio, it is tokio that makes the jump, because only it knows its timers and its
//! blocking jobs.

use super::event_loop::{EventLoop, Wait};
use super::guest::{Guest, Until};
use super::in_flight::await_delivery;
use crate::error::Error;
use crate::pool::Submission;
use crate::scheduler::{CallSite, MILLISECOND, Nanos, current, nanos};
use crate::simulation::{Jump, Simulation, Waiting};
use std::time::{Duration, Instant};
use std::{io, thread};

/// While the clock is frozen tokio cannot sleep, or it would jump. So it is polled this often.
const FROZEN_POLL_INTERVAL: Duration = Duration::from_millis(1);

/// After this many jumps to timers that concern only tokio, the loop takes a turn all the same.
const JUMPS_PER_TURN: usize = 64;

/// With no timer to jump to, the jump hooks are asked again this often.
const HOOK_INTERVAL: Duration = Duration::from_millis(10);

/// How long a job may last while only tokio could have a timer. tokio does not say if it has one.
const LONGEST_JOB: Duration = Duration::from_secs(3600);

impl EventLoop {
    pub fn run_simulated_jobs(&self, simulation: &Simulation, wait: Wait) {
        // At least one job must finish if nothing else can wake the loop.
        let may_wait = || {
            let has_others = self.guest.is_some() || simulation.jump_hook_site().is_some();
            if !self.may_sleep(wait) || self.deadline_to_jump_to(simulation).is_some() {
                Waiting::Yes
            } else if has_others && simulation.frozen_at().is_none() {
                Waiting::ForOthers
            } else {
                Waiting::No
            }
        };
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
        if let (None, Some(since)) = (deadline, simulation.oldest_job()) {
            return Ok(self.outlast_jobs(simulation, since, is_over).await?);
        }
        if let (None, Some(site)) = (deadline, simulation.jump_hook_site()) {
            return self.wait_with_hooks(simulation, site, is_over).await;
        }
        if deadline.is_none() && self.guest.is_none() {
            return Ok(self.block(None)?);
        }
        if !self.settle(simulation, &is_over).await? {
            return Ok(());
        }
        let end = deadline.map(|deadline| simulation.end_of_sleep(deadline));
        if let Some(guest) = &self.guest
            && !self.jump_in(simulation, guest, end, &is_over).await?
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
    async fn settle(
        &self,
        simulation: &Simulation,
        is_over: &impl Fn() -> bool,
    ) -> io::Result<bool> {
        let has_hooks = simulation.jump_hook_site().is_some();
        let await_delivery = || await_delivery(&self.reactor, || self.has_events());
        loop {
            // Twice, because tokio polls its sockets last, and that may wake more of its tasks.
            for guest in [self.guest.as_ref(); 2].into_iter().flatten() {
                if !is_over() {
                    self.wait_in(guest, Until::Idle).await?;
                }
            }
            let is_due = |deadline| deadline <= self.scheduler.clock().now();
            let asks_hooks = has_hooks && !self.deadline_to_jump_to(simulation).is_some_and(is_due);
            if !is_over() {
                // A hook may be the reader that has yet to acknowledge our bytes, so it goes first.
                if asks_hooks { self.reactor.poll_now()? } else { await_delivery()? }
            }
            if is_over() || !asks_hooks {
                return Ok(!is_over());
            }
            match simulation.ask_jump_hooks() {
                Jump::Allow if self.reactor.was_used() => await_delivery()?,
                Jump::Allow => return Ok(!is_over()),
                Jump::Cancel => return Ok(false),
                Jump::Postpone(Duration::ZERO) => {}
                Jump::Postpone(limit) if self.guest.is_none() => self.block(Some(limit))?,
                Jump::Postpone(limit) => self.block(Some(limit.min(FROZEN_POLL_INTERVAL)))?,
            }
        }
    }

    /// Has tokio go from timer to timer. Returns whether it has reached the millisecond of `end`.
    async fn jump_in(
        &self,
        simulation: &Simulation,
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
            if !self.settle(simulation, is_over).await? {
                break;
            }
        }
        Ok(false)
    }

    /// The jobs were left running, and the loop has no timer. If nothing else happens, one finishes.
    async fn outlast_jobs(
        &self,
        simulation: &Simulation,
        since: Duration,
        is_over: impl Fn() -> bool,
    ) -> io::Result<()> {
        if !self.settle(simulation, &is_over).await? {
            return Ok(());
        }
        let end = nanos(since + LONGEST_JOB);
        match &self.guest {
            Some(guest) if self.scheduler.clock().now() < end => {
                self.wait_in(guest, Until::Moved(Some(end))).await?;
            }
            _ => simulation.run_jobs_after_sleep(|job| self.run_as_a_worker(job)),
        }
        Ok(())
    }

    /// The loop has no timer. A hook may yet bring work, and tokio may have a timer.
    async fn wait_with_hooks(
        &self,
        simulation: &Simulation,
        site: CallSite,
        is_over: impl Fn() -> bool,
    ) -> Result<(), Error> {
        let (mut silent_since, now) = (None, self.scheduler.clock().now());
        while self.settle(simulation, &is_over).await? && self.scheduler.clock().now() == now {
            let silence = silent_since.map(|since: Instant| since.elapsed());
            if silence.is_some_and(|silence| silence > self.frozen_timeout) {
                return Err(Error::Deadlock(site));
            }
            silent_since.get_or_insert_with(Instant::now);
            match &self.guest {
                Some(guest) => self.wait_in(guest, Until::MovedWithin(HOOK_INTERVAL)).await?,
                None => self.block(Some(HOOK_INTERVAL))?,
            }
        }
        Ok(())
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
                && simulation.jump_hook_site().is_none()
        };
        while self.settle(simulation, &is_over).await? {
            let left = self.frozen_timeout.saturating_sub(simulation.frozen_silence());
            self.block(match &self.guest {
                None if !self.timers.has_timers() && simulation.jump_hook_site().is_none() => None,
                _ if left.is_zero() || has_only_timers() => return Err(Error::Frozen(site)),
                None if simulation.jump_hook_site().is_some() => Some(HOOK_INTERVAL),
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
