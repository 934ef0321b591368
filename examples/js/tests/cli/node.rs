//! `--explore` against the real Node.

use crate::command::{run_file, scripts_in};
use std::collections::BTreeSet;
use std::fs::read_to_string;
use std::path::Path;
use std::process::Command;

/// `RUNS=1000 cargo test ..` makes more of them, and `NODE` names another program than `node`.
const DEFAULT_RUNS: usize = 25;

fn order_in_node(script: &Path) -> String {
    let node = std::env::var_os("NODE").unwrap_or("node".into());
    let ran = Command::new(node).arg(script).output().expect("Node is installed");
    assert!(ran.status.success(), "{script:?}: {ran:?}");
    Vec::from_iter(String::from_utf8_lossy(&ran.stdout).lines()).join(" ")
}

#[test]
#[ignore = "needs Node"]
fn node_prints_no_order_that_explore_does_not_list() {
    let runs = std::env::var("RUNS").map_or(DEFAULT_RUNS, |runs| runs.parse().unwrap());
    let needs_page = |script: &Path| read_to_string(script).unwrap().contains("--page");
    for script in [scripts_in("puzzles"), scripts_in("tests/races")].concat() {
        if needs_page(&script) {
            continue;
        }
        let found = run_file("--explore", &script);
        assert!(found.errors.contains("the search was complete"), "{script:?}: {found:?}");
        // This one waits for two seconds, and has no race to find.
        let runs = if script.ends_with("two-delays.js") { 1 } else { runs };
        for order in BTreeSet::from_iter((0..runs).map(|_| order_in_node(&script))) {
            assert!(
                found.lines().contains(&&*order),
                "{script:?}: Node printed {order}: {found:?}"
            );
        }
    }
}
