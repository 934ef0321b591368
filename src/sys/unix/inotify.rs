//! Linux's reports of changes in folders.

use super::{checked, fd};
use libc::c_int;
use std::ffi::{CString, OsStr, OsString};
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

pub(crate) struct Inotify(OwnedFd);

/// Names a watched folder.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct WatchId(c_int);

pub(crate) struct Event {
    pub watch: WatchId,
    pub what: What,
    /// Empty if it is about the watched folder itself.
    pub name: OsString,
    pub is_folder: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum What {
    /// Created, or moved here.
    Came,
    Changed,
    Deleted,
    MovedAway,
    /// The watched folder itself has been moved.
    Moved,
    /// The watched folder has been deleted or unmounted, or its watch removed.
    Unwatched,
    Overflow,
}

const MEANINGS: [(u32, What); 7] = [
    (libc::IN_CREATE | libc::IN_MOVED_TO, What::Came),
    (libc::IN_MODIFY | libc::IN_ATTRIB, What::Changed),
    (libc::IN_DELETE, What::Deleted),
    (libc::IN_MOVED_FROM, What::MovedAway),
    (libc::IN_MOVE_SELF, What::Moved),
    (libc::IN_IGNORED, What::Unwatched),
    (libc::IN_Q_OVERFLOW, What::Overflow),
];

impl Inotify {
    pub fn new() -> io::Result<Self> {
        // SAFETY: the call takes no pointer.
        let fd = checked(unsafe { libc::inotify_init1(libc::IN_NONBLOCK | libc::IN_CLOEXEC) })?;
        // SAFETY: the descriptor is new, so nothing else owns it.
        Ok(Inotify(unsafe { OwnedFd::from_raw_fd(fd) }))
    }

    /// A folder that is watched already keeps its id. Running out of watches is `QuotaExceeded`.
    pub fn add(&self, folder: &Path) -> io::Result<WatchId> {
        let folder = CString::new(folder.as_os_str().as_bytes())?;
        let how = libc::IN_ONLYDIR | libc::IN_DONT_FOLLOW | libc::IN_EXCL_UNLINK;
        let mask = MEANINGS.iter().fold(how, |mask, (bits, _)| mask | bits);
        // SAFETY: the path is a C string that outlives the call.
        match checked(unsafe { libc::inotify_add_watch(self.0.as_raw_fd(), folder.as_ptr(), mask) })
        {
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
            let meaning = MEANINGS.iter().find(|(bits, _)| head.mask & bits != 0);
            events.extend(meaning.map(|&(_, what)| Event {
                watch: WatchId(head.wd),
                what,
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
