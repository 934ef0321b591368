//! The answers that steer one run.

use std::error::Error;
use std::fmt;
use std::str::FromStr;

/// One timing of a program, which [`Explorer::replay`](super::Explorer::replay) repeats.
///
/// It lists the [choices](crate::observe::Choice) whose answer was not 0, by their number in the
/// run. It prints and parses as `0:1,4:2`, or as `default` if there are none. The answer to a
/// `Choice::Millisecond` is how many pass, which is more than 1 for a [stall](super::Explorer::stall).
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Schedule(Vec<(usize, usize)>);

impl Schedule {
    pub(super) fn answer(&self, index: usize) -> usize {
        self.0.binary_search_by_key(&index, |&(at, _)| at).map_or(0, |found| self.0[found].1)
    }

    /// The number of the last choice that it answers.
    pub(super) fn last_index(&self) -> Option<usize> {
        self.0.last().map(|&(index, _)| index)
    }

    pub(super) fn then(&self, index: usize, answer: usize) -> Self {
        Schedule([&self.0[..], &[(index, answer)]].concat())
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let steps: Vec<_> = self.0.iter().map(|(at, answer)| format!("{at}:{answer}")).collect();
        if steps.is_empty() { f.pad("default") } else { f.pad(&steps.join(",")) }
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
        let steps: Option<Vec<(usize, usize)>> = text.split(',').map(step).collect();
        let steps = steps.filter(|steps| steps.is_sorted_by(|a, b| a.0 < b.0));
        steps.map(Schedule).ok_or_else(|| ParseScheduleError(text.to_owned()))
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
