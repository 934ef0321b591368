//! `--compare`: the output of each profile, side by side.

use crate::Failure;
use crate::console::Console;
use crate::host::{self, Pace, Setup};
use crate::options::Rules;
use clap::ValueEnum;
use phaseloop::{Clock, Runtime};
use std::io::{self, Write};

/// Returns the worst exit code. The runs use the virtual clock, so that a difference between them
/// is one of rules and not of luck.
pub fn run(setup: Setup) -> Result<u8, Failure> {
    let (mut columns, mut stops, mut worst) = (Vec::new(), Vec::new(), 0);
    for &rules in Rules::value_variants() {
        let name = rules.to_possible_value().map(|it| it.get_name().to_owned()).unwrap_or_default();
        let setup = Setup { profile: rules.into(), pace: Pace::Virtual, ..setup.clone() };
        let ran = host::run(setup, Runtime::builder().clock(Clock::Virtual), Console::kept())?;
        let mut column = vec![name.clone()];
        if let Some(stop) = &ran.stop {
            column.extend(ran.console.beginning());
            column.push("(stopped)".into());
            stops.push(format!("phaseloop-js: {name}: {stop}"));
        } else {
            column.extend(ran.console.lines().into_iter().map(|line| line.text));
            column.extend((ran.code != 0).then(|| format!("(exit code {})", ran.code)));
        }
        columns.push(column);
        worst = worst.max(ran.code);
    }
    io::stdout().write_all(side_by_side(columns).as_bytes())?;
    stops.iter().for_each(|stop| eprintln!("{stop}"));
    Ok(worst)
}

/// Each column's first line is its heading.
fn side_by_side(columns: Vec<Vec<String>>) -> String {
    // One very long line must not pad every other row to its width.
    const WIDEST: usize = 200;
    let height = columns.iter().map(Vec::len).max().unwrap_or(0);
    let mut rows = vec![String::new(); height + 1];
    for mut column in columns {
        let width = column.iter().map(|line| line.chars().count()).max().unwrap_or(0).min(WIDEST);
        column.insert(1, "-".repeat(width));
        column.resize(rows.len(), String::new());
        for (row, cell) in rows.iter_mut().zip(column) {
            *row += &format!("{cell:width$}   ");
        }
    }
    rows.iter().map(|row| format!("{}\n", row.trim_end())).collect()
}
