//! Scripts with the standard output of Node 24 beside them.

use crate::command::{run, run_file, scripts_in};
use std::fs::read_to_string;

fn check_scripts(options: &str) {
    for script in scripts_in("tests/scripts") {
        let ran = run_file(options, &script);
        assert_eq!(ran.code, Some(0), "{script:?}: {}", ran.errors);
        assert_eq!(ran.out, read_to_string(script.with_extension("out")).unwrap(), "{script:?}");
    }
}

#[test]
fn scripts_print_what_node_does_on_the_real_clock() {
    check_scripts("");
}

#[test]
fn scripts_print_the_same_on_the_virtual_clock_and_with_a_trace() {
    check_scripts("--virtual-clock --trace trace.json");
}

#[test]
fn races_have_exactly_the_orders_seen_in_node() {
    for script in scripts_in("tests/races") {
        let ran = run_file("--explore", &script);
        assert_eq!(ran.out, read_to_string(script.with_extension("orders")).unwrap());
        assert!(ran.errors.contains("the search was complete"), "{ran:?}");
        assert_eq!(ran.code, Some(0));
    }
}

#[test]
fn a_file_may_have_a_byte_order_mark_a_shebang_and_crlf() {
    let ran = run("", "\u{feff}#!/usr/bin/env node\r\nconsole.log(`a\r\nb`);\r\nnull.x;\r\n");
    assert_eq!(ran.out, "a\nb\n");
    assert!(ran.errors.starts_with("[stdin]:4\nnull.x;\n\nTypeError"), "{ran:?}");
}

#[test]
fn errors_and_warnings_go_to_standard_error() {
    let ran = run("", "console.error('e', [1]); console.log('out'); console.warn('%d', 2)");
    assert_eq!((&*ran.out, &*ran.errors), ("out\n", "e [ 1 ]\n2\n"));
}

#[test]
fn the_virtual_clock_moves_every_clock_of_a_script() {
    let source = "const start = Date.now();
        setTimeout(() => console.log(
            Date.now() - start, new Date() - start, performance.now(), process.hrtime(),
        ), 86_400_000);";
    assert_eq!(run("--virtual-clock", source).lines(), ["86400000 86400000 86400000 [ 86400, 0 ]"]);
}

#[test]
fn a_busy_wait_ends_on_the_virtual_clock_when_it_should() {
    for now in ["Date.now()", "new Date()", "performance.now()"] {
        let source =
            format!("const t = {now}; while ({now} - t < 300); console.log({now} - t, {now} - t)");
        assert_eq!(run("--virtual-clock", &source).lines(), ["300 300"]);
    }
}

#[test]
fn a_chain_of_immediates_sees_a_timer_fire_on_the_virtual_clock() {
    let source = "let fired = false;
        setTimeout(() => (fired = true), 10);
        (function spin() { fired ? console.log(performance.now()) : setImmediate(spin); })();";
    assert_eq!(run("--virtual-clock", source).lines(), ["10"]);
}
