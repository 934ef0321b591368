//! The calls of `std::fs` that take a path, each as one pool job.

use super::contents::cannot_stall;
use crate::error::Context;
use crate::pool::{JobQueue, Threads};
use crate::request::Request;
use crate::sys;
use std::ffi::OsStr;
use std::fs::{self, FileType, Metadata, Permissions};
use std::io;
use std::path::{Path, PathBuf};

/// What the file system knows of a path, following links.
#[track_caller]
pub fn metadata(path: impl AsRef<Path>) -> Request<Metadata> {
    on_path("fs::metadata", "stat", path.as_ref(), |path| fs::metadata(path))
}

/// Like [`metadata`], but of a link itself.
#[track_caller]
pub fn symlink_metadata(path: impl AsRef<Path>) -> Request<Metadata> {
    on_path("fs::symlink_metadata", "stat", path.as_ref(), |path| fs::symlink_metadata(path))
}

/// Whether a path leads to anything. If that cannot be found out, the request fails.
#[track_caller]
pub fn exists(path: impl AsRef<Path>) -> Request<bool> {
    on_path("fs::exists", "stat", path.as_ref(), |path| fs::exists(path))
}

/// Sets the permissions of a file or folder, following links.
#[track_caller]
pub fn set_permissions(path: impl AsRef<Path>, permissions: Permissions) -> Request<()> {
    let set = |path: &Path| fs::set_permissions(path, permissions);
    on_path("fs::set_permissions", "set the permissions of", path.as_ref(), set)
}

/// The absolute path, with every link, `.` and `..` resolved.
#[track_caller]
pub fn canonicalize(path: impl AsRef<Path>) -> Request<PathBuf> {
    on_path("fs::canonicalize", "resolve", path.as_ref(), |path| fs::canonicalize(path))
}

/// Where a symbolic link points.
#[track_caller]
pub fn read_link(path: impl AsRef<Path>) -> Request<PathBuf> {
    on_path("fs::read_link", "read the link", path.as_ref(), |path| fs::read_link(path))
}

/// Makes `link` a symbolic link to `original`.
#[track_caller]
pub fn symlink(original: impl AsRef<Path>, link: impl AsRef<Path>) -> Request<()> {
    on_paths("fs::symlink", "link", original.as_ref(), link.as_ref(), sys::fs::symlink)
}

/// Makes `link` a second name of the file `original`.
#[track_caller]
pub fn hard_link(original: impl AsRef<Path>, link: impl AsRef<Path>) -> Request<()> {
    on_paths("fs::hard_link", "link", original.as_ref(), link.as_ref(), |a, b| fs::hard_link(a, b))
}

/// Copies a file's contents and permissions over `to`, and gives the number of bytes.
///
/// Copying a file onto itself, by whatever name, is `InvalidInput` and leaves it whole. If both are
/// regular files, dropping the runtime waits for the copy.
#[track_caller]
pub fn copy(from: impl AsRef<Path>, to: impl AsRef<Path>) -> Request<u64> {
    let (from, to) = (from.as_ref(), to.as_ref());
    let both = [from.to_owned(), to.to_owned()];
    let queue = JobQueue::for_file(Threads::Shared, move || both.iter().all(|it| cannot_stall(it)));
    Request::write_in_queue("fs::copy", &queue, with_paths("copy", from, to, copy_unless_same))
}

/// `std` would empty a file that is copied onto itself.
fn copy_unless_same(from: &Path, to: &Path) -> io::Result<u64> {
    // The comparison opens both, and a FIFO would notice that.
    if from.is_file() && to.is_file() && same_file::is_same_file(from, to).unwrap_or(false) {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "they are the same file"));
    }
    fs::copy(from, to)
}

/// Moves a file or folder within one file system, replacing `to`.
#[track_caller]
pub fn rename(from: impl AsRef<Path>, to: impl AsRef<Path>) -> Request<()> {
    on_paths("fs::rename", "rename", from.as_ref(), to.as_ref(), |a, b| fs::rename(a, b))
}

/// Removes a file or a link.
#[track_caller]
pub fn remove_file(path: impl AsRef<Path>) -> Request<()> {
    on_path("fs::remove_file", "remove", path.as_ref(), |path| fs::remove_file(path))
}

/// Creates a folder, whose parent must exist.
#[track_caller]
pub fn create_dir(path: impl AsRef<Path>) -> Request<()> {
    on_path("fs::create_dir", "create the folder", path.as_ref(), |path| fs::create_dir(path))
}

/// Creates a folder and its missing parents. It is no error if the folder exists.
#[track_caller]
pub fn create_dir_all(path: impl AsRef<Path>) -> Request<()> {
    on_path("fs::create_dir_all", "create the folder", path.as_ref(), |path| {
        fs::create_dir_all(path)
    })
}

/// Removes an empty folder.
#[track_caller]
pub fn remove_dir(path: impl AsRef<Path>) -> Request<()> {
    on_path("fs::remove_dir", "remove the folder", path.as_ref(), |path| fs::remove_dir(path))
}

/// Removes a folder and all that it holds. Links are removed, not followed.
#[track_caller]
pub fn remove_dir_all(path: impl AsRef<Path>) -> Request<()> {
    on_path("fs::remove_dir_all", "remove the folder", path.as_ref(), |path| {
        fs::remove_dir_all(path)
    })
}

/// What a folder holds, sorted by name, without `.` and `..`.
#[track_caller]
pub fn read_dir(path: impl AsRef<Path>) -> Request<Vec<DirEntry>> {
    on_path("fs::read_dir", "list", path.as_ref(), list)
}

fn list(folder: &Path) -> io::Result<Vec<DirEntry>> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        match entry.file_type() {
            Ok(file_type) => entries.push(DirEntry { path: entry.path(), file_type }),
            // Removed since it was listed.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => return Err(error),
        }
    }
    entries.sort_unstable_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));
    Ok(entries)
}

/// One item of [`read_dir`]. Unlike `std`'s, it keeps no folder open, and none of its methods blocks.
#[derive(Clone, Debug)]
pub struct DirEntry {
    path: PathBuf,
    file_type: FileType,
}

impl DirEntry {
    /// The folder's path, joined with the name.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The name alone.
    pub fn file_name(&self) -> &OsStr {
        self.path.file_name().unwrap_or_default()
    }

    /// Its type. A link is not followed.
    pub fn file_type(&self) -> FileType {
        self.file_type
    }
}

#[track_caller]
pub(super) fn on_path<T: Send + 'static>(
    name: &'static str,
    verb: &'static str,
    path: &Path,
    call: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
) -> Request<T> {
    let path = path.to_owned();
    Request::on_pool(name, move || call(&path).doing(verb, &path))
}

#[track_caller]
fn on_paths<T: Send + 'static>(
    name: &'static str,
    verb: &'static str,
    from: &Path,
    to: &Path,
    call: fn(&Path, &Path) -> io::Result<T>,
) -> Request<T> {
    Request::on_pool(name, with_paths(verb, from, to, call))
}

/// The work of a call on two paths, whose error names both.
fn with_paths<T>(
    verb: &'static str,
    from: &Path,
    to: &Path,
    call: fn(&Path, &Path) -> io::Result<T>,
) -> impl FnOnce() -> io::Result<T> + Send + use<T> {
    let (from, to) = (from.to_owned(), to.to_owned());
    move || {
        let (result, from, to) = (call(&from, &to), from.display(), to.display());
        result.or_cannot(format_args!("{verb} '{from}' to '{to}'"))
    }
}
