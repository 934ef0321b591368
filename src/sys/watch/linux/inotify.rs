//! Linux's reports of changes to files and folders.

use crate::sys::unix::checked;
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use std::ffi::{CString, OsStr, OsString};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

pub(crate) struct Inotify(OwnedFd);

/// Names a watched file or folder: the inode, whatever its paths are or become.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct WatchId(i32);

/// What a watch reports. Each scope of a folder includes those above it.
#[derive(Clone, Copy)]
pub(crate) enum Scope {
    /// That the folder itself moves or goes.
    Folder,
    /// That entries come to the folder or leave it.
    Names,
    /// That the folder's entries change.
    Contents,
    /// That a file changes, by whichever of its names.
    File,
}

pub(crate) struct Event {
    pub watch: WatchId,
    pub kind: EventKind,
    /// Empty if the event is about the watched file or folder itself.
    pub name: OsString,
    pub is_folder: bool,
    /// It has been made here, and not moved here.
    pub is_new: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum EventKind {
    /// Created, or moved here.
    Created,
    Written,
    /// Permissions, owner, times, or the number of links.
    Metadata,
    Deleted,
    MovedAway,
    /// The watched folder itself has been moved.
    SelfMoved,
    /// The watched inode has been freed or unmounted, or its watch removed.
    Unwatched,
    Overflow,
}

const KINDS: [(ReadFlags, EventKind); 8] = [
    (ReadFlags::CREATE.union(ReadFlags::MOVED_TO), EventKind::Created),
    (ReadFlags::MODIFY, EventKind::Written),
    (ReadFlags::ATTRIB, EventKind::Metadata),
    (ReadFlags::DELETE, EventKind::Deleted),
    (ReadFlags::MOVED_FROM, EventKind::MovedAway),
    (ReadFlags::MOVE_SELF, EventKind::SelfMoved),
    (ReadFlags::IGNORED, EventKind::Unwatched),
    (ReadFlags::QUEUE_OVERFLOW, EventKind::Overflow),
];

impl Scope {
    fn mask(self) -> WatchFlags {
        let folder = WatchFlags::ONLYDIR | WatchFlags::MOVE_SELF;
        let names = folder | WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE;
        let changes = WatchFlags::MODIFY | WatchFlags::ATTRIB;
        match self {
            Scope::Folder => folder,
            Scope::Names => names,
            Scope::Contents => names | changes | WatchFlags::EXCL_UNLINK,
            Scope::File => changes,
        }
    }
}

impl Inotify {
    pub fn new() -> io::Result<Self> {
        Ok(Inotify(inotify::init(CreateFlags::NONBLOCK | CreateFlags::CLOEXEC)?))
    }

    /// What is watched already keeps its id, and its scope only grows. A link at the end of `path` is
    /// not followed. Running out of watches is `QuotaExceeded`.
    pub fn add(&self, path: &Path, scope: Scope) -> io::Result<WatchId> {
        let mask = scope.mask() | WatchFlags::DONT_FOLLOW | WatchFlags::MASK_ADD;
        let path = CString::new(path.as_os_str().as_bytes())?;
        // This goes through libc, where a test can stand in for the system's limit on watches.
        // SAFETY: the path is a C string that outlives the call.
        let watch =
            unsafe { libc::inotify_add_watch(self.0.as_raw_fd(), path.as_ptr(), mask.bits()) };
        match checked(watch) {
            // The system's words for this are "No space left on device".
            Err(error) if error.raw_os_error() == Some(libc::ENOSPC) => Err(io::Error::new(
                io::ErrorKind::QuotaExceeded,
                "too many watched folders: raise the sysctl fs.inotify.max_user_watches",
            )),
            result => result.map(WatchId),
        }
    }

    pub fn remove(&self, watch: WatchId) {
        // This fails only if the watch has gone already.
        let _ = inotify::remove_watch(self, watch.0);
    }

    /// One read's worth of events, or `WouldBlock`.
    pub fn read(&self) -> io::Result<Vec<Event>> {
        let mut buffer = [MaybeUninit::uninit(); 16 << 10];
        let (mut reader, mut events) = (inotify::Reader::new(self, &mut buffer), Vec::new());
        loop {
            let event = reader.next()?;
            let name = event.file_name().map_or(&[][..], |name| name.to_bytes());
            let kind = KINDS.iter().find(|(flags, _)| event.events().intersects(*flags));
            events.extend(kind.map(|&(_, kind)| Event {
                watch: WatchId(event.wd()),
                kind,
                name: OsStr::from_bytes(name).to_owned(),
                is_new: event.events().contains(ReadFlags::CREATE),
                is_folder: event.events().contains(ReadFlags::ISDIR),
            }));
            if reader.is_buffer_empty() {
                return Ok(events);
            }
        }
    }
}

impl AsFd for Inotify {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
