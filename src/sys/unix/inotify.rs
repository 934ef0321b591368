//! Linux's reports of changes to files and folders.

use super::{checked, fd};
use libc::c_int;
use std::ffi::{CString, OsStr, OsString};
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

pub(crate) struct Inotify(OwnedFd);

/// Names a watched file or folder: the inode, whatever its paths are or become.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct WatchId(c_int);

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

const KINDS: [(u32, EventKind); 8] = [
    (libc::IN_CREATE | libc::IN_MOVED_TO, EventKind::Created),
    (libc::IN_MODIFY, EventKind::Written),
    (libc::IN_ATTRIB, EventKind::Metadata),
    (libc::IN_DELETE, EventKind::Deleted),
    (libc::IN_MOVED_FROM, EventKind::MovedAway),
    (libc::IN_MOVE_SELF, EventKind::SelfMoved),
    (libc::IN_IGNORED, EventKind::Unwatched),
    (libc::IN_Q_OVERFLOW, EventKind::Overflow),
];

impl Scope {
    fn mask(self) -> u32 {
        let folder = libc::IN_ONLYDIR | libc::IN_MOVE_SELF;
        let names = folder | libc::IN_CREATE | libc::IN_DELETE | libc::IN_MOVE;
        let changes = libc::IN_MODIFY | libc::IN_ATTRIB;
        match self {
            Scope::Folder => folder,
            Scope::Names => names,
            Scope::Contents => names | changes | libc::IN_EXCL_UNLINK,
            Scope::File => changes,
        }
    }
}

impl Inotify {
    pub fn new() -> io::Result<Self> {
        // SAFETY: the call takes no pointer.
        let fd = checked(unsafe { libc::inotify_init1(libc::IN_NONBLOCK | libc::IN_CLOEXEC) })?;
        // SAFETY: the descriptor is new, so nothing else owns it.
        Ok(Inotify(unsafe { OwnedFd::from_raw_fd(fd) }))
    }

    /// What is watched already keeps its id, and its scope only grows. A link at the end of `path` is
    /// not followed. Running out of watches is `QuotaExceeded`.
    pub fn add(&self, path: &Path, scope: Scope) -> io::Result<WatchId> {
        let path = CString::new(path.as_os_str().as_bytes())?;
        let mask = scope.mask() | libc::IN_DONT_FOLLOW | libc::IN_MASK_ADD;
        // SAFETY: the path is a C string that outlives the call.
        match checked(unsafe { libc::inotify_add_watch(self.0.as_raw_fd(), path.as_ptr(), mask) }) {
            // The system's words for this are "No space left on device".
            Err(error) if error.raw_os_error() == Some(libc::ENOSPC) => Err(io::Error::new(
                io::ErrorKind::QuotaExceeded,
                "too many watched folders: raise the sysctl fs.inotify.max_user_watches",
            )),
            result => result.map(WatchId),
        }
    }

    pub fn remove(&self, watch: WatchId) {
        // SAFETY: the call takes no pointer. It fails only if the watch has gone already.
        unsafe { libc::inotify_rm_watch(self.0.as_raw_fd(), watch.0) };
    }

    /// One read's worth of events, or `WouldBlock`.
    pub fn read(&self) -> io::Result<Vec<Event>> {
        let mut bytes = Vec::with_capacity(16 << 10);
        fd::read_more(self.as_fd(), &mut bytes)?;
        let (mut rest, mut events) = (&bytes[..], Vec::new());
        while let Some((head, tail)) = rest.split_at_checked(size_of::<libc::inotify_event>()) {
            // SAFETY: `head` has the size of the struct, which is all integers.
            let head = unsafe { head.as_ptr().cast::<libc::inotify_event>().read_unaligned() };
            let padded_name;
            (padded_name, rest) = tail.split_at(head.len as usize);
            let name = padded_name.split(|&byte| byte == 0).next().unwrap_or_default();
            let kind = KINDS.iter().find(|(bits, _)| head.mask & bits != 0);
            events.extend(kind.map(|&(_, kind)| Event {
                watch: WatchId(head.wd),
                kind,
                name: OsStr::from_bytes(name).to_owned(),
                is_folder: head.mask & libc::IN_ISDIR != 0,
            }));
        }
        Ok(events)
    }
}

impl AsFd for Inotify {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
