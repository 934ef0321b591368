//! The command line.

use clap::{Parser, ValueEnum};
use phaseloop::Profile;
use std::path::PathBuf;

/// Runs JavaScript on phaseloop, to show its order, its trace and its races.
///
/// This is a teaching host: it is not a Node replacement, and not a sandbox.
#[derive(Parser)]
#[command(version)]
pub struct Options {
    /// The file to run, or - for standard input
    pub script: PathBuf,

    /// Whose ordering rules to follow
    #[arg(long, value_enum, default_value = "node")]
    pub profile: Rules,

    /// Show the output of all three profiles side by side, on the virtual clock
    #[arg(long, conflicts_with_all = ["profile", "explore", "trace"])]
    pub compare: bool,

    /// Let timers take no real time
    #[arg(long)]
    pub virtual_clock: bool,

    /// Write a trace: a viewer (.html), Chrome trace JSON (.json) or a timeline (.txt)
    #[arg(long, value_name = "FILE", value_parser = trace_file, conflicts_with = "explore")]
    pub trace: Option<PathBuf>,

    /// Try every timing, and print each distinct output on one line
    #[arg(long)]
    pub explore: bool,

    /// The most runs that --explore may make
    #[arg(long, value_name = "RUNS", default_value = "5000", requires = "explore")]
    pub budget: std::num::NonZeroUsize,

    /// Build nested elements with these classes, such as .outer/.inner
    #[arg(long, value_name = "CLASSES", value_delimiter = '/', value_parser = class_selector)]
    pub page: Vec<String>,

    /// Click this element as a user, once the loop is idle. Repeat it for more clicks
    #[arg(long, value_name = "CLASS", value_parser = class_selector, requires = "page")]
    pub click: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Rules {
    /// Node 11 and later: a drain after every callback
    Node,
    /// Node up to 10: a drain after every phase
    PhaseBoundary,
    /// HTML's tasks and timers
    Browser,
}

impl From<Rules> for Profile {
    fn from(rules: Rules) -> Self {
        match rules {
            Rules::Node => Profile::Node,
            Rules::PhaseBoundary => Profile::PhaseBoundary,
            Rules::Browser => Profile::Browser,
        }
    }
}

/// Refuses a name before the script runs, not after.
fn trace_file(name: &str) -> Result<PathBuf, &'static str> {
    let is_known = [".html", ".json", ".txt"].iter().any(|end| name.to_lowercase().ends_with(end));
    if is_known { Ok(name.into()) } else { Err("the name must end in .html, .json or .txt") }
}

fn class_selector(selector: &str) -> Result<String, &'static str> {
    let is_name = |name: &str| name.chars().all(|it| it.is_alphanumeric() || "-_".contains(it));
    match selector.strip_prefix('.') {
        Some(name) if !name.is_empty() && is_name(name) => Ok(selector.into()),
        _ => Err("write a dot and a class name, such as .inner"),
    }
}
