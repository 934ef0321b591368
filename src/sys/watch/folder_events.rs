//! Changes in folders, from the notify crate: FSEvents on macOS, `ReadDirectoryChangesW` on Windows.
//!
//! notify calls back on a thread of its own. Its events wait here in a queue of bounded length, until
//! the loop reads them.

use crate::sys::notice::Notice;
use crate::sys::poll::{AsFd, BorrowedFd};
use notify::event::{ModifyKind, RenameMode};
use notify::{EventKind, RecommendedWatcher, RecursiveMode, Watcher};
use std::collections::VecDeque;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// As many as Linux queues by default.
const MAX_QUEUED: usize = 16_384;

const EVENTS_PER_READ: usize = 256;

pub(crate) enum Event {
    Created(PathBuf),
    Modified(PathBuf),
    Removed(PathBuf),
    /// Events have been lost.
    Overflow,
    Failed(io::Error),
}

/// Turns readable when events have come.
pub(crate) struct EventQueue {
    events: Mutex<VecDeque<Event>>,
    notice: Notice,
}

/// Fills a queue with the changes in one folder, until it is dropped.
pub(crate) struct FolderWatch {
    _watcher: RecommendedWatcher,
}

impl EventQueue {
    pub fn new() -> io::Result<Arc<Self>> {
        Ok(Arc::new(EventQueue { events: Mutex::default(), notice: Notice::new()? }))
    }

    /// `folder` must be free of links, because macOS reports real paths.
    pub fn watch(self: &Arc<Self>, folder: &Path, is_recursive: bool) -> io::Result<FolderWatch> {
        let queue = self.clone();
        let on_event = move |event| queue.extend(translate(event));
        let mut watcher = notify::recommended_watcher(on_event).map_err(into_io)?;
        let mode =
            if is_recursive { RecursiveMode::Recursive } else { RecursiveMode::NonRecursive };
        watcher.watch(folder, mode).map_err(into_io)?;
        Ok(FolderWatch { _watcher: watcher })
    }

    /// Some of the events, or `WouldBlock`.
    pub fn read(&self) -> io::Result<Vec<Event>> {
        self.notice.lower();
        let mut events = self.events();
        if events.is_empty() {
            events.shrink_to(EVENTS_PER_READ);
            return Err(io::ErrorKind::WouldBlock.into());
        }
        let count = events.len().min(EVENTS_PER_READ);
        Ok(events.drain(..count).collect())
    }

    fn extend(&self, new: Vec<Event>) {
        let mut events = self.events();
        if events.len() < MAX_QUEUED {
            events.extend(new);
        } else if !matches!(events.back(), Some(Event::Overflow)) {
            events.push_back(Event::Overflow);
        }
        drop(events);
        self.notice.raise();
    }

    fn events(&self) -> MutexGuard<'_, VecDeque<Event>> {
        self.events.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl AsFd for EventQueue {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.notice.as_fd()
    }
}

fn translate(event: notify::Result<notify::Event>) -> Vec<Event> {
    let event = match event {
        Ok(event) if event.need_rescan() => return vec![Event::Overflow],
        Ok(event) => event,
        Err(error) => return vec![Event::Failed(into_io(error))],
    };
    let make = match event.kind {
        EventKind::Access(_) => return Vec::new(),
        EventKind::Create(_) | EventKind::Modify(ModifyKind::Name(RenameMode::To)) => {
            Event::Created
        }
        EventKind::Remove(_) | EventKind::Modify(ModifyKind::Name(RenameMode::From)) => {
            Event::Removed
        }
        // macOS does not say which name of a rename this is.
        EventKind::Modify(ModifyKind::Name(_)) => |path: PathBuf| match path.symlink_metadata() {
            Ok(_) => Event::Created(path),
            Err(_) => Event::Removed(path),
        },
        EventKind::Modify(_) | EventKind::Any | EventKind::Other => Event::Modified,
    };
    event.paths.into_iter().map(make).collect()
}

fn into_io(error: notify::Error) -> io::Error {
    match error.kind {
        notify::ErrorKind::Io(error) => error,
        notify::ErrorKind::PathNotFound => io::ErrorKind::NotFound.into(),
        _ => io::Error::other(error),
    }
}
