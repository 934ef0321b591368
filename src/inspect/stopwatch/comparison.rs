//! Which figures differ between two measurements by more than chance would have it.

use super::lap::{Figure, Total};
use super::timings::Timings;
use crate::Clock;
use std::fmt;

/// With fewer laps on the real clock, their spread says too little about the noise.
const LAPS_TO_DECIDE: usize = 5;

/// Two processes differ by more than the laps of one do, as by where their memory lies.
const SHARE_OF_FIGURE: f64 = 0.1;

/// A time that is this small a part of the lap is mostly cache misses, which come and go.
const SHARE_OF_LAP: f64 = 0.01;

/// Two [`Timings`] side by side. It prints as a table, in which only the changes are marked.
///
/// On the real clock, two times differ only if their medians are further apart than all of this together:
///
/// - twice the spread of each side's laps, from the first quartile to the third;
/// - a tenth of the figure, and a hundredth of the time that a lap is awake;
/// - the error in the cost of measuring, and as much as that cost says that the machine's speed moved.
///
/// A count that varies must differ by its ranges and a tenth, and one that never does by anything at
/// all. On the virtual clock, only the spread is noise.
#[derive(Clone, Debug)]
pub struct Comparison {
    before: Timings,
    after: Timings,
}

/// A figure that has changed by more than the noise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Change {
    /// Which one.
    pub figure: Figure,
    /// Its earlier median: a count, or nanoseconds.
    pub before: u64,
    /// Its later median.
    pub after: u64,
}

impl Timings {
    /// Sets these timings beside earlier ones, which should be from the same machine, under a
    /// similar load.
    pub fn compare_with(&self, before: &Timings) -> Comparison {
        Comparison { before: before.clone(), after: self.clone() }
    }
}

impl Comparison {
    /// The changes beyond the noise, or `None` if the noise is unknown: a side has fewer than five
    /// laps on the real clock, or the two have different clocks.
    pub fn changes(&self) -> Option<Vec<Change>> {
        let change = |figure| {
            let [before, after] = self.sides().map(|it| it.median(figure));
            let is_change = before.abs_diff(after) as f64 > self.noise(figure);
            is_change.then_some(Change { figure, before, after })
        };
        self.obstacle().is_none().then(|| Figure::all().filter_map(change).collect())
    }

    fn sides(&self) -> [&Timings; 2] {
        [&self.before, &self.after]
    }

    fn obstacle(&self) -> Option<String> {
        let laps = self.before.laps().min(self.after.laps());
        if self.before.clock != self.after.clock {
            Some("one side ran on the virtual clock, and the other on the real one".into())
        } else if self.after.clock == Clock::Real && laps < LAPS_TO_DECIDE {
            Some(format!(
                "each side needs {LAPS_TO_DECIDE} calls of `Stopwatch::lap`, and one has {laps}"
            ))
        } else {
            None
        }
    }

    fn noise(&self, figure: Figure) -> f64 {
        let quartiles = self.sides().map(|it| it.quartiles(figure, Total::net));
        let spread: f64 = quartiles.iter().map(|[low, _, high]| 2.0 * (high - low) as f64).sum();
        let larger = quartiles[0][1].max(quartiles[1][1]) as f64;
        if self.after.clock == Clock::Virtual {
            return spread;
        }
        if figure.is_count() {
            let range = |it: &Timings| {
                let counts = it.laps.iter().map(|lap| lap[figure].gross);
                (counts.clone().max().unwrap_or(0) - counts.min().unwrap_or(0)) as f64
            };
            let ranges = range(&self.before) + range(&self.after);
            return if ranges == 0.0 { 0.0 } else { ranges + SHARE_OF_FIGURE * larger };
        }
        let awake = Figure::all().filter(|&it| !it.is_count() && it != Figure::Asleep);
        let awake: f64 = awake.map(|it| self.after.median(it) as f64).sum();
        let error = self.before.error(figure) + self.after.error(figure);
        spread + (SHARE_OF_FIGURE + self.drift()) * larger + SHARE_OF_LAP * awake + error
    }

    /// Measuring is the same work on both sides, so its cost shows how the machine's speed has moved.
    fn drift(&self) -> f64 {
        let [before, after] =
            self.sides().map(|it| it.cost_per_callback().as_nanos().max(1) as f64);
        1.0 - before.min(after) / before.max(after)
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let changes = self.changes().unwrap_or_default();
        writeln!(f, "{:22} {:>12} {:>12}  change", "for one lap", "before", "after")?;
        for figure in Figure::all() {
            let [before, after] = self.sides().map(|it| match figure.is_count() {
                true => it.median(figure).to_string(),
                false => it.cell(&[figure]),
            });
            let mark = match changes.iter().find(|it| it.figure == figure) {
                Some(Change { before: 0, .. }) => "  new".into(),
                Some(it) => {
                    format!("  {:+.1}%", 100.0 * (it.after as f64 / it.before as f64 - 1.0))
                }
                // A phase that does nothing on either side would only fill the table.
                None if self.sides().iter().all(|it| it.median(figure) == 0) => continue,
                None => String::new(),
            };
            let name = format!("{figure}{}", if figure.is_count() { "" } else { " ms" });
            writeln!(f, "{name:22} {before:>12} {after:>12}{mark}")?;
        }
        if let Some(obstacle) = self.obstacle() {
            return write!(f, "\nThe noise is unknown, so nothing is marked: {obstacle}.");
        }
        write!(f, "\nChanges beyond the noise: {}.", changes.len())?;
        if self.drift() > SHARE_OF_FIGURE {
            let percent = 100.0 * self.drift();
            write!(f, " The machine's speed differed by {percent:.0}%, which counts as noise.")?;
        }
        Ok(())
    }
}
