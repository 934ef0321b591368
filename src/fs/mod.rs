//! Files, on the thread pool.

use crate::request::Request;
use std::path::Path;

/// Reads a whole file.
///
/// # Panics
/// If no loop is running on this thread.
#[track_caller]
pub fn read(path: impl AsRef<Path>) -> Request<Vec<u8>> {
    let path = path.as_ref().to_owned();
    Request::on_pool("fs::read", None, move || std::fs::read(path))
}

/// What the file system knows of a path, following links.
///
/// # Panics
/// If no loop is running on this thread.
#[track_caller]
pub fn metadata(path: impl AsRef<Path>) -> Request<std::fs::Metadata> {
    let path = path.as_ref().to_owned();
    Request::on_pool("fs::metadata", None, move || std::fs::metadata(path))
}
