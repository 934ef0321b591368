//! Following the changes to one path: by inotify on Linux, and by the notify crate elsewhere.
//!
//! A `Follower` reads events from its `Source`, which the poll set can watch, and turns them into
//! [`Change`]s.

mod change;
#[cfg(not(target_os = "linux"))]
mod folder_events;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod portable;

pub use change::{Change, ChangeKind, Depth};
#[cfg(target_os = "linux")]
pub(crate) use linux::{Follower, Source};
#[cfg(not(target_os = "linux"))]
pub(crate) use portable::{Follower, Source};
