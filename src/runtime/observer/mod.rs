//! How a loop reports what it does. With no observer, each report costs one branch.

mod event;
mod observers;

pub(crate) use event::CallSite;
pub use event::{Event, Kind, Now, Observer, Work};
pub(crate) use observers::Observers;
