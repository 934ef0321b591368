//! Scripts that never end.

use crate::command::run;

const WAITING: &str = "setTimeout(() => {}); setImmediate(() => {}); console.log('start');";

#[test]
fn compare_and_explore_say_what_starved_what() {
    let demos = [
        ("process.nextTick", "chain of process.nextTick callbacks starved 1 timer, 1 immediate"),
        ("queueMicrotask", "chain of microtasks (promise jobs) starved 1 timer, 1 immediate"),
        ("setImmediate", "nothing was starved"),
    ];
    for (call, cause) in demos {
        for mode in ["--compare", "--explore"] {
            let source = format!("{WAITING} (function again() {{ {call}(again); }})();");
            let ran = run(&format!("{mode} --max-callbacks 4000 --timeout 600"), &source);
            assert!(ran.errors.contains("limit of 4000 callbacks (--max-callbacks)"), "{ran:?}");
            assert!(ran.errors.contains(cause), "{ran:?}");
            assert!(format!("{}{}", ran.out, ran.errors).contains("start"), "{ran:?}");
            assert_eq!(ran.code, Some(1));
        }
    }
}

#[test]
fn a_chain_that_a_low_limit_stops_has_still_starved_the_rest() {
    let chains = [
        ("(function again() { process.nextTick(again); })();", "process.nextTick callbacks"),
        ("(async () => { for (;;) await null; })();", "microtasks (promise jobs)"),
    ];
    for (chain, culprit) in chains {
        for options in ["--max-callbacks 5", "--max-callbacks 200 --trace trace.txt"] {
            let ran = run(options, &format!("{WAITING} {chain}"));
            assert!(
                ran.errors.contains(&format!("{culprit} starved 1 timer, 1 immediate")),
                "{ran:?}"
            );
        }
    }
    // Stopped in a drain like all the others, it claims neither.
    let ran =
        run("--virtual-clock --max-callbacks 50", "setInterval(() => process.nextTick(() => {}))");
    assert!(!ran.errors.contains("starved"), "{ran:?}");
}

#[test]
#[ignore = "slow: it waits for the time limit"]
fn the_timeout_ends_a_busy_loop_and_a_sleeping_one() {
    let server = "require('net').createServer().listen(0, '127.0.0.1')";
    let sleeper = "setTimeout(() => {}, 1e9)";
    for (options, source) in [("--explore", "for (;;);"), ("--explore", server), ("", sleeper)] {
        let ran = run(&format!("{options} --timeout 1"), source);
        assert!(ran.errors.contains("limit of 1 s (--timeout)") && ran.code == Some(1), "{ran:?}");
    }
}

#[test]
fn the_heap_has_a_limit_that_a_script_cannot_catch() {
    let hoarders = [
        "const all = []; for (;;) try { all.push({}); } catch {}",
        "(function twice() { process.nextTick(twice); process.nextTick(twice); })()",
        "const all = []; (async () => { for (;;) all.push(new ArrayBuffer(1e6)); })().catch(() => {})",
        "new ArrayBuffer(1e9)",
    ];
    for source in hoarders {
        let ran = run("--max-heap 16", source);
        assert!(ran.errors.contains("16 MiB (--max-heap)") && ran.code == Some(1), "{ran:?}");
    }
}

#[cfg(unix)]
mod interrupt {
    use std::fs;
    use std::io::{BufRead, BufReader};
    use std::process::{Command, Stdio};

    /// Sends SIGINT once the script has printed a line. Gives the exit code and the trace.
    fn interrupted(source: &str) -> (Option<i32>, String) {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("script.js"), source).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_phaseloop-js"));
        command.args(["--trace=trace.txt", "script.js"]).current_dir(&folder);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut output = BufReader::new(child.stdout.take().unwrap());
        output.read_line(&mut String::new()).unwrap();
        let kill = format!("kill -INT {}", child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        (child.wait().unwrap().code(), fs::read_to_string(folder.path().join("trace.txt")).unwrap())
    }

    #[test]
    fn ctrl_c_still_writes_the_trace() {
        for endless in ["for (;;);", "setTimeout(f, 1e9);", "process.nextTick(f);"] {
            let (code, trace) =
                interrupted(&format!("console.log('begun'); (function f() {{ {endless} }})();"));
            assert!(code == Some(130) && trace.contains("begun"), "{endless}: {code:?}");
        }
    }

    #[test]
    fn a_script_that_listens_for_ctrl_c_gets_it() {
        let source = "const timer = setTimeout(() => {}, 1e9);
            process.on('SIGINT', (name) => clearTimeout(timer, console.log('heard', name)));
            console.log('begun');";
        let (code, trace) = interrupted(source);
        assert!(code == Some(0) && trace.contains("heard SIGINT"), "{code:?} {trace}");
    }
}
