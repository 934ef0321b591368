//! One sleep of the loop's thread, which a message from another thread must be able to end.

use super::event_loop::EventLoop;
use super::guest::{Guest, Until};
use crate::scheduler::Event;
use std::io;
use std::time::Duration;

impl EventLoop {
    /// Sleeps until a descriptor has an event, a message comes, or `timeout` has passed.
    pub fn block(&self, timeout: Option<Duration>) -> io::Result<()> {
        self.as_sleep(|| {
            // The spin polls too, so that sockets are not kept waiting. If that fails, so will the
            // sleep, which reports it.
            if self.requests.spin(|| self.reactor.poll_now().is_ok() && self.has_events()) {
                return Ok(());
            }
            let may_sleep = self.inbox.announce_sleep();
            let polled =
                if may_sleep { self.reactor.poll(timeout) } else { self.reactor.poll_now() };
            self.inbox.announce_awake();
            polled
        })
    }

    /// Like `block`, with tokio doing the sleeping.
    pub async fn wait_in(&self, guest: &Guest, until: Until) -> io::Result<()> {
        let may_sleep = self.inbox.announce_sleep();
        let waited = guest.wait(if may_sleep { until } else { Until::Polled }).await;
        self.inbox.announce_awake();
        waited
    }

    /// Tells the observers that the time in `sleep` is not work.
    pub fn as_sleep<R>(&self, sleep: impl FnOnce() -> R) -> R {
        self.scheduler.report(|| Event::Sleeping);
        let slept = sleep();
        self.scheduler.report(|| Event::Woke);
        slept
    }
}
