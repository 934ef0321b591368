//! Following a path with inotify.

mod follower;
mod route;
mod tree;
mod watches;

pub(super) use crate::sys::inotify::Inotify as Source;
pub(super) use follower::Follower;
