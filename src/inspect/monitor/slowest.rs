//! The slowest callbacks of the last few minutes.

use crate::inspect::origin::Origin;
use std::cmp::Reverse;
use std::time::Duration;

/// A callback must take longer than this to be listed.
pub(super) const SLOW: Duration = Duration::from_millis(1);

const MAX_ROWS: usize = 10;

/// After this a row makes way, so that a slow start does not hide what is slow today.
const KEPT_FOR: Duration = Duration::from_secs(300);

/// One row for each line and label, slowest first.
#[derive(Default)]
pub(super) struct Slowest(Vec<SlowRun>);

#[derive(Clone)]
pub(super) struct SlowRun {
    pub origin: Origin,
    pub took: Duration,
    pub ended: Duration,
}

impl Slowest {
    #[cold]
    pub fn add(&mut self, run: SlowRun) {
        self.0.retain(|row| row.is_recent(run.ended));
        match self.0.iter_mut().find(|row| row.origin == run.origin) {
            Some(row) if row.took > run.took => {}
            Some(row) => *row = run,
            None => self.0.push(run),
        }
        self.0.sort_by_key(|row| Reverse(row.took));
        self.0.truncate(MAX_ROWS);
    }

    pub fn recent(&self, now: Duration) -> Vec<SlowRun> {
        self.0.iter().filter(|row| row.is_recent(now)).cloned().collect()
    }
}

impl SlowRun {
    fn is_recent(&self, now: Duration) -> bool {
        now.saturating_sub(self.ended) < KEPT_FOR
    }
}
