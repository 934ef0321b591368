//! Following a path with inotify.

mod follower;
mod inotify;
mod route;
mod tree;
mod watches;

pub(crate) use follower::Follower;
pub(crate) use inotify::Inotify as Source;
