//! The crate's ordering cases, played by JavaScript: the bridge must add and move nothing.

use crate::command::{cases, expected, options_of, run};
use serde_json::{Value, json};

fn check(case: &Value, options: &str) {
    let source = format!("const CASE = {case};\n{}", include_str!("corpus.js"));
    let ran = run(&format!("--virtual-clock --startup 0 {} {options}", options_of(case)), &source);
    let parse = |line: &str| serde_json::from_str::<(String, u64)>(line).unwrap();
    let (lines, times): (Vec<_>, Vec<_>) = ran.lines().into_iter().map(parse).unzip();
    assert_eq!(lines, expected(case), "{}", case["name"]);
    if let Some(at) = case.get("at") {
        assert_eq!(&json!(times), at, "{}", case["name"]);
    }
}

/// A trace has jobs take their places by another path, so every other case runs with one.
fn check_every(stride: usize, file: &str) {
    let cases = cases(file);
    let options = ["", "--trace trace.txt"].iter().cycle();
    cases.iter().step_by(stride).zip(options).for_each(|(case, options)| check(case, options));
}

#[test]
fn a_sample() {
    check_every(7, "classic");
    ["node", "phase_boundary", "browser"].iter().for_each(|file| check_every(50, file));
}

#[test]
#[ignore = "slow: it starts QuickJS for each case"]
fn classic() {
    check_every(1, "classic");
}

#[test]
#[ignore = "slow: it starts QuickJS for each case"]
fn node() {
    check_every(1, "node");
}

#[test]
#[ignore = "slow: it starts QuickJS for each case"]
fn phase_boundary() {
    check_every(1, "phase_boundary");
}

#[test]
#[ignore = "slow: it starts QuickJS for each case"]
fn browser() {
    check_every(1, "browser");
}
