//! The page, in a real browser.

use super::*;
use phaseloop::observe::{Activity, labelled};
use phaseloop::set_interval;
use serde_json::json;
use support::webdriver::{Browser, END, LEFT};

const MARKUP: &str = "<img src=x> &amp; </td>";

fn showing(watched: &Watched) -> Browser {
    let browser = Browser::start();
    browser.open(&format!("http://{}/", watched.address()));
    browser
}

fn is_tall(bars: &str) -> String {
    format!("[...document.querySelectorAll('{bars}')].some((it) => it.getBBox().height > 60)")
}

fn wait_for(browser: &Browser, selector: &str, text: &str) {
    wait_until(&format!("{selector} says {text}"), || browser.text(selector).contains(text));
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn the_page_follows_a_loop_into_a_stall_and_out_of_it() {
    let watched = Watched::new();
    let _other = Watched::by(watched.monitor.clone(), Runtime::builder);
    watched.on_loop(|| drop(spawn(labelled(MARKUP, pending::<()>()))));
    let browser = showing(&watched);
    wait_for(&browser, "#now", "Loop 0 is responsive");
    assert!(browser.texts("#waiting td").contains(&MARKUP.to_owned()));
    assert_eq!(browser.evaluate("document.images.length"), 0);
    wait_for(&browser, "#alive", &listen_place());

    let _client = watched.request("/holds");
    wait_for(&browser, "#now.held", &format!("GET /holds at {}", Gate::place()));
    assert_eq!(
        browser.evaluate("[document.title, now.role]"),
        json!(["⚠ loop 0: held · phaseloop monitor", "status"])
    );
    assert_eq!(browser.texts("#loops button"), ["loop 0: held", "loop 1"]);
    for bars in ["#phases rect.poll", "#delay rect.longest"] {
        wait_until(bars, || browser.evaluate(&is_tall(bars)) == true);
    }
    browser.click("#loops button:last-child");
    assert_eq!(browser.text("#now"), "Loop 1 is responsive.");
    browser.click("#loops button:first-child");

    watched.gate.open();
    wait_for(&browser, "#slowest", "GET /holds");

    // The server has kept that minute, and what came before it is not drawn as idle.
    browser.post("/refresh", json!({}));
    wait_until("the stall is drawn again", || {
        browser.evaluate(&is_tall("#phases rect.poll")) == true
    });
    assert_eq!(browser.evaluate("phases.querySelector('.unknown').getBBox().width > 0"), true);
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn repeated_stalls_and_a_leak_stay_on_the_page() {
    let monitor = Monitor::builder().stall_limit(ms(200)).on_stall(|_| ()).listen("127.0.0.1:0");
    let watched = Watched::by(monitor.unwrap(), Runtime::builder);
    let (browser, line) = (showing(&watched), line!() + 2);
    for length in [1500, 700] {
        watched.on_loop(move || drop(set_immediate(move || thread::sleep(ms(length)))));
    }
    for table in ["#stalls", "#slowest"] {
        wait_until("it has both, and the longer", || {
            let cells = browser.texts(&format!("{table} tr:has(code) td.number"));
            cells
                .chunks(3)
                .any(|it| it[0] == "2" && it[1].ends_with("\u{a0}s") && it[2].contains(':'))
        });
    }
    wait_for(&browser, "#now.warning, #findings", &format!("set_immediate at {}", place(line)));

    let line = line!() + 1;
    watched.on_loop(|| (0..500).for_each(|_| drop(spawn(pending::<()>()))));
    wait_for(&browser, "#findings", &format!("may be a leak. Most were made at {}", place(line)));
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn the_button_records_a_moment_which_can_be_reloaded_and_saved() {
    let watched = Watched::new();
    watched.on_loop(|| drop(Activity::new(MARKUP).run(|| set_interval(ms(10), |_| ()))));
    let browser = showing(&watched);
    wait_for(&browser, "#now", "Loop 0");
    browser.click("#record button");
    browser.switch_to_new_tab();
    let title = format!("set_interval [{MARKUP}]");
    wait_until("the viewer has loaded", || !browser.text("#title").is_empty());
    browser.press(END);
    browser.press(LEFT);
    assert_eq!(browser.text("#title"), title);
    assert_eq!(browser.text("#ring .lit"), "timers");
    assert_eq!(browser.evaluate("document.images.length"), 0);

    let recorded = browser.evaluate("document.querySelector('script[type$=json]').textContent");
    browser.post("/refresh", json!({}));
    assert_eq!(
        browser.evaluate("document.querySelector('script[type$=json]').textContent"),
        recorded
    );

    browser.click("#save");
    let saved = browser
        .folder
        .path()
        .join(browser.evaluate("location.pathname.split('/').pop()").as_str().unwrap());
    wait_until("it is saved", || saved.exists());
    drop(watched);
    browser.open(&format!("file://{}", saved.display()));
    browser.press(END);
    browser.press(LEFT);
    assert_eq!(browser.text("#title"), title);
}
