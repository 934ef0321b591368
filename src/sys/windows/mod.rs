//! Windows.
//!
//! mio can poll only sockets here. All else that a loop waits for (a pipe, a child, Ctrl-C) is waited
//! for by a thread, which then raises a [`Notice`](notice::Notice) in the poll set.

pub(crate) mod child;
mod descriptor;
pub(crate) mod fs;
mod in_flight;
#[cfg(feature = "tokio")]
pub(crate) mod nested;
pub(crate) mod net;
pub(super) mod notice;
pub(crate) mod poll;
mod process;
mod registry;
pub(crate) mod signal;
pub(crate) mod stdio;
mod thread_writer;

use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};
use windows_sys::Win32::Foundation::ERROR_CANCELLED;

/// Turns a call's `FALSE` into the error that it stands for.
fn checked(result: windows_sys::core::BOOL) -> io::Result<()> {
    if result == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// The error of a request that has been cancelled. `std` would take `ERROR_OPERATION_ABORTED` for a
/// timeout.
pub(crate) fn cancelled() -> io::Error {
    io::Error::from_raw_os_error(ERROR_CANCELLED as i32)
}

/// No user's code runs under these locks, so a poisoned one guards nothing broken.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
