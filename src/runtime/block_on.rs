//! Turning the loop for the sake of one future.

use super::calls::Failure;
use super::observer::Place;
use super::{Core, Flow, Wait};
use crate::error::{Error, catch};
use crate::phase::pinned::{self, Ending, Sink, Task};
use std::pin::pin;
use std::task::{Context, Poll};

/// The task's result is borrowed too, so it takes another way out.
struct Discard;

impl Sink<()> for Discard {
    fn receive(&self, _: Ending<()>) {}
}

impl Core {
    /// Returns `None` if the run failed or was stopped first.
    pub(super) fn block_on<F: IntoFuture>(&self, place: Place, future: F) -> Option<F::Output> {
        let (mut future, mut output) = (pin!(async { future.await }), None);
        let mut poll = |cx: &mut Context<'_>| {
            match catch(|| future.as_mut().poll(cx)) {
                Ok(Poll::Pending) => return Poll::Pending,
                Ok(Poll::Ready(value)) => output = Some(value),
                // There is no result to return, so no hook can make up for this panic.
                Err(panic) => drop(self.fail(Failure::Panic(panic))),
            }
            self.stopping.set(true);
            Poll::Ready(())
        };
        pinned::lend(&mut poll, |loan| {
            let key = self.add_task("block_on", place, Task::new(loan, Discard));
            self.blocked_on.set(true);
            let first_poll = self.run_main(|| self.guard(|| self.poll_task(key, false)));
            let _ = first_poll.and_then(|()| self.turn_until_stopped(place));
            self.blocked_on.set(false);
            self.stopping.set(false);
            self.remove_task(key);
        });
        output
    }

    fn turn_until_stopped(&self, place: Place) -> Flow {
        let can_go_on = || self.is_alive() || self.awaits_waker() || self.has_messages();
        while !self.stopping.get() {
            if can_go_on() {
                self.turn(Wait::Block)?;
                continue;
            }
            self.run_before_exit()?;
            if !self.stopping.get() && !can_go_on() {
                return Err(self.fail(Failure::Error(Error::Stuck(place))));
            }
        }
        Ok(())
    }

    /// Whether `block_on` may yet be woken by code that the loop knows nothing of.
    #[inline]
    pub(super) fn awaits_waker(&self) -> bool {
        self.blocked_on.get() && self.wakers.get() > 0
    }
}
