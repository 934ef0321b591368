//! A script's viewer, read in a real browser as a student reads it.

use crate::{in_package, options_in, trace, trace_file};
use serde_json::json;
use std::fs;
use support::wait_until;
use support::webdriver::{Browser, END, HOME};

const CLICK: &str = "--profile browser --page .outer/.inner --click .inner";

fn viewer(options: &str, source: &str) -> Browser {
    Browser::showing(&trace(options, source).1)
}

/// Steps on until the heading is `title`.
#[track_caller]
fn step_to(browser: &Browser, title: &str) {
    loop {
        assert_eq!(browser.texts("#next[aria-disabled=true]").len(), 0, "no step is {title}");
        browser.evaluate("document.getElementById('next').click()");
        if browser.text("#title") == title {
            return;
        }
    }
}

/// The value of `expression` at each step.
pub fn at_each_step(browser: &Browser, expression: &str) -> Vec<serde_json::Value> {
    let script = format!(
        "Array.from({{ length: document.getElementById('scrub').max }}, (_, index) => {{
            document.getElementById(index === 0 ? 'first' : 'next').click();
            return {expression};
        }})"
    );
    serde_json::from_value(browser.evaluate(&script)).unwrap()
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn three_awaits_are_three_microtasks_each_from_its_step() {
    let browser =
        viewer("", "async function f(n) { await null; console.log(n) }\nf(1); f(2); f(3)");
    (0..3).for_each(|_| step_to(&browser, "await"));
    for left in (0..3).rev() {
        assert_eq!(browser.texts("#queue-microtasks .entry").len(), left + 1);
        step_to(&browser, "await in f");
        assert!(browser.text("#position").ends_with(&format!("scheduled in step {}", 4 - left)));
    }

    // A job that is queued between two calls is neither call's doing.
    let source = "let go; new Promise((it) => (go = it)).then(() => {}); console.log(1); go(); console.log(2)";
    browser.show(&trace("", source).1);
    let steps = at_each_step(
        &browser,
        "[document.getElementById('title').textContent, document.querySelectorAll('.entry').length]",
    );
    let expected = json!([
        ["script", 0],
        ["then", 0],
        ["console.log", 0],
        ["1 promise job queued", 1],
        ["console.log", 1],
        ["then", 0],
        ["End of the run", 0]
    ]);
    assert_eq!(json!(steps), expected);
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_page_is_told_in_a_browsers_terms() {
    let browser = viewer(CLICK, include_str!("../../puzzles/click-by-user.js"));
    assert_eq!(browser.texts("#ring .phase"), ["task", "microtasks", "rendering"]);
    step_to(&browser, "user clicks .inner");
    step_to(&browser, "console.log");
    assert_eq!(browser.texts("#stack span"), ["console.log", "react"]);
    browser.click("#skip");
    let why = "The listener has returned and no script is running, so microtasks run before the next listener.";
    assert!(browser.text("#why").starts_with(why), "{}", browser.text("#why"));
    assert_eq!(browser.text("#ring .lit"), "microtasks");

    let shown =
        "document.body.innerText + [...document.querySelectorAll('.entry')].map((it) => it.title)";
    for step in at_each_step(&browser, shown) {
        for stranger in ["beforeExit", ".rs", "earlier promise jobs", "poll", "phase", "libuv"] {
            assert!(!step.to_string().contains(stranger), "{stranger} in {step}");
        }
    }
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_click_and_a_message_are_tasks_and_not_timers() {
    let browser = viewer(CLICK, "postMessage('hello');");
    step_to(&browser, "postMessage");
    assert_eq!(browser.text("#why"), "It queues a task.");
    assert_eq!(browser.texts("#queue-tasks .entry"), ["postMessage:1"]);
    assert_eq!(browser.texts("#queue-timers .entry").len(), 0);
    step_to(&browser, "user clicks .inner");
    assert!(browser.text("#why").ends_with("This one is ready."), "{}", browser.text("#why"));
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn each_profile_has_its_own_reason_for_a_microtask_and_its_own_title() {
    let browser = Browser::start();
    let reasons = [
        ("node", "before the next one, even within the timers phase"),
        ("phase-boundary", "The timers phase has no callback left"),
        ("browser", "before the next task or rendering"),
    ];
    for (profile, reason) in reasons {
        let source = include_str!("../../puzzles/myth-drain-between-phases.js");
        browser.show(&trace(&format!("--profile {profile}"), source).1);
        step_to(&browser, "then");
        step_to(&browser, "then");
        assert!(browser.text("#why").contains(reason), "{}", browser.text("#why"));
        assert_eq!(
            browser.evaluate("document.title"),
            format!("script.js · {profile} profile · phaseloop trace")
        );
    }
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_timer_lights_its_first_line_and_shows_when_it_is_overdue() {
    let browser = viewer("", "const delay = 5;\nsetTimeout(() => {\n  delay;\n}, delay);");
    for _call_then_callback in 0..2 {
        step_to(&browser, "setTimeout");
        assert_eq!(browser.text("#source .lit"), "setTimeout(() => {");
    }

    browser.show(&trace("", include_str!("../../puzzles/late-timer.js")).1);
    step_to(&browser, "console.log");
    assert_eq!(browser.texts(".overdue").len(), 0);
    step_to(&browser, "still running");
    assert!(browser.text("#queue-timers .entry").ends_with("@10 ms overdue"));
    step_to(&browser, "setTimeout");
    assert!(browser.text("#why").contains("4 ms overdue"), "{}", browser.text("#why"));
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn an_error_and_its_line_are_the_end_of_the_run() {
    let browser = Browser::start();
    let failures = [
        (
            "for (let n = 0; n < 40; n++) console.log(n);\nqueueMicrotask(() => {});\nthrow new Error('boom');",
            "Error: boom",
            1,
        ),
        ("console.log(1);\n\nlet = = 3;", "SyntaxError", 0),
        (
            "setTimeout(async () => {\n  await null;\n  throw new RangeError('late');\n});",
            "RangeError: late",
            0,
        ),
    ];
    for (source, error, left_waiting) in failures {
        browser.show(&trace("", source).1);
        let banner = browser.text("#failure");
        assert!(banner.starts_with(&format!("The run ended at script.js:3: {error}")), "{banner}");
        // A script that never began opens at its error.
        if error != "SyntaxError" {
            browser.click("#failure");
        }
        assert!(
            browser.text("#title").starts_with(error) && browser.text("#why").contains("ends here")
        );
        assert_eq!(browser.text("#source .lit"), source.lines().nth(2).unwrap());
        assert!(browser.is_in_view("#source .lit") && browser.is_in_view("#output .lit"));
        assert_eq!(browser.texts(".entry").len(), left_waiting);
    }
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn the_output_is_the_plain_runs_and_an_exit_listener_has_its_own_reason() {
    let source = "process.stdout.write('a'); setTimeout(() => process.stdout.write('b\\nc'));
        process.on('exit', () => console.log(Array.from({ length: 400 }, (_, n) => n).join('\\n')));";
    let (output, page) = trace("", source);
    let browser = Browser::showing(&page);
    step_to(&browser, "process.stdout.write");
    assert_eq!(browser.texts("#output div"), ["a"]);
    step_to(&browser, "exit");
    assert!(browser.text("#why").contains("exit listeners"), "{}", browser.text("#why"));
    browser.press(END);
    assert_eq!(browser.texts("#output div"), Vec::from_iter(output.lines()));

    // The keyboard scrolls the panel that has the focus, and does not step.
    let count = browser.text("#count");
    browser.evaluate("document.getElementById('output').focus()");
    for (key, line) in [(END, "#output div:last-child"), (HOME, "#output div")] {
        browser.press(key);
        wait_until("the output has scrolled", || browser.is_in_view(line));
    }
    assert_eq!(browser.text("#count"), count);
}

/// Each step in a line: its title, its stack, and its sentence.
fn story(browser: &Browser, options: &str, path: &str) -> Vec<String> {
    browser.show(&trace_file(options, &in_package(path)).1);
    told(browser)
}

fn told(browser: &Browser) -> Vec<String> {
    let step = "(([title, stack, why]) => `${title} [${stack}] ${why}`)(['#title', '#stack li', '#why'].map(
        (selector) => [...document.querySelectorAll(selector)].map((it) => it.textContent).join(' < ')))";
    serde_json::from_value(at_each_step(browser, step).into()).unwrap()
}

/// Some steps must begin with these texts, in this order.
#[track_caller]
fn assert_tells(story: &[String], beginnings: &[&str]) {
    let mut steps = story.iter();
    for beginning in beginnings {
        assert!(steps.any(|step| step.starts_with(beginning)), "no {beginning:?} in {story:#?}");
    }
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_stack_has_only_frames_that_are_known() {
    let browser = Browser::start();
    let quiet = story(&browser, "", "tests/traces/quiet-callbacks.js");
    let starts = [
        "process.nextTick [quiet:5]",
        "then [quiet:5]",
        "then [recover:12]",
        "finally [last:11]",
        "fs.stat [statted:13]",
        "setImmediate [later:8]",
    ];
    assert_tells(&quiet, &starts);
    assert_tells(
        &quiet,
        &["setInterval [tick:20]", "clearInterval [clearInterval < tick:21] The interval"],
    );

    for profile in ["node", "browser"] {
        let source = "setTimeout(() => console.log(import.meta.main));";
        browser.show(&trace(&format!("--profile {profile}"), source).1);
        assert_tells(&told(&browser), &["console.log [console.log < (anonymous):1] "]);
    }
    let first_line = story(&browser, "--profile browser", "tests/traces/callback-on-line-one.js");
    assert_tells(
        &first_line,
        &["setTimeout [(anonymous):1]", "console.log [console.log < (anonymous):1] "],
    );

    browser.show(
        &trace(
            CLICK,
            "document.querySelector('.inner').onclick = function hit() { throw new Error('no') }",
        )
        .1,
    );
    let click = [
        "user clicks .inner [not known at this step]",
        "click listener [hit:1]",
        "Uncaught Error: no [hit:1]",
    ];
    assert_tells(&told(&browser), &click);
    assert_eq!(browser.texts("#source [data-error]").len(), 1);
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_step_is_the_cause_of_what_its_own_call_queues() {
    let browser = Browser::start();
    let messages = story(&browser, "", "puzzles/message-channel.js");
    let steps = [
        "port1.postMessage [port1.postMessage < (script):4] The other port has not been started",
        "console.log [console.log < (script):5] It prints at once",
        "start port [(script):6] This starts the port",
        "port2.close [port2.close < (anonymous):8] It queues the port’s close event",
    ];
    assert_tells(&messages, &steps);
    assert_eq!(messages.iter().filter(|step| step.starts_with("postMessage")).count(), 1);

    let mut logs = story(&browser, "", "tests/traces/finally.js");
    logs.retain(|step| step.starts_with("console.log"));
    assert!(
        logs.len() == 9 && logs.iter().all(|step| step.contains("] It prints at once")),
        "{logs:#?}"
    );

    // The pool has four threads, and on the virtual clock a timer stands in for a hash's time.
    let hashes =
        "for (let n = 0; n < 5; n++) require('crypto').pbkdf2('', '', 4000, 8, 'sha1', () => {})";
    browser.show(&trace("", hashes).1);
    (0..5).for_each(|_| step_to(&browser, "pbkdf2"));
    assert!(browser.text("#why").contains("to the thread pool"), "{}", browser.text("#why"));
    assert_eq!([".entry", "#queue-pool .entry"].map(|it| browser.texts(it).len()), [5, 5]);
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_job_is_named_for_the_function_and_the_await_that_it_resumes() {
    let browser = Browser::start();
    let jobs = [
        "await in a [a:4]",
        "await in a [a:4]",
        "await in b [b:9]",
        "await in b [b:10]",
        "await in c [c:14]",
    ];
    assert_tells(&story(&browser, "", "tests/traces/through-a-helper.js"), &jobs);
    let jobs =
        ["await in numbers [numbers:3]", "for await in main [main:13]", "await in main [main:17]"];
    assert_tells(&story(&browser, "", "tests/traces/loops-and-rejections.js"), &jobs);
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn the_last_step_says_why_the_run_ended_and_what_never_ran() {
    let browser = Browser::start();
    let settled_unseen = "const { promise, resolve } = Promise.withResolvers();
        promise.then(() => require('fs').writeSync(1, 'WRONG'));
        (async function waiter() { await promise; console.log('WRONG'); })();
        resolve(); process.exit()";
    let endings = [
        ("console.log(1)", "Nothing is left", "The queues are empty."),
        (
            "setTimeout(() => {}, 9).unref()",
            "Nothing is left",
            "never to run: setTimeout (line 1).",
        ),
        (
            "(async function stuck() { await new Promise(() => {}) })()",
            "Nothing is left",
            "never settled: await in stuck (line 1).",
        ),
        (
            include_str!("../traces/exit.js"),
            "process.exit was called",
            "process.nextTick (line 3), setTimeout (line 1).",
        ),
        (settled_unseen, "process.exit was called", "then (line 2), await in waiter (line 3)."),
        (
            include_str!("../traces/throws.js"),
            "Nothing catches",
            "then (line 7), await in (anonymous) (line 8), setTimeout (line 2).",
        ),
        (
            include_str!("../traces/starve.js"),
            "callbacks starved 1 timer",
            "process.nextTick (line 2), setTimeout (line 1).",
        ),
        (
            "(async function spin() { for (;;) await 0 })()",
            "limit of 50 callbacks",
            "never to run: await in spin (line 1).",
        ),
    ];
    for (source, reason, never_ran) in endings {
        let (output, page) = trace("--max-callbacks 50", source);
        browser.show(&page);
        browser.press(END);
        let why = browser.text("#why");
        assert!(
            why.contains(reason) && why.contains(never_ran) && !output.contains("WRONG"),
            "{why}"
        );
    }
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_modules_steps_have_their_files_and_its_throw_is_where_it_happened() {
    let browser = Browser::start();
    let story = story(&browser, "", "tests/traces/module.mjs");
    assert!(
        story[0].starts_with("module [") && !story.concat().contains("has ended"),
        "{story:#?}"
    );
    assert_tells(&story, &["setTimeout [setTimeout < greet dep.mjs:3 < (script) module.mjs:3]"]);
    let resumed = story.iter().position(|step| step.starts_with("top-level await")).unwrap();
    assert!(
        story[resumed + 2]
            .starts_with("Error: boom in dep [boom dep.mjs:6 < (script) module.mjs:8]"),
        "{story:#?}"
    );
    assert!(story.last().unwrap().starts_with("Error: boom in dep [not known at this step]"));
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn on_a_phone_the_heading_and_the_banner_show_whole() {
    const SHOWS_WHOLE: &str =
        "[...document.querySelectorAll('header *:not([hidden])')].every((it) =>
        it.scrollWidth <= it.clientWidth + 1 && it.scrollHeight <= it.clientHeight + 1)";
    let browser = Browser::start();
    browser.resize(390, 660);
    for script in ["starve.js", "through-a-helper.js", "module.mjs"] {
        browser.show(&trace_file("--max-callbacks 20", &in_package("tests/traces").join(script)).1);
        assert!(at_each_step(&browser, SHOWS_WHOLE).iter().all(|it| it == true), "{script}");
    }
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn no_puzzle_is_cut_off_and_the_lit_line_shows_beside_its_reason() {
    const FITS: &str = "(() => {
        const [source, page] = [document.getElementById('source'), document.documentElement];
        const box = (selector) => document.querySelector(selector)?.getBoundingClientRect();
        const [why, lit, panel, nav] = ['#why', '#source .lit', '#source', 'nav'].map(box);
        return source.scrollWidth <= source.clientWidth && page.scrollWidth <= page.clientWidth && why.top >= 0
            && (!lit || (lit.top >= panel.top - 1 && lit.bottom <= Math.min(panel.bottom + 1, nav.top, innerHeight)));
    })()";
    let browser = Browser::start();
    for puzzle in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/puzzles")).unwrap() {
        let source = fs::read_to_string(puzzle.unwrap().path()).unwrap();
        browser.show(&trace(options_in(&source), &source).1);
        for (width, height) in [(390, 660), (1024, 768)] {
            browser.resize(width, height);
            let fits = at_each_step(&browser, FITS);
            assert!(fits.iter().all(|it| it == true), "at {width}: {fits:?}\n{source}");
        }
    }
}
