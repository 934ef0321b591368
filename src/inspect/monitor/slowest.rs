//! The slowest callbacks of the last five minutes.

use crate::inspect::origin::Origin;
use std::cmp::Reverse;
use std::time::Duration;

/// A callback must take longer than this to be listed.
pub(super) const SLOW: Duration = Duration::from_millis(1);

const MAX_ROWS: usize = 10;

/// Older runs are forgotten, so that a slow start does not hide what is slow today.
const KEPT_FOR: Duration = Duration::from_secs(300);

/// A row sums up its runs in periods of this length, and forgets a whole period at a time.
const PERIOD_SECONDS: u64 = 30;

/// One row for each line and label, slowest first.
#[derive(Default)]
pub(super) struct Slowest(Vec<Row>);

struct Row {
    origin: Origin,
    /// Oldest first.
    periods: Vec<Runs>,
}

/// Some slow runs of one line and label.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Runs {
    pub count: u64,
    pub worst: Duration,
    /// When the last of them ended.
    pub latest: Duration,
}

impl Slowest {
    #[cold]
    pub fn add(&mut self, origin: Origin, took: Duration, now: Duration) {
        self.forget_old(now);
        let run = Runs { count: 1, worst: took, latest: now };
        let period = |runs: &Runs| runs.latest.as_secs() / PERIOD_SECONDS;
        match self.0.iter_mut().find(|row| row.origin == origin) {
            Some(row) => match row.periods.last_mut().filter(|last| period(last) == period(&run)) {
                Some(last) => *last = last.and(run),
                None => row.periods.push(run),
            },
            None => self.0.push(Row { origin, periods: vec![run] }),
        }
        self.sort();
        self.0.truncate(MAX_ROWS);
    }

    pub fn rows(&mut self, now: Duration) -> Vec<(Origin, Runs)> {
        self.forget_old(now);
        self.sort();
        self.0.iter().map(|row| (row.origin.clone(), row.total())).collect()
    }

    fn forget_old(&mut self, now: Duration) {
        self.0.retain_mut(|row| {
            row.periods.retain(|runs| now.saturating_sub(runs.latest) < KEPT_FOR);
            !row.periods.is_empty()
        });
    }

    fn sort(&mut self) {
        self.0.sort_by_key(|row| Reverse(row.total().worst));
    }
}

impl Row {
    fn total(&self) -> Runs {
        self.periods.iter().copied().fold(Runs::default(), Runs::and)
    }
}

impl Runs {
    pub fn and(self, other: Runs) -> Runs {
        let (worst, latest) = (self.worst.max(other.worst), self.latest.max(other.latest));
        Runs { count: self.count + other.count, worst, latest }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::inspect::origin::Place;
    use crate::observe::Kind;

    #[test]
    fn a_row_has_its_latest_time_and_worst_duration_until_each_is_five_minutes_old() {
        let (mut slowest, s) = (Slowest::default(), Duration::from_secs);
        let origin =
            Origin { kind: Kind::Timer, name: "report", place: Place::Unknown, label: None };
        slowest.add(origin.clone(), s(5), s(10));
        slowest.add(origin.clone(), s(4), s(280));
        slowest.add(origin.clone(), s(1), s(285));
        let mut at = |now| Vec::from_iter(slowest.rows(s(now)).into_iter().map(|row| row.1));
        assert_eq!(at(290), [Runs { count: 3, worst: s(5), latest: s(285) }]);
        assert_eq!(at(345), [Runs { count: 2, worst: s(4), latest: s(285) }]);
        assert_eq!(at(585), []);
    }
}
