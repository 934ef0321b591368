//! The standard streams, past `std`'s locks and buffers. Other processes share them, so their flags
//! are never changed, and may be anything.

use super::fd;
use rustix::event::PollFlags;
use rustix::fs::{FileType, fstat};
use same_file::Handle;
use std::io::{self, IsTerminal, Write};
use std::os::fd::BorrowedFd;

/// Standard output or standard error. Writes to it block.
#[derive(Clone, Copy)]
pub(crate) enum OutputStream {
    Stdout,
    Stderr,
}

impl OutputStream {
    pub fn is_regular_file(self) -> bool {
        is_regular_file(self.fd())
    }

    fn fd(self) -> BorrowedFd<'static> {
        match self {
            OutputStream::Stdout => rustix::stdio::stdout(),
            OutputStream::Stderr => rustix::stdio::stderr(),
        }
    }
}

fn is_regular_file(fd: BorrowedFd<'_>) -> bool {
    fstat(fd).is_ok_and(|it| FileType::from_raw_mode(it.st_mode).is_file())
}

impl Write for OutputStream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        write_blocking(self.fd(), bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Another process may have made the descriptor non-blocking.
fn write_blocking(fd: BorrowedFd<'_>, bytes: &[u8]) -> io::Result<usize> {
    loop {
        match fd::write(fd, bytes) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                fd::wait(fd, PollFlags::OUT)?
            }
            result => return result,
        }
    }
}

/// Whether standard output and standard error lead to the same file, pipe or terminal.
pub(crate) fn outputs_are_joined() -> bool {
    // One terminal can have two names, such as `/dev/tty` and `/dev/pts/0`.
    Handle::stdout().ok() == Handle::stderr().ok()
        || io::stdout().is_terminal() && io::stderr().is_terminal()
}

#[cfg(target_os = "linux")]
pub(crate) use polled_input::*;

/// The poll set watches standard input itself.
#[cfg(target_os = "linux")]
mod polled_input {
    use super::{PollFlags, fd};
    use std::io;
    use std::os::fd::AsFd;

    /// A duplicate of standard input, for the poll set.
    pub(crate) type InputHandle = crate::sys::poll::Duplicate;

    pub(crate) fn duplicate_input() -> io::Result<InputHandle> {
        io::stdin().as_fd().try_clone_to_owned()
    }

    /// Succeeds if standard input has bytes or has ended, and is `WouldBlock` if not.
    pub(crate) fn probe_input() -> io::Result<()> {
        fd::probe(io::stdin().as_fd(), PollFlags::IN)
    }

    /// One read of standard input, into the spare capacity of `bytes`.
    pub(crate) fn read_input(bytes: &mut Vec<u8>) -> io::Result<usize> {
        fd::read_more(io::stdin().as_fd(), bytes)
    }
}

#[cfg(not(target_os = "linux"))]
pub(crate) use crate::sys::thread_stdin::{InputHandle, duplicate_input, probe_input, read_input};

#[cfg(not(target_os = "linux"))]
pub(in crate::sys) fn input_is_regular_file() -> bool {
    is_regular_file(rustix::stdio::stdin())
}

#[cfg(not(target_os = "linux"))]
pub(in crate::sys) fn read_input_blocking(buffer: &mut [u8]) -> io::Result<usize> {
    loop {
        match rustix::io::read(rustix::stdio::stdin(), &mut *buffer).map_err(io::Error::from) {
            // Another process has made it non-blocking, and `poll` could miss its end.
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                std::thread::sleep(std::time::Duration::from_millis(10))
            }
            result => return result,
        }
    }
}
