//! An event that one thread raises and a poll set reports: a pipe with a byte in it.

use super::fd;
use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::{AsFd, BorrowedFd};

pub(in crate::sys) struct Notice(PipeReader, PipeWriter);

impl Notice {
    pub fn new() -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        fd::set_nonblocking(&reader)?;
        fd::set_nonblocking(&writer)?;
        Ok(Notice(reader, writer))
    }

    /// Call this after the change that it tells of.
    pub fn raise(&self) {
        // If the pipe is full, it is raised already.
        let _ = fd::write(self.1.as_fd(), &[0]);
    }

    /// Call this before looking for the change.
    pub fn lower(&self) {
        // This always ends in `WouldBlock`.
        let _ = io::copy(&mut &self.0, &mut io::sink());
    }
}

impl AsFd for Notice {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
