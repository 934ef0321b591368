//! The command line.

use clap::builder::ArgPredicate;
use clap::{ArgGroup, Parser, ValueEnum};
use phaseloop::Profile;
use phaseloop::inspect::{ParseScheduleError, Schedule};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::net::SocketAddr;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::str::FromStr;

pub const DEFAULT_STARTUP_MS: u16 = 1;
pub const DEFAULT_BUDGET: usize = 5000;
pub const DEFAULT_STALL_MS: u16 = 10;

/// Runs JavaScript on phaseloop, to show its order, its trace and its races.
///
/// This is a teaching host: it is not a Node replacement, and not a sandbox.
#[derive(Parser)]
#[command(version, group = ArgGroup::new("mode").args(["compare", "explore", "replay"]))]
pub struct Options {
    /// The script, module or HTML page to run, or - for standard input
    #[arg(required = false, required_unless_present_any = ["serve", "playground_job"])]
    #[arg(default_value_if("serve", ArgPredicate::IsPresent, "-"))]
    #[arg(default_value_if("playground_job", "true", "-"))]
    pub script: PathBuf,

    /// The script's own arguments. Put -- before any that begin with a dash
    pub arguments: Vec<String>,

    /// Serve the playground on a loopback address, such as 127.0.0.1:8080
    #[arg(long, value_name = "ADDRESS", exclusive = true)]
    pub serve: Option<SocketAddr>,

    /// How the playground starts each of its runs
    #[arg(long, hide = true, exclusive = true)]
    pub playground_job: bool,

    /// Whose ordering rules to follow [default: node, or browser for an HTML page]
    #[arg(long, value_enum)]
    pub profile: Option<Rules>,

    /// Show the output of all three profiles side by side, on the virtual clock
    #[arg(long, conflicts_with_all = ["profile", "trace"])]
    pub compare: bool,

    /// Let timers take no real time
    #[arg(long)]
    pub virtual_clock: bool,

    /// How long the first print holds up the timers that are set, under Node's profiles
    #[arg(long, value_name = "MS", default_value_t = DEFAULT_STARTUP_MS)]
    #[arg(conflicts_with_all = ["explore", "replay"])]
    pub startup: u16,

    /// Write a trace: a viewer (.html), Chrome trace JSON (.json) or a timeline (.txt)
    #[arg(long, value_name = "FILE", value_parser = trace_file, conflicts_with = "explore")]
    pub trace: Option<PathBuf>,

    /// Try every timing, and print each distinct output on one line
    #[arg(long)]
    pub explore: bool,

    /// The most runs that --explore may make
    #[arg(long, value_name = "RUNS", requires = "explore")]
    #[arg(default_value_t = NonZeroUsize::new(DEFAULT_BUDGET).unwrap())]
    pub budget: NonZeroUsize,

    /// The most real time that --explore may take in all
    #[arg(long, value_name = "SECONDS", requires = "explore")]
    pub budget_seconds: Option<u64>,

    /// The longest that --explore lets a callback take
    #[arg(long, value_name = "MS", default_value_t = DEFAULT_STALL_MS, requires = "explore")]
    pub stall: u16,

    /// Begin each line of --explore with its schedule and a tab
    #[arg(long, requires = "explore")]
    pub schedules: bool,

    /// Run under one of the schedules of --explore
    #[arg(long, value_name = "SCHEDULE")]
    pub replay: Option<Timing>,

    /// Build nested elements, such as .outer/.inner or div#menu/button
    #[arg(long, value_name = "ELEMENTS", value_delimiter = '/', value_parser = element)]
    pub page: Vec<String>,

    /// Click this element as a user, once the loop is idle. Repeat it for more clicks
    #[arg(long, value_name = "SELECTOR")]
    pub click: Vec<String>,

    /// Stop a run after this much real time [default: 5 with --compare or --explore]
    #[arg(long, value_name = "SECONDS")]
    pub timeout: Option<NonZeroU64>,

    /// Stop a run after this many callbacks [default: 2000000 with --compare or --explore]
    #[arg(long, value_name = "COUNT")]
    pub max_callbacks: Option<NonZeroU64>,

    /// Stop a run that uses more memory than this
    #[arg(long, value_name = "MIB", default_value = "1024")]
    pub max_heap: NonZeroUsize,
}

#[derive(Clone, Copy, PartialEq, ValueEnum, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Rules {
    /// Node 11 and later: a drain after every callback
    Node,
    /// The classic model: a drain after every phase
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

/// An explorer's schedule, and which trips to the pool it counts as choices (see `pool.rs`).
#[derive(Clone)]
pub struct Timing {
    pub schedule: Schedule,
    pub varies_every_trip: bool,
}

const EVERY_TRIP: &str = "+trips";

impl FromStr for Timing {
    type Err = ParseScheduleError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let bare = text.strip_suffix(EVERY_TRIP);
        Ok(Timing { schedule: bare.unwrap_or(text).parse()?, varies_every_trip: bare.is_some() })
    }
}

impl fmt::Display for Timing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.schedule, if self.varies_every_trip { EVERY_TRIP } else { "" })
    }
}

/// Checks the name now, so that a run is not wasted on a file that cannot be written.
fn trace_file(name: &str) -> Result<PathBuf, &'static str> {
    let is_known = [".html", ".json", ".txt"].iter().any(|end| name.to_lowercase().ends_with(end));
    if is_known { Ok(name.into()) } else { Err("the name must end in .html, .json or .txt") }
}

/// A tag, an id, classes, or any mix of them. A bare word is more often a class that lacks its dot
/// than a tag, so only common tags may stand alone.
pub fn element(selector: &str) -> Result<String, &'static str> {
    const TAGS: [&str; 10] = ["a", "button", "div", "form", "h1", "input", "li", "p", "span", "ul"];
    let is_name = |name: &str| name.chars().all(|it| it.is_alphanumeric() || "-_".contains(it));
    let mut parts = selector.split(['.', '#']);
    let is_valid = parts.next().is_some_and(is_name)
        && parts.all(|name| !name.is_empty() && is_name(name))
        && (selector.contains(['.', '#']) || TAGS.contains(&selector));
    is_valid.then(|| selector.into()).ok_or(
        "write a dot and a class name, such as .inner, or an id or a tag, such as #ok or button#ok",
    )
}
