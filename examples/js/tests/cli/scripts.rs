//! Scripts with the standard output of Node 24 beside them, and pages with that of Chromium.

use crate::command::{run, run_file, run_with_input, scripts_in};
use std::fs::read_to_string;

/// On the real clock, a loaded machine could give these another order, as it could in Node.
const RACY: [&str; 2] = ["readfile-in-pieces.js", "file-streams.js"];

fn check_scripts(options: &str, skipped: &[&str]) {
    for script in scripts_in("tests/scripts") {
        if skipped.iter().any(|name| script.ends_with(name)) {
            continue;
        }
        let ran = run_file(options, &script);
        assert_eq!(ran.code, Some(0), "{script:?}: {}", ran.errors);
        assert_eq!(ran.out, read_to_string(script.with_extension("out")).unwrap(), "{script:?}");
    }
}

#[test]
fn scripts_print_what_node_does_on_the_real_clock() {
    check_scripts("", &RACY);
}

#[test]
#[ignore = "slow: it starts QuickJS for each case"]
fn scripts_print_the_same_on_the_virtual_clock_and_with_a_trace() {
    check_scripts("--virtual-clock --trace trace.json", &[]);
}

#[test]
fn pages_print_what_chromium_does() {
    for page in scripts_in("tests/pages") {
        let source = read_to_string(&page).unwrap();
        let click = source.split_once("Run with: ").and_then(|(_, rest)| rest.split_once(" -->"));
        let click = click.unwrap_or_default().0;
        let profile =
            if page.extension() == Some("js".as_ref()) { "--profile browser" } else { "" };
        for clock in ["", "--virtual-clock --trace trace.json"] {
            let ran = run_file(&format!("{profile} {click} {clock}"), &page);
            assert_eq!(ran.out, read_to_string(page.with_extension("out")).unwrap(), "{page:?}");
            let has_errors = page.ends_with("survives-errors.js");
            assert_eq!(ran.code, Some(has_errors.into()), "{page:?}: {}", ran.errors);
        }
    }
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

#[test]
fn a_timeout_beats_an_immediate_only_if_the_first_print_follows_it() {
    let race = "setImmediate(() => console.log('check')); setTimeout(() => console.log('timer'));";
    let (before, after) = (format!("console.log(1); {race}"), format!("{race} console.log(1)"));
    for options in ["", "--virtual-clock", "--profile phase-boundary"] {
        assert_eq!(run(options, &after).lines(), ["1", "timer", "check"]);
    }
    // On the real clock, a loaded machine could let the timeout win these, as it could in Node.
    for options in ["--virtual-clock", "--virtual-clock --profile phase-boundary"] {
        assert_eq!(run(options, race).lines(), ["check", "timer"]);
        assert_eq!(run(options, &before).lines(), ["1", "check", "timer"]);
        assert_eq!(run(options, &format!("{before} console.log(2)")).lines()[2], "check");
    }
    assert_eq!(run("--virtual-clock --startup 0", &after).lines(), ["1", "check", "timer"]);
    assert_eq!(run("--compare", &after).lines()[3].matches("timer").count(), 3);
}

#[test]
fn a_script_gets_its_arguments_and_can_read_a_pipe() {
    let folder = tempfile::tempdir().unwrap();
    let script = folder.path().join("cat.js");
    let source = "require('fs').readFile('/dev/stdin', (error, bytes) => {
        console.log(error, bytes.length, process.argv.slice(2).join());
    });";
    std::fs::write(&script, source).unwrap();
    let ran = run_with_input(&format!("{} one --", script.display()), "-two", &"x".repeat(200_000));
    assert_eq!(ran.lines(), ["null 200000 one,-two"]);
}

#[test]
fn a_hash_takes_time_and_a_thread_on_the_virtual_clock() {
    let source =
        "const log = (name) => () => console.log(name, Math.round(performance.now() / 10));
        process.env.UV_THREADPOOL_SIZE = 2;
        for (const name of 'abc') require('crypto').pbkdf2('', '', 40000, 8, 'sha1', log(name));
        setTimeout(log('timer'), 30);";
    assert_eq!(run("--virtual-clock", source).lines(), ["a 2", "b 2", "timer 3", "c 4"]);
}
