//! What a watch reports, and the queue in which its reports wait.

use crate::error::Context;
use std::collections::VecDeque;
use std::io;
use std::path::{Path, PathBuf};

/// How much of a folder is watched. For a file it makes no difference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Depth {
    /// What it holds directly.
    Shallow,
    /// Its subfolders too, including those that come later.
    Recursive,
}

/// Something that happened to a watched path.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Change {
    /// What happened.
    pub kind: ChangeKind,
    /// To what. It begins with the watched path, as that was given.
    pub path: PathBuf,
}

/// The sorts of [`Change`]. A rename is `Removed` for the old name, and `Created` for the new.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ChangeKind {
    /// It was created or moved here. What a new folder holds is reported too, perhaps twice.
    Created,
    /// Its contents or metadata changed.
    Modified,
    /// It was deleted or moved away.
    Removed,
    /// The kernel's queue was full and changes were lost, so anything may have changed.
    Overflow,
}

/// Changes and errors that the user has not taken yet. Paths go in relative to the watched path,
/// which is itself the empty one.
pub(super) struct Reports {
    /// The watched path, as the user gave it.
    given: PathBuf,
    queue: VecDeque<io::Result<Change>>,
}

impl Reports {
    pub fn new(given: &Path) -> Self {
        Reports { given: given.to_owned(), queue: VecDeque::new() }
    }

    /// A change that equals the one before it merges with that, since the user has seen neither.
    pub fn change(&mut self, kind: ChangeKind, path: &Path) {
        let change = Change { kind, path: self.full(path) };
        if !matches!(self.queue.back(), Some(Ok(last)) if *last == change) {
            self.queue.push_back(Ok(change));
        }
    }

    pub fn error(&mut self, error: io::Error, path: &Path) {
        self.queue.push_back(Err(error).doing("watch", &self.full(path)));
    }

    pub fn pop(&mut self) -> Option<io::Result<Change>> {
        let report = self.queue.pop_front()?;
        if self.queue.is_empty() {
            // A large folder that is moved in reports all that it holds at once.
            self.queue.shrink_to(64);
        }
        Some(report)
    }

    pub fn full(&self, path: &Path) -> PathBuf {
        if path.as_os_str().is_empty() { self.given.clone() } else { self.given.join(path) }
    }
}
