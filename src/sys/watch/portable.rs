//! Following a path on macOS and Windows, which can watch a whole tree by themselves.
//!
//! The folder above the path is watched too. That is how a file is watched at all, and how we learn
//! that a watched folder has gone or been replaced.

use super::change::{Change, ChangeKind, Depth, Reports};
pub(crate) use super::folder_events::EventQueue as Source;
use super::folder_events::{Event, FolderWatch};
use crate::error::Context;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) struct Follower {
    /// Absolute and free of links, as the paths of events are.
    path: PathBuf,
    /// `None` for a file.
    depth: Option<Depth>,
    source: Arc<Source>,
    /// The watch on the folder above. A watched folder can do without, if we may not read that.
    above: Option<FolderWatch>,
    /// The watch on the folder itself.
    inside: Option<FolderWatch>,
    reports: Reports,
}

/// The watched path, to [`Reports`].
fn top() -> &'static Path {
    Path::new("")
}

impl Follower {
    pub fn new(given: &Path, depth: Depth) -> io::Result<Self> {
        Self::at(given, depth).doing("watch", given)
    }

    fn at(given: &Path, depth: Depth) -> io::Result<Self> {
        let (path, source) = (given.canonicalize()?, Source::new()?);
        let depth = path.is_dir().then_some(depth);
        let above = path.parent().map(|folder| source.watch(folder, false)).transpose();
        let above = if depth.is_some() { above.unwrap_or(None) } else { above? };
        let reports = Reports::new(given);
        let mut follower = Follower { path, depth, source, above, inside: None, reports };
        follower.watch_inside()?;
        Ok(follower)
    }

    pub fn source(&self) -> &Arc<Source> {
        &self.source
    }

    pub fn pop(&mut self) -> Option<io::Result<Change>> {
        self.reports.pop()
    }

    /// Whether nothing will come but what there is to `pop`.
    pub fn has_ended(&self) -> bool {
        self.above.is_none() && self.inside.is_none()
    }

    /// Reads events, which may or may not leave something to `pop`.
    pub fn read(&mut self) -> io::Result<()> {
        self.source.read()?.into_iter().for_each(|event| self.handle(event));
        if !self.has_ended() && !self.folder().is_dir() {
            self.end();
        }
        Ok(())
    }

    fn handle(&mut self, event: Event) {
        let (kind, path) = match event {
            _ if self.has_ended() => return,
            Event::Created(path) => (ChangeKind::Created, path),
            Event::Modified(path) => (ChangeKind::Modified, path),
            Event::Removed(path) => (ChangeKind::Removed, path),
            Event::Overflow => return self.reports.change(ChangeKind::Overflow, top()),
            Event::Failed(error) => return self.reports.error(error, top()),
        };
        // The folder above also tells of our neighbours.
        let Ok(path) = path.strip_prefix(&self.path) else { return };
        if self.depth.is_none() || path != top() {
            self.reports.change(kind, path);
        } else if kind == ChangeKind::Created && self.watch_inside().is_ok() {
            // Another folder has taken the place of the watched one.
            self.reports.change(kind, path);
        }
    }

    fn watch_inside(&mut self) -> io::Result<()> {
        if let Some(depth) = self.depth {
            self.inside = Some(self.source.watch(&self.path, depth == Depth::Recursive)?);
        }
        Ok(())
    }

    /// The folder without which the watch is over.
    fn folder(&self) -> &Path {
        self.path.parent().filter(|_| self.depth.is_none()).unwrap_or(&self.path)
    }

    fn end(&mut self) {
        (self.above, self.inside) = (None, None);
        let gone = io::Error::new(io::ErrorKind::NotFound, "the folder has been removed or moved");
        self.reports.error(gone, top());
    }
}
