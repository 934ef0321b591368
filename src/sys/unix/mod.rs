//! Linux and macOS.

pub(crate) mod child;
mod fd;
pub(crate) mod fs;
mod in_flight;
#[cfg(feature = "tokio")]
pub(crate) mod nested;
pub(crate) mod net;
#[cfg(not(target_os = "linux"))]
pub(super) mod notice;
pub(crate) mod poll;
pub(crate) mod signal;
pub(crate) mod stdio;

use super::uninterrupted;
use std::io;

/// Turns a system call's `-1` into the error that it stands for.
pub(super) fn checked(result: libc::c_int) -> io::Result<libc::c_int> {
    if result == -1 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// The error of a request that has been cancelled.
pub(crate) fn cancelled() -> io::Error {
    io::Error::from_raw_os_error(libc::ECANCELED)
}
