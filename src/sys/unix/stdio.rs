//! The standard streams, past `std`'s locks and buffers. Other processes share them, so their flags
//! are never changed, and may be anything.

use super::{fd, fs};
use std::fs::{File, Metadata};
use std::io::{self, IsTerminal, Write};
use std::mem::ManuallyDrop;
use std::os::fd::{AsFd, BorrowedFd, FromRawFd};

/// Standard output or standard error. Writes to it block.
#[derive(Clone, Copy)]
pub(crate) enum OutputStream {
    Stdout,
    Stderr,
}

impl OutputStream {
    pub fn is_regular_file(self) -> bool {
        self.metadata().is_some_and(|it| it.is_file())
    }

    fn metadata(self) -> Option<Metadata> {
        self.file().metadata().ok()
    }

    fn file(self) -> ManuallyDrop<File> {
        standard_file(match self {
            OutputStream::Stdout => libc::STDOUT_FILENO,
            OutputStream::Stderr => libc::STDERR_FILENO,
        })
    }
}

fn standard_file(number: libc::c_int) -> ManuallyDrop<File> {
    // SAFETY: the standard streams are open for as long as the process runs, as `std` assumes too,
    // and this `File` is never dropped.
    ManuallyDrop::new(unsafe { File::from_raw_fd(number) })
}

impl Write for OutputStream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        write_blocking(self.file().as_fd(), bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Another process may have made the descriptor non-blocking.
fn write_blocking(fd: BorrowedFd<'_>, bytes: &[u8]) -> io::Result<usize> {
    loop {
        match fd::write(fd, bytes) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => fd::wait(fd, libc::POLLOUT)?,
            result => return result,
        }
    }
}

/// Whether standard output and standard error lead to the same file, pipe or terminal.
pub(crate) fn outputs_are_joined() -> bool {
    let identity = |stream: OutputStream| stream.metadata().as_ref().map(fs::identity);
    // One terminal can have two names, such as `/dev/tty` and `/dev/pts/0`.
    identity(OutputStream::Stdout) == identity(OutputStream::Stderr)
        || io::stdout().is_terminal() && io::stderr().is_terminal()
}

#[cfg(target_os = "linux")]
pub(crate) use polled_input::*;

/// The poll set watches standard input itself.
#[cfg(target_os = "linux")]
mod polled_input {
    use super::fd;
    use std::io;
    use std::os::fd::AsFd;

    /// A duplicate of standard input, for the poll set.
    pub(crate) type InputHandle = crate::sys::poll::Duplicate;

    pub(crate) fn duplicate_input() -> io::Result<InputHandle> {
        io::stdin().as_fd().try_clone_to_owned()
    }

    /// Succeeds if standard input has bytes or has ended, and is `WouldBlock` if not.
    pub(crate) fn probe_input() -> io::Result<()> {
        fd::probe(io::stdin().as_fd(), libc::POLLIN)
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
    standard_file(libc::STDIN_FILENO).metadata().is_ok_and(|it| it.is_file())
}

#[cfg(not(target_os = "linux"))]
pub(in crate::sys) fn read_input_blocking(buffer: &mut [u8]) -> io::Result<usize> {
    loop {
        match io::Read::read(&mut *standard_file(libc::STDIN_FILENO), buffer) {
            // Another process has made it non-blocking, and `poll` could miss its end.
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                std::thread::sleep(std::time::Duration::from_millis(10))
            }
            result => return result,
        }
    }
}
