//! Tools that look inside a loop.

mod explore;
mod trace;
mod work_map;

pub use explore::{Exploration, Explorer, Gap, ParseScheduleError, Schedule};
pub use trace::{Callback, Label, Recorder, Trace};
