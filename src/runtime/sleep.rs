//! The wait in the poll phase: whether to sleep, and for how long.

use super::event_loop::{EventLoop, Wait};
use super::guest::Until;
use crate::error::Error;
use crate::scheduler::Nanos;

impl EventLoop {
    /// Takes the system's events, and sleeps for them if the loop has nothing else to do.
    pub async fn wait_for_events(&self, wait: Wait) -> Result<(), Error> {
        if let Some(simulation) = &self.simulation {
            self.run_simulated_jobs(simulation, wait);
        }
        if !self.may_sleep(wait) {
            return Ok(match &self.guest {
                None => self.reactor.poll_now(),
                Some(guest) => guest.wait(Until::Polled).await,
            }?);
        }
        let deadline = self.next_deadline();
        match (&self.simulation, &self.guest) {
            (None, None) => {
                Ok(self.block(deadline.map(|it| self.scheduler.clock().time_until(it)))?)
            }
            (None, Some(guest)) => Ok(self.wait_in(guest, Until::Deadline(deadline)).await?),
            (Some(simulation), _) => self.sleep_virtually(simulation).await,
        }
    }

    /// When a sleep must end: for a timer, or to give memory back.
    pub fn next_deadline(&self) -> Option<Nanos> {
        self.trim().into_iter().chain(self.timers.next_deadline()).min()
    }
}
