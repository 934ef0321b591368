//! The shipped puzzles, against what Node and Chromium print.

use crate::command::{cases, expected, in_package, options_of, run_file, scripts_in};

/// Each puzzle, with its case on the virtual clock, then any that other timings give.
const PUZZLES: [(&str, &str, &[&str]); 18] = [
    ("call-stack", "call_stack", &[]),
    ("click-by-script", "click_by_script", &[]),
    ("click-by-user", "click_by_user", &[]),
    ("crossed", "node_4_fast_start", &["node_4_slow_start"]),
    ("crossed-with-tick", "node_5_fast_start", &["node_5_slow_start"]),
    ("inside-io", "node_6_inside_slow_io", &["node_6_inside_io"]),
    ("late-timer", "late_timer", &[]),
    ("message-channel", "browser_1_message_channel", &[]),
    ("myth-drain-between-phases", "node_2_promise_in_timeout", &[]),
    ("myth-immediates-outrank-timers", "browser_3_immediate_then_timeout", &[]),
    ("myth-one-immediate-per-turn", "myth_one_immediate_per_turn", &[]),
    ("myth-tick-is-next-turn", "node_7_tick_before_promise", &[]),
    ("myth-zero-is-four-ms", "myth_zero_is_four_ms", &[]),
    ("promise-before-timers", "node_3_promise_before_timers", &[]),
    ("script-start", "script_start", &[]),
    ("timeout-or-immediate", "node_1_fast_start", &["node_1_slow_start"]),
    ("timeouts-and-promises", "browser_4_timeouts_and_promises", &[]),
    ("two-delays", "browser_2_two_delays", &[]),
];

#[test]
fn two_immediates_run_in_one_turn_with_no_option() {
    let script = in_package("puzzles/myth-one-immediate-per-turn.js");
    for options in ["", "--virtual-clock", "--trace trace.html"] {
        assert_eq!(run_file(options, &script).lines(), ["first", "tick", "second", "timer"]);
    }
}

#[test]
fn every_classic_case_has_a_puzzle_that_prints_it() {
    assert_eq!(scripts_in("puzzles").len(), PUZZLES.len());
    for case in cases("classic") {
        let (name, _profile) = case["name"].as_str().unwrap().split_once('.').unwrap();
        let found =
            PUZZLES.iter().find(|(_, plain, others)| *plain == name || others.contains(&name));
        let (puzzle, plain, _) = found.unwrap_or_else(|| panic!("no puzzle for {name}"));
        let (script, options) = (in_package(&format!("puzzles/{puzzle}.js")), options_of(&case));
        if *plain == name {
            let ran = run_file(&format!("--virtual-clock --startup 0 {options}"), &script);
            assert_eq!(ran.lines(), expected(&case), "{}", case["name"]);
        } else {
            let ran = run_file(&format!("--explore {options}"), &script);
            assert!(ran.lines().contains(&&*expected(&case).join(" ")), "{name}: {ran:?}");
        }
    }
}
