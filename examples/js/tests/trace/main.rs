//! `--trace`: that what the viewer says of a script is true.

mod data;
mod model;
mod node;
mod stacks;
mod viewer;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Runs a file on the virtual clock, and returns its output and its viewer.
fn trace_file(options: &str, script: &Path) -> (String, String) {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_phaseloop-js"));
    command.args(["--virtual-clock", "--trace=trace.html"]).arg(script).current_dir(&folder);
    let ran = command.args(options.split_whitespace()).output().unwrap();
    let page = fs::read_to_string(folder.path().join("trace.html"));
    (String::from_utf8_lossy(&ran.stdout).into(), page.unwrap_or_else(|_| panic!("{ran:?}")))
}

/// The same for `source`, as `script.js`.
fn trace(options: &str, source: &str) -> (String, String) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("script.js"), source).unwrap();
    trace_file(options, &folder.path().join("script.js"))
}

fn in_package(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The options that a puzzle asks for.
fn options_in(source: &str) -> &str {
    source.lines().find_map(|line| line.strip_prefix("// Run with:")).unwrap_or_default()
}
