//! The page, in a real browser.

use crate::Playground;
use serde_json::json;
use support::wait_until;
use support::webdriver::{Browser, CONTROL, END, ENTER, TAB};

pub fn opened(playground: &Playground) -> Browser {
    let browser = Browser::start();
    browser.open(&playground.url);
    browser
}

/// Replaces all the code at once, as a paste does.
pub fn type_code(browser: &Browser, code: &str) {
    browser.click("#code");
    browser.evaluate("document.getElementById('code').select()");
    browser.devtools("Input.insertText", json!({"text": code}));
}

pub fn press(browser: &Browser, button: &str) {
    browser.click(button);
    wait_until("the run is over", || browser.text("#status") != "Running…");
}

/// The output at the last step of the viewer in the frame.
pub fn traced_output(browser: &Browser) -> Vec<String> {
    browser.post("/frame", json!({"id": 0}));
    wait_until("the viewer has loaded", || !browser.text("#count").is_empty());
    browser.click("#next");
    browser.press(END);
    let lines = browser.texts("#output div");
    browser.post("/frame/parent", json!({}));
    lines
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_puzzle_is_run_compared_explored_and_saved() {
    let playground = Playground::start();
    let browser = opened(&playground);
    browser.click("option[value='click-by-user.js']");
    press(&browser, "#run");
    assert_eq!(traced_output(&browser)[..4], ["click", "promise", "mutate", "click"]);

    browser.click("option[value='myth-drain-between-phases.js']");
    press(&browser, "#show-profiles");
    assert_eq!(browser.texts(".column:nth-child(2) .differs"), ["setTimeout2", "Promise1"]);
    press(&browser, ".column:nth-child(2) button");
    assert_eq!(traced_output(&browser), ["1", "setTimeout1", "setTimeout2", "Promise1"]);

    browser.click("option[value='timeout-or-immediate.js']");
    for (row, order) in [(1, "setImmediate setTimeout"), (2, "setTimeout setImmediate")] {
        press(&browser, "#show-orders");
        assert_eq!(browser.texts(".order h2"), ["Order 1: what Run shows", "Order 2"]);
        assert_eq!(browser.text(&format!(".order:nth-child({row}) li")), order);
        press(&browser, &format!(".order:nth-child({row}) button"));
        assert_eq!(traced_output(&browser).join(" "), order);
    }

    browser.click("#save");
    let saved = browser.folder.path().join("trace.html");
    wait_until("the trace is saved", || saved.exists());
    browser.open(&format!("file://{}#99", saved.display()));
    assert_eq!(browser.texts("#output div"), ["setTimeout", "setImmediate"]);
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_link_carries_the_code_as_text_and_does_not_run_it() {
    const MARKUP: &str = "</script></textarea><img src=x onerror=alert(1)> &amp; +%20#é";
    let playground = Playground::start();
    let (browser, code) =
        (opened(&playground), format!("console.log('{MARKUP}');\nthrow '{MARKUP}';"));
    type_code(&browser, &code);
    browser.evaluate(
        "void (navigator.clipboard.writeText = async (text) => { window.copied = text })",
    );
    browser.click("#link");
    let link = browser.evaluate("window.copied");
    let link = link.as_str().unwrap();
    assert!(!link.contains(&playground.secret));

    browser.open("about:blank");
    browser.open(link);
    wait_until("the link is let in", || {
        browser.evaluate("document.getElementById('code')?.value") == code
    });
    assert!(browser.is_in_view("#from-link") && browser.text("#status").is_empty());
    assert_eq!(browser.evaluate("performance.getEntriesByType('resource').length"), 0);

    press(&browser, "#run");
    assert!(traced_output(&browser)[0] == MARKUP && browser.text("#errors").contains(MARKUP));
    for (view, line) in
        [("#show-profiles", ".column:first-child .out"), ("#show-orders", ".order .out")]
    {
        press(&browser, view);
        assert_eq!((browser.text(line), browser.texts("img").len()), (MARKUP.into(), 0));
    }

    // A browser that has not been let in is told how to be.
    browser.evaluate("localStorage.clear()");
    browser.open(link);
    assert!(browser.text("h1").contains("needs its secret"));
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn an_endless_script_shows_its_first_steps_and_the_next_run_works() {
    let playground = Playground::start();
    let browser = opened(&playground);
    type_code(&browser, "let n = 0; setInterval(() => console.log(++n), 1000)");
    press(&browser, "#run");
    assert!(browser.text("#errors").contains("at the limit of"), "{}", browser.text("#errors"));
    assert_eq!(browser.texts("iframe").len(), 1);

    type_code(&browser, "console.log('fine')");
    press(&browser, "#run");
    assert_eq!(
        (traced_output(&browser), browser.text("#errors")),
        (vec!["fine".into()], "".into())
    );

    drop(playground);
    press(&browser, "#run");
    assert!(browser.text("#errors").contains("does not answer"));
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn comparisons_see_all_output_in_order_and_nothing_that_is_chance() {
    let playground = Playground::start();
    let browser = opened(&playground);
    let compare = |code: &str| {
        type_code(&browser, code);
        press(&browser, "#show-profiles");
        browser.text("#status")
    };
    let on_stderr =
        "setTimeout(() => { console.error('a'); Promise.resolve().then(() => console.warn('b')) });
        setTimeout(() => console.log('c'));";
    assert!(compare(on_stderr).starts_with("The profiles differ"));
    assert_eq!(browser.texts(".column:nth-child(1) li"), ["a", "b", "c"]);
    assert_eq!(browser.texts(".column:nth-child(2) .differs"), ["c", "b"]);

    let by_chance =
        "const start = Date.now(); console.log('\\x1b[31mred\\x1b[0m', start, Math.random());
        setTimeout(() => console.log(Date.now() - start), 100);";
    assert_eq!(compare(by_chance), "All three profiles print the same.");
    assert!(browser.text(".column:nth-child(1) li").starts_with("red 1"));
    let stamped = "setTimeout(() => console.log(Date.now(), new Date()), 0)";
    assert_eq!(compare(stamped), "All three profiles print the same, apart from timestamps.");
    press(&browser, "#show-orders");
    assert_eq!(browser.texts(".order").len(), 1);

    let racy = "let ready = false;
        setImmediate(() => console.warn(ready = 'ready'));
        setTimeout(() => console.log(ready.length.toFixed()));
        console.log('start');";
    type_code(&browser, racy);
    press(&browser, "#show-orders");
    assert!(browser.text(".order.own .crash").contains("uncaught error"));
    assert!(browser.text(".order.own .report").contains("TypeError"));
    assert_eq!(browser.texts(".order:nth-child(2) li"), ["start", "ready", "5"]);
    assert_eq!(browser.texts(".order:nth-child(2) :is(.differs, .crash)"), ["ready", "5"]);
}

#[test]
#[ignore = "needs Firefox and geckodriver"]
fn in_firefox_a_script_is_typed_run_and_stepped_through() {
    let (playground, browser) = (Playground::start(), Browser::firefox());
    browser.open(&playground.url);
    browser.click("#code");
    browser.chord(&[CONTROL, 'a']);
    browser.type_text(&format!(
        "setTimeout(function late() {{{ENTER}console.log(2){ENTER}}});{ENTER}{TAB}console.log(1)"
    ));
    let code = "setTimeout(function late() {\n  console.log(2)\n});\n  console.log(1)";
    assert_eq!(browser.evaluate("document.getElementById('code').value"), code);
    press(&browser, "#run");
    assert_eq!(traced_output(&browser), ["1", "2"]);

    browser.post("/frame", json!({"id": 0}));
    browser.click("#first");
    while browser.texts("#output div").len() < 2 {
        browser.click("#next");
    }
    assert_eq!(browser.texts("#stack span"), ["console.log", "late"]);
    assert_eq!(browser.text("#source .lit"), "  console.log(2)");
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn an_error_and_its_advice_show_without_scrolling() {
    let playground = Playground::start();
    let browser = opened(&playground);
    browser.resize(1024, 768);
    type_code(&browser, "console.log(“curly”)");
    press(&browser, "#run");
    let errors = browser.text("#errors");
    assert!(
        errors.starts_with("Line 1: SyntaxError") && errors.contains("smart quotes"),
        "{errors}"
    );
    let fits = "(({ scrollHeight, clientHeight }) => scrollHeight <= clientHeight)(document.getElementById('errors'))";
    assert_eq!(browser.evaluate(fits), true);
}
