//! The page, in a real browser.

use super::*;
use phaseloop::observe::{Activity, labelled};
use phaseloop::set_interval;
use serde_json::json;
use support::webdriver::{Browser, END};

const MARKUP: &str = "<img src=x> &amp; </td>";

fn showing(watched: &Watched) -> Browser {
    let browser = Browser::start();
    browser.open(&format!("http://{}/", watched.address()));
    browser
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
    wait_for(&browser, "#now.held", &format!("GET /holds at {}", listen_place()));
    assert_eq!(browser.texts("#loops button"), ["loop 0: held", "loop 1"]);
    for bars in ["#phases rect.poll", "#delay rect.longest"] {
        let is_tall = format!(
            "[...document.querySelectorAll('{bars}')].some((it) => it.getBBox().height > 100)"
        );
        wait_until(bars, || browser.evaluate(&is_tall) == true);
    }
    browser.click("#loops button:last-child");
    assert_eq!(browser.text("#now"), "Loop 1 is responsive.");
    browser.click("#loops button:first-child");

    watched.gate.open();
    wait_for(&browser, "#slowest", "GET /holds");
    browser.resize(400, 800);
    assert_eq!(browser.evaluate("document.documentElement.scrollWidth <= 400"), true);
    drop((watched, _other));
    wait_for(&browser, "#now", "The monitor does not answer");
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn the_button_records_a_moment_and_opens_it_in_the_viewer() {
    let watched = Watched::new();
    watched.on_loop(|| drop(Activity::new(MARKUP).run(|| set_interval(ms(10), |_| ()))));
    let browser = showing(&watched);
    wait_for(&browser, "#now", "Loop 0");
    browser.click("#record button");
    browser.switch_to_new_tab();
    let title = format!("set_interval [{MARKUP}]");
    wait_until("the viewer has loaded", || !browser.text("#title").is_empty());
    browser.press(END);
    assert_eq!(browser.text("#title"), title);
    assert_eq!(browser.text("#ring .lit"), "timers");
    assert_eq!(
        browser.evaluate("[location.pathname, document.images.length]"),
        json!(["/trace", 0])
    );
}
