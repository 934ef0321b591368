//! The answers that steer one run.

use std::error::Error;
use std::fmt;
use std::str::FromStr;

/// One timing of a program, which [`Explorer::replay`](super::Explorer::replay) repeats.
///
/// It lists the [choices](crate::observe::Choice) whose answer was not 0, by their number in the
/// run. It prints and parses as `0:1,4:2`, or as `default` if there are none. The answer to a
/// `Choice::Millisecond` is how many pass, which is more than 1 for a [stall](super::Explorer::stall).
///
/// Version 1 of this format gives no number to a `Choice::LaterJob` or a `Choice::SlowJobs`, and knows
/// no [link](crate::inspect::Link). Any other schedule is of version 2, and begins with `v2/`. One
/// that varies a link ends in a checksum of the run so far, as in `v2/3:1/9f3a`, by which a replay
/// knows that it no longer fits.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Schedule {
    /// The number of a choice, and its answer.
    steps: Vec<(usize, usize)>,
    pub(super) is_version_2: bool,
    pub(super) checksum: Option<u16>,
}

const VERSION_2: &str = "v2/";

impl Schedule {
    pub(super) fn answer(&self, index: usize) -> usize {
        self.steps
            .binary_search_by_key(&index, |&(at, _)| at)
            .map_or(0, |found| self.steps[found].1)
    }

    /// The number of the last choice that it answers.
    pub(super) fn last_index(&self) -> Option<usize> {
        self.steps.last().map(|&(index, _)| index)
    }

    /// This schedule, with one more answer.
    pub(super) fn then(
        &self,
        step: (usize, usize),
        is_version_2: bool,
        checksum: Option<u16>,
    ) -> Self {
        Schedule { steps: [&self.steps[..], &[step]].concat(), is_version_2, checksum }
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let steps: Vec<_> =
            self.steps.iter().map(|(at, answer)| format!("{at}:{answer}")).collect();
        let version = if self.is_version_2 { VERSION_2 } else { "" };
        let checksum = self.checksum.map(|it| format!("/{it:04x}")).unwrap_or_default();
        if steps.is_empty() {
            f.pad("default")
        } else {
            f.pad(&format!("{version}{}{checksum}", steps.join(",")))
        }
    }
}

impl FromStr for Schedule {
    type Err = ParseScheduleError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.trim() == "default" {
            return Ok(Schedule::default());
        }
        let step = |step: &str| {
            let (index, answer) = step.trim().split_once(':')?;
            Some((index.parse().ok()?, answer.parse().ok()?))
        };
        let parse = || {
            let version_2 = text.trim().strip_prefix(VERSION_2);
            let (steps, checksum) = match version_2.and_then(|rest| rest.split_once('/')) {
                Some((steps, checksum)) => (steps, Some(u16::from_str_radix(checksum, 16).ok()?)),
                None => (version_2.unwrap_or(text), None),
            };
            let steps: Vec<(usize, usize)> = steps.split(',').map(step).collect::<Option<_>>()?;
            let is_rising = steps.is_sorted_by(|a, b| a.0 < b.0);
            is_rising.then_some(Schedule { steps, is_version_2: version_2.is_some(), checksum })
        };
        parse().ok_or_else(|| ParseScheduleError(text.to_owned()))
    }
}

/// The text is not what a [`Schedule`] prints.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseScheduleError(String);

impl fmt::Display for ParseScheduleError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let expected = "`default`, or CHOICE:ANSWER pairs in rising order, such as `0:1,4:2`";
        write!(f, "{:?} is not a schedule: expected {expected}", self.0)
    }
}

impl Error for ParseScheduleError {}
