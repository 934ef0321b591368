//! Typing into the page, in a real browser: the code is never lost, and keeps its own options.

use crate::Playground;
use crate::page::{opened, press, traced_output, type_code};
use serde_json::json;
use support::wait_until;
use support::webdriver::{Browser, CONTROL, DOWN, ENTER, ESCAPE, SHIFT, TAB};

fn value(browser: &Browser, id: &str) -> String {
    let value = browser.evaluate(&format!("document.getElementById('{id}')?.value"));
    value.as_str().unwrap_or_default().into()
}

fn options(browser: &Browser) -> [String; 3] {
    ["profile", "page", "clicks"].map(|id| value(browser, id))
}

fn is_shown(browser: &Browser, selector: &str) -> bool {
    browser.texts(&format!("{selector}:not([hidden])")).len() == 1
}

/// The code of each draft, in order of the alphabet.
fn drafts(browser: &Browser) -> Vec<String> {
    let pick = |number| {
        browser.click(&format!("#drafts option:nth-child({number})"));
        value(browser, "code")
    };
    let mut all = Vec::from_iter((1..=browser.texts("#drafts option").len()).map(pick));
    all.sort();
    all
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn typed_code_outlives_a_puzzle_a_reload_a_link_and_a_restart() {
    let playground = Playground::start();
    let browser = opened(&playground);
    type_code(&browser, "mine()");
    browser.evaluate("document.getElementById('puzzle').focus()");
    browser.press(DOWN);
    assert_eq!(value(&browser, "puzzle"), "call-stack.js");
    assert_eq!(drafts(&browser), ["mine()"]);

    browser.click("#code");
    browser.type_text(";1");
    browser.post("/refresh", json!({}));
    assert!(value(&browser, "code") == "mine();1" && !is_shown(&browser, "#from-link"));

    browser.evaluate("location.hash = 'code=theirs'");
    wait_until("the link is opened", || is_shown(&browser, "#from-link"));
    type_code(&browser, "pasted");
    type_code(&browser, "console.log('over')");

    // The old tab, and then a new one.
    let playground = playground.restart();
    browser.post("/refresh", json!({}));
    assert!(browser.text("h1").contains("needs its secret"));
    browser.evaluate(&format!("void open({}, '', 'noopener')", json!(playground.url)));
    wait_until("the old tab is let in", || value(&browser, "code") == "console.log('over')");
    browser.switch_to_new_tab();
    assert_eq!(value(&browser, "code"), "console.log('over')");

    // Each tab edits the same draft, and neither overwrites the other's.
    browser.click("#code");
    browser.type_text(";2");
    browser.switch_to_new_tab();
    browser.click("#code");
    browser.type_text(";3");
    let all = ["console.log('over');2", "console.log('over');3", "mine();1", "pasted"];
    assert_eq!(drafts(&browser), all);
    browser.click("#delete");
    assert_eq!(drafts(&browser).len(), 3);
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn code_that_cannot_be_saved_says_so() {
    let playground = Playground::start();
    let browser = opened(&playground);
    browser.evaluate("void (Storage.prototype.setItem = () => { throw new Error('full') })");
    type_code(&browser, "mine()");
    assert!(is_shown(&browser, "#unsaved"));
    browser.click("option[value='call-stack.js']");
    browser.click("#code");
    browser.chord(&[CONTROL, 'z']);
    assert_eq!(value(&browser, "code"), "mine()");
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn keys_indent_undo_takes_a_run_of_typing_and_escape_leads_out() {
    let playground = Playground::start();
    let browser = opened(&playground);
    type_code(&browser, "//");
    browser.type_text(&format!("{ENTER}if (a) {{{ENTER}one();{ENTER}{TAB}two();"));
    assert_eq!(value(&browser, "code"), "//\nif (a) {\n  one();\n    two();");
    browser.chord(&[CONTROL, 'z']);
    assert_eq!(value(&browser, "code"), "//\nif (a) {\n  one();\n    ");
    browser.chord(&[CONTROL, SHIFT, 'z']);
    browser.chord(&[SHIFT, TAB]);
    browser.type_text(&format!("{ENTER}}}"));
    assert_eq!(value(&browser, "code"), "//\nif (a) {\n  one();\n  two();\n}");
    browser.chord(&[CONTROL, 'a']);
    browser.press(TAB);
    assert_eq!(value(&browser, "code"), "  //\n  if (a) {\n    one();\n    two();\n  }");

    assert_eq!(browser.evaluate("document.activeElement.id"), "code");
    browser.type_text(&format!("{ESCAPE}{TAB}"));
    assert_eq!(browser.evaluate("document.activeElement.localName"), "summary");
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn options_belong_to_their_code() {
    let playground = Playground::start();
    let browser = opened(&playground);
    browser.click("option[value='click-by-user.js']");
    browser.click("#code");
    browser.type_text("// an edit");
    assert_eq!(options(&browser), ["browser", ".outer/.inner", ".inner"]);
    type_code(&browser, "setImmediate(() => console.log(typeof window))");
    assert!(options(&browser) == ["node", "", ""] && is_shown(&browser, "#options-reset"));
    browser.chord(&[CONTROL, 'z']);
    assert_eq!(options(&browser), ["browser", ".outer/.inner", ".inner"]);

    type_code(&browser, "<script>console.log('a page')</script>");
    press(&browser, "#run");
    assert!(options(&browser) == ["browser", "", ""] && traced_output(&browser) == ["a page"]);

    // What is chosen just before a paste is meant for it.
    browser.click("option[value='phase-boundary']");
    type_code(&browser, "0");
    assert_eq!(options(&browser), ["phase-boundary", "", ""]);
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_page_says_how_to_click_it_and_a_selector_may_have_spaces() {
    let playground = Playground::start();
    let browser = opened(&playground);
    let page = "<button onclick='console.log(1)'></button>
        <nav id=menu><button onclick='console.log(2)'></button></nav>";
    type_code(&browser, page);
    assert_eq!(browser.texts("#click-hint button"), ["Click button", "Click #menu > button"]);
    browser.click("#click-hint button:last-child");
    press(&browser, "#run");
    assert_eq!(traced_output(&browser), ["2"]);

    browser.click("#clicks");
    browser.chord(&[CONTROL, 'a']);
    browser.type_text(&format!("#menu button{ENTER}button"));
    press(&browser, "#run");
    assert_eq!(traced_output(&browser), ["2", "1"]);

    wait_until("the address follows", || {
        browser.evaluate("location.hash.includes('&click=%23menu+button&click=button')") == true
    });
    browser.evaluate("sessionStorage.clear()");
    browser.post("/refresh", json!({}));
    assert!(
        value(&browser, "clicks") == "#menu button\nbutton" && is_shown(&browser, "#from-link")
    );
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_result_says_when_its_code_has_changed_even_during_the_run() {
    let playground = Playground::start();
    let browser = opened(&playground);
    type_code(&browser, "console.log(1)");
    let hold_answers = "void (window.fetch = new Proxy(fetch, { apply: async (real, _, args) => {
        await new Promise((resolve) => (window.release = resolve));
        return real(...args);
    } }))";
    browser.evaluate(hold_answers);
    browser.click("#run");
    browser.click("#code");
    browser.type_text(";2");
    browser.evaluate("release()");
    wait_until("the run is over", || browser.text("#status") != "Running…");
    assert!(is_shown(&browser, "#stale"));
    browser.chord(&[CONTROL, 'z']);
    assert!(!is_shown(&browser, "#stale"));
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn an_error_marks_its_line_in_every_profile_until_the_code_changes() {
    let playground = Playground::start();
    let browser = opened(&playground);
    for wrong in ["setTimeout(() => missing());", "let = = 1;", "throw 'text';"] {
        type_code(&browser, &format!("console.log(1);\n{wrong}\n"));
        for profile in ["browser", "phase-boundary", "node"] {
            browser.click(&format!("option[value='{profile}']"));
            press(&browser, "#run");
            assert_eq!(browser.texts("#numbers .error"), [wrong], "{profile}");
        }
    }
    browser.click("#code");
    browser.press(ENTER);
    assert_eq!(browser.texts("#numbers .error").len(), 0);
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn no_puzzle_names_a_flag() {
    let playground = Playground::start();
    let browser = opened(&playground);
    for name in browser.texts("#puzzle-names option") {
        browser.click(&format!("option[value='{name}.js']"));
        assert!(!value(&browser, "code").contains("--"), "{name}");
    }
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_link_of_version_1_opens_whole() {
    // As Copy link gave it in 0.1.0.
    const LINK: &str = "http://127.0.0.1:43611/#code=%2F%2F+100%25+%C3%A9+%2B+%C3%BC+%26+%231%0Afor+%28const+name+of+%5B%27.outer%27%2C+%27.inner%27%5D%29+%7B%0A%09document.querySelector%28name%29.onclick+%3D+%28%29+%3D%3E+console.log%28%60%24%7Bname%7D%3Dhit%60%29%3B%0A%7D%0A&profile=browser&page=.outer%2F.inner&clicks=.inner+.outer";
    const CODE: &str = "// 100% é + ü & #1\nfor (const name of ['.outer', '.inner']) {\n\
        \tdocument.querySelector(name).onclick = () => console.log(`${name}=hit`);\n}\n";
    let playground = Playground::start();
    let browser = opened(&playground);
    browser.open(&LINK.replace("127.0.0.1:43611", &playground.address.to_string()));
    wait_until("the link is let in", || value(&browser, "code") == CODE);
    assert_eq!(options(&browser), ["browser", ".outer/.inner", ".inner\n.outer"]);
    press(&browser, "#run");
    assert_eq!(traced_output(&browser), [".inner=hit", ".outer=hit", ".outer=hit"]);
}
