//! Children, standard streams and watching, with nothing that only one system has. The other modules
//! on these subjects go deeper, with the help of Linux's `/proc` and Unix's tools.

mod children;
#[cfg(windows)]
mod console;
mod streams;
mod watching;

use std::process::{Command, Stdio};
use support::example;

/// `examples/cat.rs`, with all three streams piped.
fn cat() -> Command {
    let mut command = Command::new(example("cat"));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}
