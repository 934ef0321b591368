//! The poll phase: how long to sleep, the sleep, and the callbacks of what woke it.

use super::calls::Failure;
use super::mailbox::Message;
use super::observer::Event;
use super::turn::step;
use super::{Core, Flow, Wait};
use crate::phase::timers::NEVER;
use std::io;
use std::time::Duration;

const MESSAGES_PER_POLL: usize = 1024;

impl Core {
    #[inline(always)]
    pub(super) fn poll(&self, wait: Wait) -> Flow {
        if self.clock.is_virtual() {
            self.run_held_jobs(wait);
        }
        let polled =
            if self.may_sleep(wait) { self.sleep() } else { self.look(Some(Duration::ZERO)) };
        polled.map_err(|error| self.fail(Failure::Error(error.into())))?;
        self.run_queue(&self.ready)?;
        if self.has_messages() { self.run_messages() } else { Ok(()) }
    }

    #[inline(always)]
    pub(super) fn may_sleep(&self, wait: Wait) -> bool {
        wait == Wait::Block
            && !self.has_work_now()
            && !self.stopping.get()
            && self.idle.borrow().is_empty()
            && !self.has_news()
            && (self.is_alive() || self.awaits_waker())
    }

    fn sleep(&self) -> io::Result<()> {
        self.report(|| Event::Sleeping);
        let slept =
            if self.clock.is_virtual() { self.sleep_virtually() } else { self.sleep_really() };
        self.report(|| Event::Woke);
        slept
    }

    fn sleep_really(&self) -> io::Result<()> {
        if self.expects_job.get() && self.spin_for_job() {
            return Ok(());
        }
        let alarm = Some(self.timers.borrow().alarm()).filter(|&alarm| alarm != NEVER);
        self.block(alarm.map(|alarm| Duration::from_nanos(alarm.saturating_sub(self.clock.now()))))
    }

    fn sleep_virtually(&self) -> io::Result<()> {
        if !self.has_timer_to_jump_to() {
            return self.block(None);
        }
        self.look(Some(Duration::ZERO))?;
        if !self.has_news() {
            let alarm = self.timers.borrow().alarm();
            self.sleep_beside_held_jobs(alarm.saturating_sub(self.clock.now()));
        }
        Ok(())
    }

    pub(super) fn has_timer_to_jump_to(&self) -> bool {
        let timers = self.timers.borrow();
        timers.has_any() && timers.alarm() != NEVER
    }

    /// Returns whether anything came up. Sockets are not kept waiting meanwhile.
    fn spin_for_job(&self) -> bool {
        // If looking fails, so will the sleep that follows, which reports it.
        let has_news = || self.look(Some(Duration::ZERO)).is_ok() && self.has_news();
        let found = !self.requests.borrow().is_empty() && self.spinner.spin(has_news);
        self.expects_job.set(found);
        found
    }

    /// Sleeps until an event, a message or the timeout.
    fn block(&self, timeout: Option<Duration>) -> io::Result<()> {
        let Some(inbox) = &*self.inbox.borrow() else { return Ok(()) };
        inbox.await_message(|may_sleep| {
            self.look(if may_sleep { timeout } else { Some(Duration::ZERO) })
        })
    }

    /// Asks the system for events, and queues a visit to each descriptor that has one.
    #[inline(always)]
    fn look(&self, timeout: Option<Duration>) -> io::Result<()> {
        self.poller.borrow_mut().wait(timeout, |key| self.queue_visit(key))
    }

    #[inline]
    fn has_news(&self) -> bool {
        !self.ready.is_empty() || self.has_messages()
    }

    #[inline(always)]
    pub(super) fn has_messages(&self) -> bool {
        self.inbox.borrow().as_ref().is_some_and(|inbox| !inbox.messages.is_empty())
    }

    /// Takes only a share of what has arrived by now, so that a flood of messages starves nothing.
    fn run_messages(&self) -> Flow {
        let arrived = self.inbox.borrow().as_ref().map_or(0, |inbox| inbox.messages.len());
        for _ in 0..arrived.min(MESSAGES_PER_POLL) {
            match step(&self.inbox, |inbox| inbox.as_ref()?.messages.try_recv().ok()) {
                Some(Message::Finished(key)) => self.call(|| self.finish_request(key))?,
                Some(Message::Call(errand)) => self.call(|| errand(self))?,
                None => break,
            }
        }
        Ok(())
    }
}
