//! The callbacks under way, and which of them is to blame for the time that they take.

use super::origin::Origin;
use crate::observe::Work;
use std::time::Duration;

#[derive(Default)]
pub(super) struct CallStack {
    /// Outermost first. Callbacks nest when a promise job polls a task, or a task runs a request.
    frames: Vec<Frame>,
    last_ended: Option<Frame>,
}

pub(super) struct Frame {
    #[cfg_attr(not(feature = "http"), expect(dead_code, reason = "only the monitor asks"))]
    pub work: Work,
    /// `None` if the observer missed the work's creation.
    pub origin: Option<Origin>,
    pub began: Duration,
    /// The time of the slow callbacks inside this one. They have been reported, so it is not counted again.
    excused: Duration,
}

impl CallStack {
    pub fn begin(&mut self, work: Work, origin: Option<Origin>, now: Duration) {
        self.frames.push(Frame { work, origin, began: now, excused: Duration::ZERO });
    }

    /// Ends the innermost callback, and returns it with its time if that is over `limit`.
    pub fn end(&mut self, now: Duration, limit: Duration) -> Option<(Origin, Duration)> {
        let Frame { origin, began, excused, .. } = &*self.last_ended.insert(self.frames.pop()?);
        let took = now.checked_sub(*began + *excused).filter(|&took| took > limit)?;
        let origin = origin.clone()?;
        self.frames.iter_mut().for_each(|outer| outer.excused += took);
        Some((origin, took))
    }

    #[cfg(feature = "http")]
    pub fn frames(&self) -> &[Frame] {
        &self.frames
    }

    #[cfg(feature = "http")]
    pub fn last_ended(&self) -> Option<&Frame> {
        self.last_ended.as_ref()
    }
}
