//! The drain: the ticks, microtasks and unhandled rejections that run between the loop's steps.

use super::failures::{Failures, Flow};
use super::observer::Observers;
use crate::context;
use crate::phase::queue::Queue;
use std::cell::Cell;

#[derive(Default)]
pub(super) struct Drain {
    ticks: Queue,
    microtasks: Queue,
    /// Whether there may be anything to run. A turn asks that many times, so it is one flag.
    is_needed: Cell<bool>,
    /// The running callback has asked that no drain come between it and the next.
    is_skipped: Cell<bool>,
}

impl Drain {
    /// The tick queue, for the caller to add to.
    #[inline]
    pub fn ticks(&self) -> &Queue {
        self.request();
        &self.ticks
    }

    /// The microtask queue, for the caller to add to.
    #[inline]
    pub fn microtasks(&self) -> &Queue {
        self.request();
        &self.microtasks
    }

    #[inline]
    pub fn request(&self) {
        self.is_needed.set(true);
    }

    #[inline]
    pub fn is_needed(&self) -> bool {
        self.is_needed.get()
    }

    /// Sets whether the next drain between two callbacks is left out, and returns the old setting.
    #[inline]
    pub fn set_skipped(&self, is_skipped: bool) -> bool {
        self.is_skipped.replace(is_skipped)
    }

    /// All ticks, then all microtasks, again until both queues are empty; then the rejections.
    pub fn run(&self, failures: &Failures, observers: &Observers) -> Flow {
        // A handler that drains between its listeners is still inside its own context.
        let _outside = context::leave();
        while !self.ticks.is_empty() || !self.microtasks.is_empty() || failures.has_rejections() {
            for queue in self.queues() {
                while let Some(callback) = queue.pop() {
                    failures.guard(observers, || callback.call())?;
                }
            }
            if self.ticks.is_empty() && failures.has_rejections() {
                failures.report_rejections(observers)?;
            }
        }
        self.is_needed.set(false);
        self.is_skipped.set(false);
        Ok(())
    }

    #[inline]
    pub fn queues(&self) -> [&Queue; 2] {
        [&self.ticks, &self.microtasks]
    }
}
