//! `--trace`: that what the viewer says of a script is true.

mod data;
mod model;
mod stacks;
mod viewer;

use std::fs;
use std::process::Command;

/// Runs `source` as `script.js` on the virtual clock, and returns its output and its viewer.
fn trace(options: &str, source: &str) -> (String, String) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("script.js"), source).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_phaseloop-js"));
    command.args(["--virtual-clock", "--trace=trace.html", "script.js"]).current_dir(&folder);
    let ran = command.args(options.split_whitespace()).output().unwrap();
    let page = fs::read_to_string(folder.path().join("trace.html"));
    (String::from_utf8_lossy(&ran.stdout).into(), page.unwrap_or_else(|_| panic!("{ran:?}")))
}
