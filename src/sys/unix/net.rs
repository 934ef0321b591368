//! What sockets need beyond socket2.

use libc::c_int;
use std::io;
use std::os::unix::ffi::OsStrExt;
pub(crate) use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;

/// A flag for `send`. Without it, writing to a closed socket kills a process that has not ignored
/// `SIGPIPE`.
pub(crate) const NO_SIGPIPE: c_int = libc::MSG_NOSIGNAL;

pub(crate) fn cancelled() -> io::Error {
    io::Error::from_raw_os_error(libc::ECANCELED)
}

pub(crate) fn broken_pipe() -> io::Error {
    io::Error::from_raw_os_error(libc::EPIPE)
}

/// Whether a non-blocking `connect` only means to say that it has begun.
pub(crate) fn is_in_progress(error: &io::Error) -> bool {
    is_one_of(error, &[libc::EINPROGRESS])
}

/// Whether `accept` failed because of one client, so that the next may well succeed.
pub(crate) fn is_the_clients_fault(error: &io::Error) -> bool {
    use libc::{ECONNABORTED, ECONNRESET, EHOSTDOWN, EHOSTUNREACH, ENETUNREACH, EPROTO};
    is_one_of(error, &[ECONNABORTED, ECONNRESET, EHOSTDOWN, EHOSTUNREACH, ENETUNREACH, EPROTO])
}

/// Whether the process or the system is out of descriptors or memory, which passes.
pub(crate) fn is_shortage(error: &io::Error) -> bool {
    is_one_of(error, &[libc::EMFILE, libc::ENFILE, libc::ENOBUFS, libc::ENOMEM, libc::ENOSPC])
}

/// Whether a Unix socket's path is in Linux's abstract namespace, which has no files.
pub(crate) fn is_abstract(path: &Path) -> bool {
    path.as_os_str().as_bytes().starts_with(&[0])
}

fn is_one_of(error: &io::Error, codes: &[c_int]) -> bool {
    error.raw_os_error().is_some_and(|code| codes.contains(&code))
}
