//! inotify watches single folders. This keeps a whole tree watched, and turns its events into paths.

use crate::error::Context;
use crate::sys::inotify::{Event, Inotify, WatchId, What};
use std::collections::{HashMap, VecDeque};
use std::io::ErrorKind::{NotADirectory, NotFound, QuotaExceeded};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io, mem};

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

pub(super) struct Tree {
    inotify: Arc<Inotify>,
    /// As the user gave it.
    shown: PathBuf,
    /// The top folder, absolute, so that a change of the working directory does no harm.
    root: PathBuf,
    /// If a file is watched: its name in `root`.
    only: Option<PathBuf>,
    is_recursive: bool,
    /// Paths from `root`, which is itself the empty one.
    folders: HashMap<WatchId, PathBuf>,
    news: VecDeque<io::Result<Change>>,
}

impl Tree {
    pub fn new(path: &Path, depth: Depth) -> io::Result<Self> {
        let mut root = fs::canonicalize(path).doing("watch", path)?;
        let only = root.file_name().filter(|_| !root.is_dir()).map(PathBuf::from);
        if only.is_some() {
            root.pop();
        }
        let mut tree = Tree {
            inotify: Arc::new(Inotify::new().doing("watch", path)?),
            shown: path.to_owned(),
            root,
            is_recursive: depth == Depth::Recursive && only.is_none(),
            only,
            folders: HashMap::new(),
            news: VecDeque::new(),
        };
        tree.add(PathBuf::new(), false)?;
        Ok(tree)
    }

    pub fn inotify(&self) -> &Arc<Inotify> {
        &self.inotify
    }

    pub fn pop(&mut self) -> Option<io::Result<Change>> {
        self.news.pop_front()
    }

    /// Reads events, which may or may not leave something to `pop`.
    pub fn read(&mut self) -> io::Result<()> {
        for event in self.inotify.read()? {
            if let Err(error) = self.follow(event) {
                self.news.push_back(Err(error));
            }
        }
        Ok(())
    }

    fn follow(&mut self, Event { watch, what, name, is_folder }: Event) -> io::Result<()> {
        if what == What::Overflow {
            return self.start_afresh();
        }
        let Some(folder) = self.folders.get(&watch) else { return Ok(()) };
        let is_root = folder.as_os_str().is_empty();
        let path = folder.join(&name);
        match what {
            What::Moved | What::Unwatched if is_root => {
                self.forget(Path::new(""));
                let gone = io::Error::new(NotFound, "the folder has been removed or moved");
                return Err(gone).doing("watch", &self.shown);
            }
            What::Unwatched => drop(self.folders.remove(&watch)),
            // A subfolder's parent tells of this too.
            _ if name.is_empty() && !is_root => {}
            What::Came => {
                self.report(ChangeKind::Created, &path);
                if is_folder && self.is_recursive {
                    self.add(path, true)?;
                }
            }
            What::Changed => self.report(ChangeKind::Modified, &path),
            What::Deleted | What::MovedAway => {
                self.report(ChangeKind::Removed, &path);
                if is_folder && what == What::MovedAway {
                    self.forget(&path);
                }
            }
            What::Moved | What::Overflow => {}
        }
        Ok(())
    }

    /// The lost events may have told of folders that came or went.
    fn start_afresh(&mut self) -> io::Result<()> {
        self.news.push_back(Ok(Change { kind: ChangeKind::Overflow, path: self.shown.clone() }));
        let before = mem::take(&mut self.folders);
        let added = self.add(PathBuf::new(), false);
        let gone = before.into_keys().filter(|watch| !self.folders.contains_key(watch));
        gone.for_each(|watch| self.inotify.remove(watch));
        added
    }

    /// Watches `top`, and what is below it if we are recursive. One subfolder's failure is only news.
    fn add(&mut self, top: PathBuf, is_new: bool) -> io::Result<()> {
        let mut waiting = vec![top];
        while let Some(folder) = waiting.pop() {
            let added = self.add_one(&folder, is_new, &mut waiting);
            match added.doing("watch", &self.show(&folder)) {
                Ok(()) => {}
                Err(error) if folder.as_os_str().is_empty() || error.kind() == QuotaExceeded => {
                    return Err(error);
                }
                // Gone already, and its parent will say so.
                Err(error) if matches!(error.kind(), NotFound | NotADirectory) => {}
                Err(error) => self.news.push_back(Err(error)),
            }
        }
        Ok(())
    }

    /// The watch comes before the listing, so that each entry shows up in one of them at least.
    fn add_one(&mut self, folder: &Path, is_new: bool, below: &mut Vec<PathBuf>) -> io::Result<()> {
        let real = self.root.join(folder);
        self.folders.insert(self.inotify.add(&real)?, folder.to_owned());
        if !self.is_recursive {
            return Ok(());
        }
        for entry in fs::read_dir(real)? {
            let entry = entry?;
            let path = folder.join(entry.file_name());
            if is_new {
                self.report(ChangeKind::Created, &path);
            }
            if entry.file_type().is_ok_and(|it| it.is_dir()) {
                below.push(path);
            }
        }
        Ok(())
    }

    fn forget(&mut self, top: &Path) {
        for (watch, _) in self.folders.extract_if(|_, folder| folder.starts_with(top)) {
            self.inotify.remove(watch);
        }
    }

    fn report(&mut self, kind: ChangeKind, path: &Path) {
        if self.only.as_ref().is_none_or(|only| only == path) {
            self.news.push_back(Ok(Change { kind, path: self.show(path) }));
        }
    }

    fn show(&self, path: &Path) -> PathBuf {
        let is_top = self.only.is_some() || path.as_os_str().is_empty();
        if is_top { self.shown.clone() } else { self.shown.join(path) }
    }
}
