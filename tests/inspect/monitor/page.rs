//! The page, in a real browser.

use super::*;
use phaseloop::observe::{Activity, labelled};
use phaseloop::set_interval;
use serde_json::json;
use support::webdriver::{Browser, END, LEFT};

const MARKUP: &str = "<img src=x> &amp; </td>";

fn showing(monitor: SocketAddr) -> Browser {
    let browser = Browser::start();
    browser.open(&format!("http://{monitor}/"));
    browser
}

/// The example, and its monitor's address.
fn incidents() -> (support::ServerProcess, SocketAddr) {
    let log = tempfile::NamedTempFile::new().unwrap();
    let mut command = std::process::Command::new(support::example("incidents"));
    let server = support::ServerProcess::start(
        command.args(["127.0.0.1:0"; 2]).stderr(log.reopen().unwrap()),
    );
    let announced = std::fs::read_to_string(&log).unwrap();
    (server, announced.split('/').nth(2).unwrap().parse().unwrap())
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
    let browser = showing(watched.address());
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
fn old_figures_look_old_and_a_new_process_starts_afresh() {
    // A process dies with its monitor. A `Watched` ends its loop first, and the page might see that.
    let (server, address) = incidents();
    let browser = showing(address);
    assert_eq!(ask(server.address, get("/")).status, 200);
    wait_for(&browser, "#figures", "status 200");
    let is_old_all_over = |since: &str| {
        let dated = "[...document.querySelectorAll('main h2')].every((it) => /as of \\d\\d:/.test(it.textContent))";
        assert!(browser.text("#now").contains(since), "{}", browser.text("#now"));
        assert_eq!(
            browser.evaluate(&format!(
                "[{dated}, now.className === 'fine', getComputedStyle(figures).filter]"
            )),
            json!([true, false, "grayscale(1)"])
        );
    };
    browser.click("#pause");
    is_old_all_over("Paused. This is how things stood at ");

    drop(server);
    wait_for(&browser, "#now", "The monitor does not answer");
    for button in ["#loops button", "#pause", "#loops button"] {
        browser.click(button);
        is_old_all_over("Its last answer was at ");
    }

    let _next = Watched::by(Monitor::listen(address).unwrap(), Runtime::builder);
    wait_for(&browser, "#restart", "This is a new process");
    wait_for(&browser, "#figures", "%");
    assert!(
        !browser.text("#figures").contains(['-', '−'])
            && !browser.text("#figures").contains("status")
    );
    assert_eq!(browser.text(".as-of").trim(), "");
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn the_page_leads_with_each_incident_and_its_line_on_a_phone_too() {
    let (server, monitor) = incidents();
    let browser = showing(monitor);
    let line_of = |call| {
        let mut source = include_str!("../../../examples/incidents.rs").lines();
        format!("examples/incidents.rs:{}", source.position(|it| it.contains(call)).unwrap() + 1)
    };
    let mut clients = [(); 2].map(|()| Client::connect(server.address));

    clients[0].send(get("/transfer"));
    for call in ["debiting.await", "credited.await", "debited.await"] {
        wait_for(&browser, "#now.warning", &line_of(call));
    }
    assert_eq!(browser.text("#waiting tr:nth-child(2) td:first-child"), "GET /transfer");

    // A line stays selected while the figures beside it change, and while rows come above it.
    for place in ["#now b code", "#stacks b code", "#waiting td:nth-child(3) code"] {
        let select = format!(
            "(getSelection().selectAllChildren(document.querySelector('{place}')), `${{getSelection()}}`)"
        );
        let (selected, before) = (browser.evaluate(&select), browser.text("#waiting"));
        wait_until("the page is renewed", || browser.text("#waiting") != before);
        assert!(selected.to_string().contains("incidents.rs:"), "{selected}");
        assert_eq!(browser.evaluate("`${getSelection()}`"), selected);
    }
    let selected = browser.evaluate("`${getSelection()}`");
    clients[1].send(get("/thumbnails"));
    wait_for(
        &browser,
        "#now.warning",
        &format!("Its workers are busy with {}", line_of("spawn_blocking(")),
    );
    assert_eq!(browser.evaluate("`${getSelection()}`"), selected);

    browser.resize(390, 800);
    let sticks_out = "[...document.querySelectorAll('td, dd, button')].filter((it) => it.getBoundingClientRect().right > 390).length";
    let broken = "[...document.querySelectorAll('code:not(:has(wbr))')].filter((it) => it.getClientRects().length > 1 && !it.textContent.includes(' ')).length";
    assert_eq!(
        browser.evaluate(&format!(
            "[document.documentElement.scrollWidth <= 390, {sticks_out}, {broken}]"
        )),
        json!([true, 0, 0])
    );
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn repeated_stalls_and_a_leak_stay_on_the_page() {
    let monitor = Monitor::builder().stall_limit(ms(200)).on_stall(|_| ()).listen("127.0.0.1:0");
    let watched = Watched::by(monitor.unwrap(), Runtime::builder);
    let (browser, line) = (showing(watched.address()), line!() + 2);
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
    let browser = showing(watched.address());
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
