//! A loop's recent past, for the page's charts. It is kept here so that a page which has just been
//! opened has it too.

use crate::inspect::snapshot::PHASES;
use std::collections::VecDeque;
use std::time::Duration;

pub(super) const SAMPLE_INTERVAL: Duration = Duration::from_secs(1);
const MAX_SAMPLES: usize = 61;

/// A leak takes longer to show than a stall does, so the numbers of tasks go back ten minutes.
const COUNT_INTERVAL: Duration = Duration::from_secs(5);
const MAX_COUNTS: usize = 120;

/// Both lists have the oldest first.
#[derive(Clone, Default)]
pub(super) struct History {
    pub samples: VecDeque<Sample>,
    pub counts: VecDeque<Count>,
}

/// A loop's running totals at one moment. The page draws the differences between neighbours.
#[derive(Clone, Copy, Default)]
pub(super) struct Sample {
    pub at: Duration,
    pub phase_times: [Duration; PHASES.len()],
    pub turns: u64,
    pub turn_time: Duration,
    /// The longest turn since the previous sample, counting one that is still under way.
    pub longest_turn: Duration,
}

#[derive(Clone, Copy)]
pub(super) struct Count {
    pub at: Duration,
    pub tasks: usize,
    pub tokio_tasks: Option<usize>,
}

impl History {
    pub fn add(&mut self, sample: Sample, count: Count) {
        push(&mut self.samples, sample, MAX_SAMPLES);
        if self.counts.back().is_none_or(|last| count.at >= last.at + COUNT_INTERVAL) {
            push(&mut self.counts, count, MAX_COUNTS);
        }
    }
}

fn push<T>(list: &mut VecDeque<T>, item: T, most: usize) {
    if list.len() == most {
        list.pop_front();
    }
    list.push_back(item);
}
