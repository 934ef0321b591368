//! A watched folder. inotify watches single folders, so this keeps a watch on each one in the tree,
//! and turns their events into paths.
//!
//! Events are read some time after they happened, while a look at the disk shows the present. So a
//! look may find a folder missing, or find one that we know by another path. Neither does harm: the
//! events that explain it are still to come, and each folder that they bring is listed afresh.

use super::inotify::{Event, EventKind, Scope, WatchId};
use super::route::is_gone;
use super::watches::Watches;
use crate::sys::watch::change::{ChangeKind, Depth, Reports};
use std::collections::BTreeMap;
use std::io::ErrorKind::QuotaExceeded;
use std::ops::Bound::{Included, Unbounded};
use std::path::{Path, PathBuf};
use std::{fs, io};

/// Paths are relative to `root`, which is itself the empty one.
pub(super) struct Tree {
    root: PathBuf,
    depth: Depth,
    /// Paths sort name by name, so a folder and all below it are one range.
    by_path: BTreeMap<PathBuf, WatchId>,
    /// The inverse of `by_path`.
    by_watch: BTreeMap<WatchId, PathBuf>,
    /// The path of the latest event, if that event created it.
    just_created: Option<PathBuf>,
}

/// The first folder that found no watch to be had, and the error that said so.
pub(super) type OverLimit = Option<(PathBuf, io::Error)>;

impl Tree {
    /// A tree that watches nothing until [`move_to`](Tree::move_to).
    pub fn new(depth: Depth) -> Self {
        let (by_path, by_watch) = Default::default();
        Tree { root: PathBuf::new(), depth, by_path, by_watch, just_created: None }
    }

    /// Makes `root` the top folder. Returns whether that is another folder than before, which the
    /// caller must then [`scan`](Tree::scan).
    pub fn move_to(&mut self, root: &Path, watches: &mut Watches) -> io::Result<bool> {
        let watch = watches.acquire(root, Scope::Contents)?;
        let is_new = self.by_path.get(Path::new("")) != Some(&watch);
        if is_new {
            self.forget(Path::new(""), watches);
        }
        self.root = root.to_owned();
        self.insert(Path::new(""), watch, watches);
        Ok(is_new)
    }

    /// The real path of each folder that is watched.
    pub fn folders(&self) -> impl Iterator<Item = PathBuf> {
        self.by_path.keys().map(|path| self.root.join(path))
    }

    pub fn is_root(&self, watch: WatchId) -> bool {
        self.by_path.get(Path::new("")) == Some(&watch)
    }

    pub fn handle(&mut self, event: &Event, watches: &mut Watches, reports: &mut Reports) {
        let Some(folder) = self.by_watch.get(&event.watch) else { return };
        let path = if event.name.is_empty() { folder.clone() } else { folder.join(&event.name) };
        if event.name.is_empty() && !self.is_root(event.watch) {
            // The parent reports all that happens to a subfolder, except an unmount. That uncovers
            // another folder.
            if event.kind == EventKind::Unwatched {
                self.forget(&path, watches);
                self.add(&path, watches, reports);
            }
            return;
        }
        let was_just_created = self.just_created.take().as_ref() == Some(&path);
        match event.kind {
            EventKind::Created => {
                self.created(&path, event.is_folder, watches, reports);
                self.just_created = Some(path);
            }
            EventKind::Written | EventKind::Metadata => {
                reports.change(ChangeKind::Modified, &path);
                // New permissions may let us into a folder that we could not watch.
                if event.is_folder && !self.by_path.contains_key(&path) {
                    self.add(&path, watches, reports);
                }
            }
            EventKind::Deleted | EventKind::MovedAway => {
                reports.change(ChangeKind::Removed, &path);
                self.forget(&path, watches);
                // When two names are exchanged, the kernel reports the arrival at the second before
                // the departure from it.
                if was_just_created
                    && event.kind == EventKind::MovedAway
                    && let Ok(found) = self.root.join(&path).symlink_metadata()
                {
                    self.created(&path, found.is_dir(), watches, reports);
                }
            }
            EventKind::SelfMoved | EventKind::Unwatched | EventKind::Overflow => {}
        }
    }

    fn created(&mut self, path: &Path, is_dir: bool, watches: &mut Watches, reports: &mut Reports) {
        reports.change(ChangeKind::Created, path);
        if is_dir {
            self.forget(path, watches);
            self.add(path, watches, reports);
        }
    }

    /// Watches a folder that has come, and reports what it holds.
    pub fn add(&mut self, top: &Path, watches: &mut Watches, reports: &mut Reports) {
        if let Some((path, error)) = self.scan(top, true, watches, reports) {
            reports.error(error, &path);
        }
    }

    /// After an overflow, whose lost events may have told of folders that came or went.
    pub fn rescan(&mut self, watches: &mut Watches, reports: &mut Reports) {
        // Folders that have a watch, even under an old path, go first to keep it.
        let mut over_limit = self.scan(Path::new(""), false, watches, reports);
        let has_gone = |path: &&PathBuf| match self.root.join(path).symlink_metadata() {
            Ok(found) => !found.is_dir(),
            Err(error) => is_gone(&error),
        };
        let gone = Vec::from_iter(self.by_path.keys().filter(has_gone).cloned());
        gone.iter().for_each(|path| self.forget(path, watches));
        if over_limit.is_some() && !gone.is_empty() {
            over_limit = self.scan(Path::new(""), false, watches, reports);
        }
        if let Some((path, error)) = over_limit {
            reports.error(error, &path);
        }
    }

    /// Watches `top` and all below it, if the tree is recursive. No failure ends the scan, not even
    /// at the limit of watches: the folders that are still ahead may have theirs already.
    pub fn scan(
        &mut self,
        top: &Path,
        is_new: bool,
        watches: &mut Watches,
        reports: &mut Reports,
    ) -> OverLimit {
        let mut ahead = Vec::from_iter((self.depth == Depth::Recursive).then(|| top.to_owned()));
        let mut over_limit = None;
        while let Some(folder) = ahead.pop() {
            // The watch comes before the listing, so that each entry shows up in one of them.
            let real = self.root.join(&folder);
            let watched = match watches.acquire(&real, Scope::Contents) {
                Ok(watch) => {
                    self.insert(&folder, watch, watches);
                    Ok(())
                }
                Err(error) if error.kind() == QuotaExceeded => {
                    over_limit.get_or_insert((folder.clone(), error));
                    Ok(())
                }
                Err(error) => Err(error),
            };
            let listed = watched.and_then(|()| fs::read_dir(real)).and_then(|mut entries| {
                entries.try_for_each(|entry| {
                    let entry = entry?;
                    let path = folder.join(entry.file_name());
                    if is_new {
                        reports.change(ChangeKind::Created, &path);
                    }
                    ahead.extend(entry.file_type().is_ok_and(|it| it.is_dir()).then_some(path));
                    Ok(())
                })
            });
            // If the folder has gone already, its parent will say so.
            if let Some(error) = listed.err().filter(|error| !is_gone(error)) {
                reports.error(error, &folder);
            }
        }
        over_limit
    }

    /// Takes over one use of `watch`. What we knew under that path, or of that folder, is outdated.
    fn insert(&mut self, path: &Path, watch: WatchId, watches: &mut Watches) {
        // The root can be mounted inside itself, and must keep its own path.
        if self.is_root(watch) {
            return watches.release(watch);
        }
        if let Some(old_path) = self.by_watch.insert(watch, path.to_owned()) {
            self.by_path.remove(&old_path);
            watches.release(watch);
        }
        if let Some(old_watch) = self.by_path.insert(path.to_owned(), watch) {
            self.by_watch.remove(&old_watch);
            watches.release(old_watch);
        }
    }

    /// Stops watching `top` and all below it, at a cost that follows their number alone.
    pub fn forget(&mut self, top: &Path, watches: &mut Watches) {
        while let Some((path, &watch)) =
            self.by_path.range::<Path, _>((Included(top), Unbounded)).next()
            && path.starts_with(top)
        {
            let path = self.by_watch.remove(&watch).expect("the two maps are inverses");
            self.by_path.remove(&path);
            watches.release(watch);
        }
    }
}
