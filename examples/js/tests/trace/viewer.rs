//! A script's viewer, read in a real browser as a student reads it.

use crate::trace;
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
fn at_each_step(browser: &Browser, expression: &str) -> Vec<serde_json::Value> {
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
fn three_awaits_are_three_microtasks_from_the_script() {
    let browser =
        viewer("", "async function f(n) { await null; console.log(n) }\nf(1); f(2); f(3)");
    for left in (0..3).rev() {
        assert_eq!(browser.texts("#queue-microtasks .entry").len(), left + 1);
        step_to(&browser, "promise job");
        assert!(browser.text("#position").ends_with("scheduled in step 1"));
    }

    // A job that is queued between two calls is neither call's doing.
    browser.show(&trace("", "console.log(1); (async () => { await 0 })(); console.log(2)").1);
    let steps = at_each_step(
        &browser,
        "[document.getElementById('title').textContent, document.querySelectorAll('.entry').length]",
    );
    let expected = json!([
        ["script", 0],
        ["console.log", 0],
        ["1 promise job queued", 1],
        ["console.log", 1],
        ["promise job", 0]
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
        let options = source.lines().find_map(|line| line.strip_prefix("// Run with:"));
        browser.show(&trace(options.unwrap_or_default(), &source).1);
        for (width, height) in [(390, 660), (1024, 768)] {
            browser.resize(width, height);
            let fits = at_each_step(&browser, FITS);
            assert!(fits.iter().all(|it| it == true), "at {width}: {fits:?}\n{source}");
        }
    }
}
