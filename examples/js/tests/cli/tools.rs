//! `--compare`, `--explore` and `--trace`.

use crate::command::{in_package, run, run_file};
use std::fs::read_to_string;

#[test]
fn compare_puts_the_profiles_side_by_side() {
    let ran = run_file("--compare", &in_package("puzzles/myth-drain-between-phases.js"));
    let table = [
        "node          phase-boundary   browser",
        "-----------   --------------   -----------",
        "1             1                1",
        "setTimeout1   setTimeout1      setTimeout1",
        "Promise1      setTimeout2      Promise1",
        "setTimeout2   Promise1         setTimeout2",
    ];
    assert_eq!(ran.lines(), table);
}

#[test]
fn compare_goes_on_after_a_profile_exits() {
    let ran = run(
        "--compare",
        "if (typeof document === 'undefined') process.exit(3); console.log('page')",
    );
    assert_eq!(ran.out.lines().last(), Some("(exit code 3)   (exit code 3)    page"));
    assert_eq!(ran.code, Some(3));
}

#[test]
fn compare_and_explore_refuse_endless_output() {
    for option in ["--compare", "--explore"] {
        let ran = run(option, "setInterval(() => console.log('x'.repeat(10000)), 1000)");
        assert!(ran.errors.contains("over 4 MiB") && ran.code == Some(1), "{ran:?}");
    }
}

#[test]
fn explore_reports_a_crash_that_only_one_timing_has() {
    let source = "let ready = false;
        setImmediate(() => console.log(ready = 'ready'));
        setTimeout(() => { if (!ready) throw new Error('too soon'); console.log('used'); });
        console.log('start');";
    let ran = run("--explore", source);
    assert_eq!((ran.code, &*ran.out), (Some(1), "start\nstart ready used\n"));
    assert!(ran.errors.contains("Error: too soon"), "{ran:?}");
}

#[test]
fn explore_sees_standard_error_too() {
    let source = "setTimeout(console.error, 0, 'timer'); setImmediate(console.warn, 'check')";
    assert_eq!(run("--explore", source).lines(), ["check timer", "timer check"]);
}

#[test]
fn the_runs_of_a_comparison_or_a_search_get_the_same_random_numbers() {
    let source = "console.log(Math.random(), Math.random(), require('crypto').randomUUID());
        setTimeout(() => {}); setImmediate(() => {});";
    let ran = run("--compare", source);
    let values = Vec::from_iter(ran.lines()[2].split_whitespace());
    assert!(values[0] != values[1] && values == values[..3].repeat(3), "{ran:?}");
    let [first, second] = [(); 2].map(|()| run("--explore", source));
    assert!(first.lines().len() == 1 && first.out != second.out, "{first:?} {second:?}");
}

#[test]
fn explore_says_when_its_budget_ran_out() {
    let ran = run_file("--explore --budget 1", &in_package("puzzles/crossed.js"));
    assert_eq!(ran.lines().len(), 1);
    assert!(ran.errors.contains("incomplete"), "{ran:?}");
}

#[test]
fn a_read_never_finishes_before_an_immediate_though_a_stat_can() {
    // Windows fails to open a folder, and that one step can be as quick as a stat.
    let file = if cfg!(windows) { in_package("Cargo.toml") } else { ".".into() };
    let file = serde_json::json!(file);
    let race = |call| {
        format!(
            "require('fs').{call}({file}, () => console.log('file')); setImmediate(console.log, 'check')"
        )
    };
    assert_eq!(run("--explore", &race("stat")).lines(), ["check file", "file check"]);
    assert_eq!(run("--explore", &race("readFile")).lines(), ["check file"]);
}

fn trace(extension: &str, source: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join(format!("trace.{extension}"));
    run(&format!("--virtual-clock --trace={}", file.display()), source);
    read_to_string(file).unwrap()
}

#[test]
fn a_trace_shows_each_callback_with_its_line_in_the_script() {
    let source = "setTimeout(() => process.exit(console.log('timer')), 5);
        (async () => { await null;
            console.log('resumed'); })();
        Promise.resolve().then(() => console.log('handled'));
        process.nextTick(() => console.log('tick'));
        require('fs').stat('.', () => console.log('file'));";
    let timeline = trace("txt", source);
    let mut rows = timeline.lines();
    let callbacks = [
        ("script", 1, None),
        ("process.nextTick", 5, Some("tick")),
        ("await in (anonymous)", 2, Some("resumed")),
        ("then", 4, Some("handled")),
        ("fs.stat", 6, Some("file")),
        ("setTimeout", 1, Some("timer")),
    ];
    for (name, line, output) in callbacks {
        let place = format!("[stdin]:{line}");
        assert!(rows.any(|row| row.contains(name) && row.contains(&place)), "{name}\n{timeline}");
        assert!(output.is_none_or(|it| rows.next().unwrap().ends_with(it)), "{name}\n{timeline}");
    }
}

#[test]
fn the_viewer_has_the_script_even_of_a_run_that_failed() {
    let page = trace("html", "throw new Error('</script> in a script')");
    assert!(page.contains(r"throw new Error('\u003c/script> in a script')"));
}

#[test]
fn explore_states_its_stall_and_tries_no_longer_one() {
    let source = "setTimeout(console.log, 20, 'timer'); setImmediate(console.log, 'check')";
    for (options, stall, orders) in [("", 10, 1), ("--stall 20", 20, 2)] {
        let ran = run(&format!("--explore {options}"), source);
        assert_eq!(ran.lines().len(), orders);
        assert!(ran.errors.contains(&format!("assuming no stall over {stall} ms")), "{ran:?}");
    }
}

/// Gives each order of a complete search, once its schedule has replayed it with a trace.
fn replayed_orders(source: &str) -> Vec<String> {
    let found = run("--explore --schedules", source);
    assert!(found.errors.contains("the search was complete"), "{found:?}");
    let replay = |line: &str| {
        let (schedule, order) = line.split_once('\t').unwrap();
        let ran = run(&format!("--replay {schedule} --trace trace.html"), source);
        assert_eq!(ran.lines().join(" "), order, "{schedule}");
        order.to_owned()
    };
    found.lines().into_iter().map(replay).collect()
}

#[test]
fn each_order_of_a_read_and_a_timer_can_be_replayed() {
    let source = "const fs = require('fs');
        fs.writeFileSync('file', 'text');
        fs.readFile('file', () => console.log('read'));
        setTimeout(() => console.log('timer'), 3);
        setImmediate(() => console.log('check'));";
    assert_eq!(
        replayed_orders(source),
        ["check read timer", "check timer read", "timer check read"]
    );
}

#[test]
#[ignore = "slow: it makes hundreds of runs"]
fn a_read_that_races_a_write_is_explored_trip_by_trip() {
    let source = "const fs = require('fs');
        fs.writeFileSync('file', 'old');
        fs.readFile('file', 'utf8', (_, text) => console.log(`[${text}]`));
        fs.writeFile('file', 'new', () => {});";
    assert_eq!(replayed_orders(source), ["[]", "[new]", "[old]"]);
}

/// A signal, even one that never aborts, makes every trip of a read a choice.
#[test]
#[ignore = "slow: it makes hundreds of runs"]
fn the_shortcut_through_a_read_loses_no_order() {
    let source = |options: &str| {
        format!(
            "const fs = require('fs');
            fs.writeFileSync('file', 'text');
            fs.readFile('file', {options}, () => console.log('read'));
            fs.stat('file', () => console.log('stat'));
            (function count(n) {{ if (n < 5) setImmediate(() => count(n + 1, console.log(n))); }})(1);"
        )
    };
    let [short, long] = ["{}", "new AbortController()"].map(|it| run("--explore", &source(it)));
    assert_eq!(short.lines(), long.lines());
    assert!(short.lines().len() > 10, "{short:?}");
}

#[test]
fn explore_does_not_call_a_search_with_frames_complete() {
    let ran = run("--explore --profile browser", "requestAnimationFrame(() => {})");
    assert!(ran.errors.contains("incomplete: the timing of animation frames"), "{ran:?}");
}

#[test]
fn explore_prints_what_it_has_when_its_time_is_up() {
    let ran = run_file("--explore --budget-seconds 0", &in_package("puzzles/crossed.js"));
    assert_eq!(ran.lines().len(), 1);
    assert!(ran.errors.contains("incomplete: the time ran out"), "{ran:?}");
}
