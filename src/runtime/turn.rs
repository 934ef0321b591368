//! One turn of the loop.

use super::event_loop::{EventLoop, Wait};
use crate::messages::Message;
use crate::scheduler::{Failure, Flow, Kind, Phase};

/// A loop shrinks its oversized containers before it sleeps, and this often if it never sleeps.
const TURNS_PER_TRIM: u64 = 256;

impl EventLoop {
    /// It is `async` only for `.tokio()`, whose tasks run while the poll phase waits.
    pub async fn turn(&self, wait: Wait) -> Flow {
        self.begin_turn();
        if self.follows_script.replace(false) {
            self.run_phase(Phase::Timers, || self.timers.run())?;
        }
        self.run_phase(Phase::Pending, || self.queues.run_pending())?;
        self.run_phase(Phase::Idle, || self.hooks.run(Kind::Idle))?;
        self.run_phase(Phase::Prepare, || self.hooks.run(Kind::Prepare))?;
        self.run_poll_phase(wait).await?;
        self.run_phase(Phase::Check, || self.check())?;
        self.run_phase(Phase::Close, || self.queues.run_closing())?;
        self.run_phase(Phase::Timers, || self.timers.run())
    }

    /// Runs a phase's callbacks, then the drain.
    #[inline(always)]
    pub fn run_phase(&self, phase: Phase, callbacks: impl FnOnce() -> Flow) -> Flow {
        let scheduler = &*self.scheduler;
        scheduler.begin_phase(phase);
        callbacks()?;
        scheduler.drain()
    }

    /// Asks the system for events, then serves the ready descriptors and the other threads.
    async fn run_poll_phase(&self, wait: Wait) -> Flow {
        self.scheduler.begin_phase(Phase::Poll);
        let waited = self.wait_for_events(wait).await;
        waited.map_err(|error| self.scheduler.fail(Failure::Error(error)))?;
        self.queues.run_ready()?;
        if !self.inbox.is_empty() {
            self.run_messages()?;
        }
        self.scheduler.drain()
    }

    fn run_messages(&self) -> Flow {
        self.inbox.receive(|message| {
            self.scheduler.call(|| match message {
                Message::Began(key, waited) => self.requests.report_began(key, waited),
                Message::Finished(key) => self.requests.finish(key),
                Message::Wake(slot) => self.tasks.use_waker(slot, self.inbox.wakes().take(slot)),
                Message::Call(call) => call(),
            })
        })
    }

    #[inline]
    fn check(&self) -> Flow {
        self.tasks.renew_budget();
        self.immediates.run()?;
        self.hooks.run(Kind::Check)
    }

    #[inline]
    fn begin_turn(&self) {
        self.scheduler.begin_turn();
        if self.scheduler.turns().is_multiple_of(TURNS_PER_TRIM) {
            self.trim();
        }
    }
}
