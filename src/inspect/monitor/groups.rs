//! Folding any amount of work into a short list.
//!
//! Work with the same line and label is one group. A program has few lines, but labels have no
//! limit: a path may hold an id. So each line lists only some of its labels, and folds the others
//! into one more group. Every piece of work is counted in exactly one group.

use crate::inspect::origin::Origin;
use crate::inspect::register::Entry;
use foldhash::HashMap;
use std::cmp::Reverse;
use std::time::Duration;

/// A line lists this many labels for having waited longest, and this many more for being commonest.
const LABELS_PER_RANKING: usize = 10;

pub(super) struct Group {
    pub origin: Origin,
    /// Whether these are pool jobs that no worker has taken up yet.
    pub is_queued: bool,
    /// Whether these are requests whose answers have begun.
    pub is_answered: bool,
    /// How many labels are folded into it. If any are, its own label is `None`.
    pub folded_labels: usize,
    pub count: usize,
    /// When the oldest was made.
    pub born: Duration,
    /// Since when the one that has waited longest has not run.
    pub idle_since: Duration,
}

/// The groups, longest idle first. Those of the crate's own work come after the program's.
pub(super) fn group<'a>(entries: impl Iterator<Item = &'a Entry>) -> Vec<Group> {
    let mut lines = HashMap::<_, HashMap<_, Group>>::default();
    for entry in entries {
        let (Origin { kind, name, place, label }, one) = (&entry.origin, Group::of(entry));
        let line = lines.entry((kind, name, place, one.is_queued, one.is_answered)).or_default();
        line.entry(label).and_modify(|group| group.absorb(&one)).or_insert(one);
    }
    let lines = lines.into_values().map(|line| line.into_values().collect());
    let mut groups = Vec::from_iter(lines.flat_map(fold_labels));
    groups.sort_by_key(|group| (group.origin.is_internal(), group.idle_since, group.born));
    groups
}

fn fold_labels(mut groups: Vec<Group>) -> Vec<Group> {
    if groups.len() > 2 * LABELS_PER_RANKING + 1 {
        groups.select_nth_unstable_by_key(LABELS_PER_RANKING, |group| group.idle_since);
        groups[LABELS_PER_RANKING..].select_nth_unstable_by_key(LABELS_PER_RANKING, |group| {
            (Reverse(group.count), group.idle_since)
        });
        let folded = groups.split_off(2 * LABELS_PER_RANKING + 1);
        if let Some(rest) = groups.last_mut() {
            folded.iter().for_each(|group| rest.absorb(group));
            (rest.origin.label, rest.folded_labels) = (None, folded.len() + 1);
        }
    }
    groups
}

impl Group {
    fn of(entry: &Entry) -> Self {
        Group {
            origin: entry.origin.clone(),
            is_queued: entry.is_queued,
            is_answered: entry.is_answered,
            folded_labels: 0,
            count: 1,
            born: entry.born,
            idle_since: entry.idle_since(),
        }
    }

    fn absorb(&mut self, other: &Group) {
        self.count += other.count;
        self.born = self.born.min(other.born);
        self.idle_since = self.idle_since.min(other.idle_since);
    }
}
