//! Following one path, and turning the kernel's events into reports.
//!
//! A [`Route`] says when the path may have come to mean something else. We then resolve it again, and
//! compare. A folder's watch moves to the folder that the path leads to now, and ends if there is
//! none. A file's watch waits for the file to come back, and ends only when its folder has gone.

use super::inotify::{Event, EventKind, Inotify, Scope, WatchId};
use super::route::{Route, is_gone};
use super::tree::Tree;
use super::watches::Watches;
use crate::error::Context;
use crate::sys::watch::change::{Change, ChangeKind, Depth, Reports};
use std::os::unix::fs::MetadataExt;
use std::path::{self, Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use std::{fs, io, mem};

pub(crate) struct Follower {
    /// Absolute, so that a change of the working directory does no harm.
    path: PathBuf,
    route: Route,
    subject: Subject,
    watches: Watches,
    reports: Reports,
    /// When the kernel's queue was last seen empty. No event from before that can have been lost.
    drained_at: SystemTime,
}

enum Subject {
    Folder(Tree),
    File(WatchedFile),
    Ended,
}

#[derive(Default)]
struct WatchedFile {
    /// The file's own watch. Its folder hears nothing of a write through a hard link or a mount.
    inode: Option<WatchId>,
    /// Whether the latest report said that the file has gone.
    is_removed: bool,
    /// Whether the latest event at the file's name created it.
    was_just_created: bool,
}

/// The watched path, to [`Reports`] and [`Tree`].
fn top() -> &'static Path {
    Path::new("")
}

impl Follower {
    pub fn new(given: &Path, depth: Depth) -> io::Result<Self> {
        let mut follower = Self::at(given, depth).doing("watch", given)?;
        if let Subject::Folder(tree) = &mut follower.subject
            && let Some((path, error)) =
                tree.scan(top(), false, &mut follower.watches, &mut follower.reports)
        {
            return Err(error).doing("watch", &follower.reports.full(&path));
        }
        Ok(follower)
    }

    fn at(given: &Path, depth: Depth) -> io::Result<Self> {
        let is_folder = fs::metadata(given)?.is_dir();
        let (path, mut watches) = (path::absolute(given)?, Watches::new()?);
        let drained_at = SystemTime::now();
        let mut route = Route::walk(&path, &mut watches);
        route.error.take().map_or(Ok(()), Err)?;
        let target = route.target.as_ref().ok_or(io::ErrorKind::NotFound)?;
        let subject = if is_folder {
            let mut tree = Tree::new(depth);
            tree.move_to(target, &mut watches)?;
            Subject::Folder(tree)
        } else {
            let mut file = WatchedFile::default();
            file.attach(&mut route, &mut watches)?;
            Subject::File(file)
        };
        Ok(Follower { path, route, subject, watches, reports: Reports::new(given), drained_at })
    }

    pub fn source(&self) -> &Arc<Inotify> {
        &self.watches.inotify
    }

    pub fn pop(&mut self) -> Option<io::Result<Change>> {
        self.reports.pop()
    }

    /// Whether nothing will come but what there is to `pop`.
    pub fn has_ended(&self) -> bool {
        matches!(self.subject, Subject::Ended)
    }

    /// Reads events, which may or may not leave something to `pop`.
    pub fn read(&mut self) -> io::Result<()> {
        let now = SystemTime::now();
        let events = self.source().read().inspect_err(|_| self.drained_at = now)?;
        events.iter().for_each(|event| self.handle(event));
        Ok(())
    }

    fn handle(&mut self, event: &Event) {
        let is_overflow = event.kind == EventKind::Overflow;
        let may_have_lost = is_overflow && self.has_changed_since_drained();
        let mut is_unsure = is_overflow || self.route.is_changed_by(event);
        match &mut self.subject {
            Subject::Ended => return,
            _ if may_have_lost => self.reports.change(ChangeKind::Overflow, top()),
            _ if is_overflow => {}
            Subject::Folder(tree) => {
                tree.handle(event, &mut self.watches, &mut self.reports);
                is_unsure |= tree.is_root(event.watch)
                    && matches!(event.kind, EventKind::SelfMoved | EventKind::Unwatched);
            }
            Subject::File(file) if file.inode == Some(event.watch) && event.name.is_empty() => {
                return self.handle_inode(event);
            }
            Subject::File(file) => file.handle_name(event, &self.route, &mut self.reports),
        }
        if is_unsure {
            self.resolve_again();
            self.report_early_writes(event);
        }
        if may_have_lost && let Subject::Folder(tree) = &mut self.subject {
            tree.rescan(&mut self.watches, &mut self.reports);
        }
    }

    /// A new file gets its own watch only now, so nothing has told of the writes to it so far.
    fn report_early_writes(&mut self, event: &Event) {
        let is_our_name = |end: &(WatchId, _)| (end.0, &end.1) == (event.watch, &event.name);
        let has_bytes =
            || self.path.symlink_metadata().is_ok_and(|it| it.is_file() && it.len() > 0);
        if event.is_new && self.route.end.as_ref().is_some_and(is_our_name) && has_bytes() {
            self.reports.change(ChangeKind::Modified, top());
        }
    }

    /// Whether an overflow can have hidden a change. The names that come and go beside the path share
    /// its queue, and may have filled it on their own. Each change sets a file's or its folder's ctime.
    fn has_changed_since_drained(&self) -> bool {
        let has_changed = |path: &Path| has_changed_since(path, self.drained_at);
        let Ok(target) = self.path.canonicalize() else { return true };
        let has_changed_inside = |folder: PathBuf| {
            fs::read_dir(folder).map_or(true, |mut entries| {
                entries.any(|entry| entry.map_or(true, |entry| has_changed(&entry.path())))
            })
        };
        self.route.target.as_ref() != Some(&target)
            || self.drained_at > SystemTime::now()
            || has_changed(&target)
            || matches!(&self.subject, Subject::Folder(tree) if tree.folders().any(has_changed_inside))
    }

    /// Losing its name is a change of metadata to a file. That is no `Modified`, so look first.
    fn handle_inode(&mut self, event: &Event) {
        if event.kind != EventKind::Written {
            self.resolve_again();
        }
        if matches!(&self.subject, Subject::File(file) if file.inode == Some(event.watch)) {
            self.reports.change(ChangeKind::Modified, top());
        }
    }

    fn resolve_again(&mut self) {
        let Follower { path, route, subject, watches, reports, .. } = self;
        // The old route goes last, so that a watch which both share is never interrupted.
        let mut old = mem::replace(route, Route::walk(path, watches));
        let old_end = old.end.take();
        old.release(watches);
        if let Some(error) = route.error.take() {
            reports.error(error, top());
        }
        match (subject, &route.target.clone()) {
            (Subject::Folder(tree), Some(target)) => match tree.move_to(target, watches) {
                Ok(false) => {}
                Ok(true) => {
                    reports.change(ChangeKind::Created, top());
                    tree.add(top(), watches, reports);
                }
                Err(error) => {
                    if !is_gone(&error) {
                        reports.error(error, top());
                    }
                    self.end();
                }
            },
            (Subject::Folder(_), None) => self.end(),
            (Subject::File(file), target) => {
                // What happens at an unchanged last name has events of its own.
                if route.end != old_end || route.end.is_none() {
                    file.report_presence(target.is_some(), reports);
                }
                if let Err(error) = file.attach(route, watches) {
                    reports.error(error, top());
                }
                if !path.parent().is_some_and(Path::is_dir) {
                    file.report_presence(false, reports);
                    self.end();
                }
            }
            (Subject::Ended, _) => {}
        }
    }

    fn end(&mut self) {
        self.route.release(&mut self.watches);
        match mem::replace(&mut self.subject, Subject::Ended) {
            Subject::Folder(mut tree) => tree.forget(top(), &mut self.watches),
            Subject::File(file) => file.inode.into_iter().for_each(|it| self.watches.release(it)),
            Subject::Ended => {}
        }
        let gone = io::Error::new(io::ErrorKind::NotFound, "the folder has been removed or moved");
        self.reports.error(gone, top());
    }
}

fn has_changed_since(path: &Path, time: SystemTime) -> bool {
    let Ok(file) = path.symlink_metadata() else { return true };
    // Some file systems round their times down, by up to two seconds.
    let rounding = if file.ctime_nsec() == 0 { 2 } else { 0 };
    let ctime = Duration::new(file.ctime().max(0) as u64 + rounding, file.ctime_nsec() as u32);
    SystemTime::UNIX_EPOCH + ctime > time
}

impl WatchedFile {
    /// Moves the file's own watch to where `route` leads. A file that we may not read cannot be
    /// watched, so then its folder must report the writes to all its files.
    fn attach(&mut self, route: &mut Route, watches: &mut Watches) -> io::Result<()> {
        let acquired = route.target.as_ref().map(|it| watches.acquire(it, Scope::File)).transpose();
        let inode = acquired.as_ref().ok().copied().flatten();
        mem::replace(&mut self.inode, inode).into_iter().for_each(|old| watches.release(old));
        if acquired.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied) {
            route.watch_last_folders_contents(watches);
        }
        let is_harmless = |error: &io::Error| {
            is_gone(error) || error.kind() == io::ErrorKind::PermissionDenied && route.end.is_some()
        };
        acquired.err().filter(|error| !is_harmless(error)).map_or(Ok(()), Err)
    }

    /// Reports an event of the file's folder, if it is about the file.
    fn handle_name(&mut self, event: &Event, route: &Route, reports: &mut Reports) {
        if route.end.as_ref().is_none_or(|end| (end.0, &end.1) != (event.watch, &event.name)) {
            return;
        }
        let is_created = event.kind == EventKind::Created;
        let was_just_created = mem::replace(&mut self.was_just_created, is_created);
        match event.kind {
            EventKind::Created => self.report_presence(true, reports),
            EventKind::Written | EventKind::Metadata => reports.change(ChangeKind::Modified, top()),
            EventKind::Deleted | EventKind::MovedAway => {
                self.report_presence(false, reports);
                // When two names are exchanged, the kernel reports the arrival at the second before
                // the departure from it.
                let may_be_exchange = was_just_created && event.kind == EventKind::MovedAway;
                if may_be_exchange && route.target.as_ref().is_some_and(|it| it.exists()) {
                    self.report_presence(true, reports);
                }
            }
            EventKind::SelfMoved | EventKind::Unwatched | EventKind::Overflow => {}
        }
    }

    fn report_presence(&mut self, is_present: bool, reports: &mut Reports) {
        if is_present {
            reports.change(ChangeKind::Created, top());
        } else if !self.is_removed {
            reports.change(ChangeKind::Removed, top());
        }
        self.is_removed = !is_present;
    }
}
