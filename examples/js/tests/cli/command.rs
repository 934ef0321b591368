//! Running the command, and finding its test files.

use serde_json::Value;
use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub out: String,
    pub errors: String,
}

impl Ran {
    /// The output of a run that must succeed.
    #[track_caller]
    pub fn lines(&self) -> Vec<&str> {
        assert_eq!(self.code, Some(0), "{self:?}");
        self.out.lines().collect()
    }
}

/// Runs it in an empty folder.
pub fn run_with_input(options: &str, script: impl AsRef<OsStr>, input: &str) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_phaseloop-js"));
    command.args(options.split_whitespace()).arg(script).current_dir(&folder);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    // It reads nothing if it refuses its options.
    let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { code: output.status.code(), out: text(output.stdout), errors: text(output.stderr) }
}

pub fn run_file(options: &str, script: &Path) -> Ran {
    run_with_input(options, script, "")
}

pub fn run(options: &str, source: &str) -> Ran {
    run_with_input(options, "-", source)
}

/// Writes `files` into a new folder, and runs the first of them.
pub fn run_files(options: &str, files: &[(&str, &str)]) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    run_file(options, &folder.path().join(files[0].0))
}

pub fn in_package(path: &str) -> PathBuf {
    // Built on Linux and run under Wine, the path has no drive, and the command runs on another.
    std::path::absolute(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

pub fn scripts_in(folder: &str) -> Vec<PathBuf> {
    let paths = in_package(folder).read_dir().unwrap().map(|entry| entry.unwrap().path());
    let is_script = |path: &PathBuf| {
        ["js", "mjs", "html"].iter().any(|it| path.extension() == Some(it.as_ref()))
    };
    let scripts: Vec<_> = paths.filter(is_script).collect();
    assert!(!scripts.is_empty());
    scripts
}

/// One file of the crate's ordering cases.
pub fn cases(name: &str) -> Vec<Value> {
    let path = in_package(&format!("../../tests/ordering/cases/{name}.jsonl"));
    let text = std::fs::read_to_string(path).unwrap();
    let cases: Vec<_> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(!cases.is_empty());
    cases
}

/// The profile, page and click of a case.
pub fn options_of(case: &Value) -> String {
    let profile = case["profile"].as_str().unwrap().replace('_', "-");
    let click = case["click"].as_str().map(|class| format!("--click .{class}"));
    format!("--profile {profile} --page .outer/.inner {}", click.unwrap_or_default())
}

pub fn expected(case: &Value) -> Vec<&str> {
    case["expect"].as_array().unwrap().iter().map(|line| line.as_str().unwrap()).collect()
}
