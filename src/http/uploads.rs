//! What a connection knows of its requests' bodies. A handler may move a body to any task or thread.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

#[derive(Default)]
pub(super) struct Uploads {
    /// The bodies that have neither been read to their end nor been dropped.
    open: AtomicUsize,
    /// A piece has been read since the last call of `take_progress`.
    progressed: AtomicBool,
    /// The latest request's body was dropped before its end, so the client may still be sending it.
    abandoned: AtomicBool,
}

impl Uploads {
    /// Notes a new request that has a body.
    pub fn open(self: &Arc<Self>) -> OpenUpload {
        self.open.fetch_add(1, Relaxed);
        OpenUpload { uploads: self.clone(), is_whole: false }
    }

    #[inline]
    pub fn note_request(&self) {
        self.abandoned.store(false, Relaxed);
    }

    #[inline]
    pub fn any_open(&self) -> bool {
        self.open.load(Acquire) > 0
    }

    pub fn take_progress(&self) -> bool {
        self.progressed.swap(false, Relaxed)
    }

    pub fn is_abandoned(&self) -> bool {
        self.abandoned.load(Relaxed)
    }
}

/// One body's entry, which counts as open until it is dropped.
pub(super) struct OpenUpload {
    uploads: Arc<Uploads>,
    is_whole: bool,
}

impl OpenUpload {
    pub fn note_progress(&self) {
        self.uploads.progressed.store(true, Relaxed);
    }

    pub fn note_end(&mut self) {
        self.is_whole = true;
    }
}

impl Drop for OpenUpload {
    fn drop(&mut self) {
        if !self.is_whole {
            self.uploads.abandoned.store(true, Relaxed);
        }
        self.uploads.open.fetch_sub(1, Release);
    }
}
