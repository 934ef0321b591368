//! Child processes, from a [`Command`].
//!
//! ```ignore-windows
//! # // On Windows, `echo` is no program.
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
mod collect;
mod exit;
mod kill;
mod stdin;

pub use child::{Child, spawn};
pub use kill::{kill, kill_group};
pub use stdin::ChildStdin;

use crate::request::Request;
use std::process::{Command, Output, Stdio};

/// Runs `command` with its output and error piped, and collects them as [`Child::output`] does.
/// If it cannot be run, the request fails.
///
/// Unlike `std`'s `Command::output`, this lets the child inherit standard input unless `command` says
/// otherwise. Set `stdin(Stdio::null())` for a child that must not read it.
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
