//! Signalling a process by its id.

use crate::error::Context;
use crate::signal::Signal;
use crate::sys;
use std::io;

/// Sends a signal to a process. Signal 0 only asks whether it exists. For a child, use
/// [`Child::kill`](crate::process::Child::kill), which cannot hit a process that has taken over the id.
///
/// On Windows, `KILL` and `TERM` both end the process at once, and other signals are `Unsupported`.
///
/// # Errors
/// If there is no such process, or we may not signal it.
pub fn kill(id: u32, signal: Signal) -> io::Result<()> {
    let sent = sys::signal::send(id, signal.as_raw());
    sent.or_cannot(format_args!("send {signal} to process {id}"))
}

/// Like [`kill`], for every member of a process group. A child that was started with
/// `CommandExt::process_group(0)` leads one with its own id.
///
/// On Windows that is the creation flag `CREATE_NEW_PROCESS_GROUP`, and only `BREAK` can be sent.
///
/// # Errors
/// If the group has no member that we may signal.
pub fn kill_group(id: u32, signal: Signal) -> io::Result<()> {
    let sent = sys::signal::send_to_group(id, signal.as_raw());
    sent.or_cannot(format_args!("send {signal} to process group {id}"))
}
