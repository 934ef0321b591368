//! The way from `/` to a watched path.
//!
//! inotify watches inodes, and a user watches a path. The path comes to mean something else when a
//! folder above it is renamed, or a link on the way is swapped. So we resolve the path one name at a
//! time, as the kernel does, and watch each step. An event on any step means: resolve it again.
//!
//! A folder that we only pass through is not empty, so all that can happen to it is a move, which it
//! reports itself. Only a link and the last name need a watch on the names in their folder. That
//! keeps the traffic of busy folders further up out of our queue.

use super::inotify::{Event, EventKind, Scope, WatchId};
use super::watches::Watches;
use std::ffi::{OsStr, OsString};
use std::io::ErrorKind::{NotADirectory, NotFound, PermissionDenied};
use std::path::{Path, PathBuf};
use std::{fs, io};

/// Linux follows this many links in one path.
const MAX_LINKS: usize = 40;

/// A walk starts again if a folder vanishes under it, but not for ever.
const MAX_WALKS: usize = 8;

#[derive(Default)]
pub(super) struct Route {
    /// Each watch, and the name in its folder that matters, if one does.
    steps: Vec<(WatchId, Option<OsString>)>,
    /// The last name and its folder, whether or not anything has that name now. `None` if the walk
    /// did not get so far.
    pub end: Option<(WatchId, OsString)>,
    /// Where the path leads, free of links. `None` if it leads nowhere.
    pub target: Option<PathBuf>,
    /// Why a step has no watch, if one has none.
    pub error: Option<io::Error>,
}

impl Route {
    /// Resolves the absolute `path`.
    pub fn walk(path: &Path, watches: &mut Watches) -> Self {
        let mut route = Route::default();
        for _ in 0..MAX_WALKS {
            route.release(watches);
            route.target = route.resolve(path, watches);
            if !route.error.as_ref().is_some_and(is_gone) {
                return route;
            }
        }
        route.error = Some(io::Error::other("the folders on its way keep changing"));
        route
    }

    /// Has the folder of the target also report the writes to its files.
    pub fn watch_last_folders_contents(&mut self, watches: &mut Watches) {
        if let Some(folder) = self.target.as_deref().and_then(Path::parent).map(Path::to_owned) {
            self.watch(&folder, Scope::Contents, None, watches);
        }
    }

    /// Whether the path may lead somewhere else after `event`.
    pub fn is_changed_by(&self, event: &Event) -> bool {
        let mut names = self.steps.iter().filter(|step| step.0 == event.watch).map(|step| &step.1);
        match event.kind {
            EventKind::SelfMoved | EventKind::Unwatched => names.next().is_some(),
            EventKind::Created | EventKind::Deleted | EventKind::MovedAway => {
                names.any(|name| name.as_ref() == Some(&event.name))
            }
            EventKind::Written | EventKind::Metadata | EventKind::Overflow => false,
        }
    }

    pub fn release(&mut self, watches: &mut Watches) {
        std::mem::take(self).steps.into_iter().for_each(|(watch, _)| watches.release(watch));
    }

    fn resolve(&mut self, path: &Path, watches: &mut Watches) -> Option<PathBuf> {
        let names = |path: &Path| Vec::from_iter(path.iter().rev().map(OsStr::to_owned));
        let is_folder = |path: &Path| path.symlink_metadata().is_ok_and(|it| it.is_dir());
        let (mut here, mut ahead, mut links) = (PathBuf::new(), names(path), 0);
        while let Some(name) = ahead.pop() {
            let next = here.join(&name);
            if name == ".." {
                here.pop();
            } else if name == "/" {
                here = next;
            } else if name == "." {
                // It leads nowhere new.
            } else if !ahead.is_empty() && is_folder(&next) {
                self.watch(&next, Scope::Folder, None, watches);
                here = next;
            } else {
                // The watch comes before the look, so that no change falls between the two.
                let watch = self.watch(&here, Scope::Names, Some(name.clone()), watches);
                self.end = watch.filter(|_| ahead.is_empty()).map(|watch| (watch, name));
                match fs::read_link(&next) {
                    Ok(_) if links == MAX_LINKS => return None,
                    Ok(link) => {
                        links += 1;
                        ahead.extend(names(&link));
                    }
                    Err(_) if is_folder(&next) || ahead.is_empty() && next.exists() => here = next,
                    Err(_) => return None,
                }
            }
        }
        Some(here)
    }

    fn watch(
        &mut self,
        folder: &Path,
        scope: Scope,
        name: Option<OsString>,
        watches: &mut Watches,
    ) -> Option<WatchId> {
        match watches.acquire(folder, scope) {
            Ok(watch) => {
                self.steps.push((watch, name));
                return Some(watch);
            }
            // We may pass through a folder that we may not read, as `/home` often is.
            Err(error) if error.kind() == PermissionDenied => {}
            Err(error) => self.error = Some(error),
        }
        None
    }
}

/// Whether a path has stopped leading to a folder.
pub(super) fn is_gone(error: &io::Error) -> bool {
    matches!(error.kind(), NotFound | NotADirectory)
}
