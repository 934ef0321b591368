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
fn check_all(file: &str) {
    for (case, options) in cases(file).iter().zip(["", "--trace trace.txt"].iter().cycle()) {
        check(case, options);
    }
}

#[test]
fn classic() {
    check_all("classic");
}

#[test]
fn node() {
    check_all("node");
}

#[test]
fn phase_boundary() {
    check_all("phase_boundary");
}

#[test]
fn browser() {
    check_all("browser");
}
