//! The viewer, in a real browser.

use crate::trace::record;
use phaseloop::inspect::{Label, Recorder, Trace};
use phaseloop::net::Server;
use phaseloop::observe::Kind;
use phaseloop::{Runtime, next_tick, queue_microtask, set_immediate, set_timeout, spawn_blocking};
use serde_json::json;
use support::webdriver::{Browser, END, HOME, LEFT, RIGHT};
use support::{ms, wait_until, with};

const QUEUES: [(&str, &[Kind]); 7] = [
    ("ticks", &[Kind::Tick]),
    ("microtasks", &[Kind::Microtask, Kind::Task]),
    ("timers", &[Kind::Timer]),
    ("pending", &[Kind::Pending]),
    ("pool", &[Kind::Job]),
    ("immediates", &[Kind::Immediate]),
    ("close", &[Kind::Close]),
];

/// Fills every queue, and clears nothing: so whatever waits, runs later.
fn every_queue() -> Trace {
    let recorder = Recorder::new();
    recorder.add_source("puzzle.js", "\u{feff}first\r\nsecond\r\nthird\r\n");
    record(recorder, |recorder| {
        let says = |name: &'static str, line| {
            recorder.label_next(Label::from(name).at("puzzle.js", line));
            with!(recorder => move || recorder.log(name))
        };
        set_timeout(ms(9), says("late", 1));
        set_timeout(ms(5), says("soon", 2));
        set_immediate(says("immediate", 3));
        queue_microtask(says("microtask", 1));
        next_tick(says("tick", 2));
        spawn_blocking(|| ()).on_done(|_| {
            set_immediate(|| next_tick(|| ()));
            let server = Server::listen("127.0.0.1:0", drop).unwrap();
            server.on_close(|| ());
            server.close();
        });
        let socket = phaseloop::net::Socket::connect("no address");
        socket.on_close(|_| ());
    })
}

/// The page against the trace: a callback waits from its cause until its own turn comes.
fn assert_shows(browser: &Browser, trace: &Trace, index: usize) {
    let (so_far, later) = trace.callbacks().split_at(index + 1);
    let now = &so_far[index];
    assert_eq!(browser.text("#title"), now.label().unwrap_or(now.name()));
    let lit = Some(now.phase().to_string()).filter(|phase| phase != "script");
    assert_eq!(browser.text("#ring .lit"), lit.unwrap_or_default());
    for (queue, kinds) in QUEUES {
        let waiting =
            later.iter().filter(|it| kinds.contains(&it.kind()) && it.cause() <= Some(index));
        let expected = Vec::from_iter(waiting.map(|it| it.label().unwrap_or(it.name())));
        let shown = browser.texts(&format!("#queue-{queue} .entry span"));
        assert_eq!(shown, expected, "{queue} after callback {index}");
    }
    let output = Vec::from_iter(so_far.iter().flat_map(|it| it.logs().to_vec()));
    assert_eq!(browser.texts("#output div"), output);
    let line =
        (now.file() == "puzzle.js").then(|| ["first", "second", "third"][now.line() as usize - 1]);
    assert_eq!(browser.text("#source .lit"), line.unwrap_or_default());
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn each_step_shows_the_queues_of_the_trace() {
    let trace = every_queue();
    for (queue, kinds) in QUEUES {
        assert!(trace.callbacks().iter().any(|it| kinds.contains(&it.kind())), "{queue}\n{trace}");
    }
    let (browser, last) = (Browser::showing(&trace.to_html()), trace.callbacks().len() - 1);
    let mut reasons = Vec::new();
    for index in 0..=last {
        assert_shows(&browser, &trace, index);
        reasons.push(browser.text("#why"));
        if index % 2 == 0 { browser.press(RIGHT) } else { browser.click("#next") }
    }
    assert!(reasons[1].contains("ticks go ahead of the microtasks"), "{reasons:?}");
    assert!(reasons[last].contains("due at 9 ms"), "{reasons:?}");

    assert_eq!(browser.text("#why"), "The loop has returned, and nothing is left in its queues.");
    browser.press(LEFT);
    browser.click("#back");
    assert_shows(&browser, &trace, last - 1);
    browser.press(HOME);
    browser.press(LEFT);
    assert_shows(&browser, &trace, 0);
    for control in ["#scrub", "#timeline"] {
        browser.press(HOME);
        browser.click(control);
        let step = browser.evaluate("document.getElementById('scrub').valueAsNumber");
        let index = step.as_u64().unwrap() as usize - 1;
        assert!(index.abs_diff(last / 2) <= 1, "{control} went to {index} of {last}");
        assert_shows(&browser, &trace, index);
    }

    browser.press(END);
    browser.press(LEFT);
    browser.press(' ');
    wait_until("it has played to the end", || browser.text("#title") == "End of the run");
    assert_eq!(browser.text("#play"), "Play");

    browser.post("/window/rect", json!({"width": 360, "height": 740}));
    let page = "document.documentElement";
    assert_eq!(browser.evaluate(&format!("{page}.scrollWidth <= {page}.clientWidth")), true);
    let share = browser.evaluate("document.getElementById('queues').clientWidth / innerWidth");
    assert!(share.as_f64() > Some(0.8), "the queues have {share} of a narrow screen");
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn labels_logs_and_sources_stay_text() {
    const MARKUP: &str = "</script><!--<script><img src=x onerror=alert(1)>{data} &amp; \u{2028}é";
    let recorder = Recorder::new();
    recorder.add_source(MARKUP, MARKUP);
    let trace = record(recorder, |recorder| {
        recorder.label_running(Label::from(MARKUP).at(MARKUP, 1));
        recorder.log(MARKUP);
        recorder.label_next(MARKUP);
        next_tick(|| ());
    });
    let browser = Browser::showing(&trace.to_html());
    for place in ["#title", "#output div", "#source .lit", "#source-name", ".entry span"] {
        assert_eq!(browser.text(place), MARKUP, "{place}");
    }
    assert_eq!(browser.texts("img").len(), 0);
    assert_eq!(browser.evaluate("performance.getEntriesByType('resource').length"), 0);
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_long_trace_keeps_the_page_small() {
    let trace = record(Recorder::new(), |recorder| {
        for number in 1..=50_000 {
            set_immediate(with!(recorder => move || recorder.log(number)));
        }
    });
    let browser = Browser::showing(&trace.to_html());
    browser.press(RIGHT);
    assert_eq!(browser.text("#queue-immediates .note"), "and 49993 more");
    let left = browser.evaluate("document.getElementById('queue-panel').offsetLeft");
    assert!(left.as_u64() < Some(50), "room is kept for a source that there is not");
    browser.press(END);
    browser.press(LEFT);
    assert_eq!(browser.text("#count"), "step 50001 of 50002");
    assert_eq!(browser.text("#output .lit"), "50000");
    assert!(browser.is_in_view("#output .lit"));
    let all = Vec::from_iter((1..=50_000).map(|number| number.to_string()));
    assert!(browser.texts("#output > *").join("\n") == all.join("\n"), "some output is missing");
    assert!(browser.evaluate("document.querySelectorAll('*').length").as_u64() < Some(1000));
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn the_last_step_says_what_is_known_of_the_end() {
    let unreferenced = |recorder: Recorder| {
        recorder.label_next("idle");
        set_timeout(ms(5), || ()).set_ref(false);
    };
    let long = |_| (1..100).for_each(|delay| drop(set_timeout(ms(delay), || ())));
    let endings = [
        (record(Recorder::new(), unreferenced), "does not keep it alive: idle ("),
        (record(Recorder::with_limit(50), long), "later steps are not known"),
    ];
    let browser = Browser::start();
    for (trace, reason) in endings {
        browser.show(&trace.to_html());
        browser.press(END);
        assert!(browser.text("#why").contains(reason), "{}", browser.text("#why"));
    }
    assert_eq!(browser.text("#queue-timers li"), "not known");
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_finger_scrubs_only_sideways_and_colour_codes_do_not_show() {
    let trace = record(Recorder::new(), |recorder| {
        ["\x1b[3", "1mred\x1b[0m\n"].into_iter().for_each(|piece| recorder.write(piece));
        (0..20).for_each(|_| next_tick(|| ()));
    });
    let browser = Browser::showing(&trace.to_html());
    assert_eq!(browser.texts("#output div"), ["red"]);
    let top = browser.evaluate("document.getElementById('timeline').getBoundingClientRect().top");
    let swipe = |right: f64, up: f64| {
        let touch = |kind, part: f64| {
            let point =
                json!({"x": 600.0 + part * right, "y": top.as_f64().unwrap() + 20.0 - part * up});
            let points = Vec::from_iter((kind != "touchEnd").then_some(point));
            browser
                .devtools("Input.dispatchTouchEvent", json!({"type": kind, "touchPoints": points}));
        };
        touch("touchStart", 0.0);
        (1..=10).for_each(|tenth| touch("touchMove", f64::from(tenth) / 10.0));
        touch("touchEnd", 1.0);
    };
    swipe(8.0, 80.0);
    assert!(browser.text("#count").starts_with("step 1 of"));
    swipe(80.0, 4.0);
    wait_until("it has scrubbed", || !browser.text("#count").starts_with("step 1 of"));
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn an_empty_trace_says_what_was_dropped() {
    let recorder = Recorder::with_limit(0);
    Runtime::builder().observer(recorder.clone()).build().unwrap().run(|| ()).unwrap();
    let browser = Browser::showing(&recorder.trace().to_html());
    let said = browser.evaluate("document.body.innerText").to_string();
    assert!(said.contains("No callback") && said.contains("dropped 4 later events"), "{said}");
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn the_address_the_keys_and_the_theme_are_as_on_other_pages() {
    let browser = Browser::showing(&every_queue().to_html());
    let place = || browser.evaluate("[location.hash, document.getElementById('scrub').value]");
    (0..3).for_each(|_| browser.press(RIGHT));
    wait_until("the address follows", || place() == json!(["#4", "4"]));
    browser.open("data:text/html,elsewhere");
    browser.post("/back", json!({}));
    assert_eq!(place(), json!(["#4", "4"]));
    assert!(browser.text("#count").starts_with("step 4 of"));

    browser.evaluate("document.getElementById('back').focus()");
    browser.press(' ');
    assert!(browser.text("#count").starts_with("step 3 of") && browser.text("#play") == "Play");

    browser.click("#first");
    browser.press(' ');
    assert_eq!(browser.text("#play"), "Pause");

    let paper = |scheme| {
        let features = json!([{"name": "prefers-color-scheme", "value": scheme}]);
        browser.devtools("Emulation.setEmulatedMedia", json!({"features": features}));
        browser.evaluate("Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/))")
    };
    assert!(paper("light").as_u64() > Some(200) && paper("dark").as_u64() < Some(50));
}
