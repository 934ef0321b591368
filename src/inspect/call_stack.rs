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
    #[inline(always)]
    pub fn end(&mut self, now: Duration, limit: Duration) -> Option<(Origin, Duration)> {
        let Frame { origin, began, excused, .. } = &*self.last_ended.insert(self.frames.pop()?);
        let took = now.checked_sub(*began).filter(|&took| took > limit)?;
        let took = took.checked_sub(*excused).filter(|&took| took > limit)?;
        let origin = origin.clone()?;
        self.frames.iter_mut().for_each(|outer| outer.excused += took);
        Some((origin, took))
    }
}

#[cfg(feature = "http")]
impl CallStack {
    pub fn innermost(&self, kind: crate::observe::Kind) -> Option<Work> {
        self.frames.iter().map(|frame| frame.work).rfind(|work| work.kind() == kind)
    }

    pub fn frames(&self) -> &[Frame] {
        &self.frames
    }

    pub fn last_ended(&self) -> Option<&Frame> {
        self.last_ended.as_ref()
    }
}
