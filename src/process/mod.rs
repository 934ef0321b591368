//! Child processes, from a [`Command`].
//!
//! ```
//! use std::process::Command;
//!
//! phaseloop::run(|| {
//!     phaseloop::process::output(Command::new("echo").arg("hello"))
//!         .on_done(|output| assert_eq!(output.unwrap().stdout, b"hello\n"));
//! })?;
//! # Ok::<(), phaseloop::Error>(())
//! ```
//!
//! Waiting for a child takes no pool thread, and `SIGCHLD` is left alone. Every child is reaped, even
//! if its handle or its runtime is dropped first.

mod child;
mod exit;
mod stdin;

pub use child::{Child, spawn};
pub use stdin::ChildStdin;

use crate::error::Context;
use crate::request::Request;
use crate::signal::Signal;
use crate::sys;
use std::io;
use std::process::{Command, Output, Stdio};

/// Runs `command` with its output and error piped, and collects them as [`Child::output`] does.
/// If it cannot be run, the request fails.
///
/// # Panics
/// If no loop is running on this thread.
#[track_caller]
pub fn output(command: &mut Command) -> Request<Output> {
    match spawn(command.stdout(Stdio::piped()).stderr(Stdio::piped())) {
        Ok(child) => child.output(),
        Err(error) => {
            let (request, completer) = Request::pending("process::output");
            completer.complete(Err(error));
            request
        }
    }
}

/// Sends a signal to a process. Signal 0 only asks whether it exists. For a child, use
/// [`Child::kill`], which cannot hit a process that has taken over the id.
///
/// # Errors
/// If there is no such process, or we may not signal it.
pub fn kill(id: u32, signal: Signal) -> io::Result<()> {
    let sent = checked_id(id, 1).and_then(|id| sys::signal::send(id, signal.as_raw()));
    sent.or_cannot(format_args!("send {signal} to process {id}"))
}

/// Like [`kill`], for every member of a process group. A child that was started with
/// [`process_group(0)`](std::os::unix::process::CommandExt::process_group) leads one with its own id.
///
/// # Errors
/// If the group has no member that we may signal.
pub fn kill_group(id: u32, signal: Signal) -> io::Result<()> {
    let sent = checked_id(id, 2).and_then(|id| sys::signal::send(-id, signal.as_raw()));
    sent.or_cannot(format_args!("send {signal} to process group {id}"))
}

/// To the system, 0 means our own group, and -1 every process.
fn checked_id(id: u32, lowest: libc::pid_t) -> io::Result<libc::pid_t> {
    let id = libc::pid_t::try_from(id).ok().filter(|&id| id >= lowest);
    id.ok_or_else(|| io::Error::new(io::ErrorKind::InvalidInput, "the id is out of range"))
}
