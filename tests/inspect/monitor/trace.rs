//! `/trace`. The page's tests open one in the viewer.

use super::*;

/// Has the loop turn without rest, until the gate opens.
fn keep_turning(gate: Gate) {
    if !gate.is_open() {
        set_immediate(|| keep_turning(gate));
    }
}

#[test]
fn a_trace_has_the_requests_of_its_moment_as_text() {
    let watched = Watched::new();
    assert_eq!(watched.request("/earlier").reply().status, 200);
    watched.once("that is over", |it| it["totals"]["connections"] == 0);
    let label = "</script><b>";
    let mut page = String::new();
    wait_until("a trace has a request", || {
        let mut tracing = Client::connect(watched.address());
        tracing.send(get("/trace?ms=200"));
        thread::sleep(ms(50));
        watched.on_loop(move || phaseloop::observe::Activity::new(label).run(|| ()));
        assert_eq!(watched.request("/during?token=secret").reply().status, 200);
        page = tracing.reply().text().to_owned();
        page.contains("GET /during was answered with 200")
            && page.contains(r"\u003c/script>\u003cb>")
    });
    assert!(!page.contains("/earlier") && !page.contains("secret") && !page.contains(label));
}

#[test]
fn a_trace_of_a_held_loop_comes_and_has_the_callback_that_holds_it() {
    let watched = Watched::new();
    let _client = watched.request("/holds");
    watched.once("it is held", |it| it["running"]["label"] == "GET /holds");
    assert!(watched.get("/trace?ms=1").text().contains("GET /holds"));
}

#[test]
fn a_trace_that_reaches_its_limit_says_so() {
    let watched = Watched::new();
    let gate = watched.gate.clone();
    watched.on_loop(|| keep_turning(gate));
    let is_cut = |ms| {
        watched.get(&format!("/trace?ms={ms}")).text().contains("at its limit of 100000 events")
    };
    assert!([500, 2000, 10_000].into_iter().any(is_cut));
}

#[test]
fn one_trace_runs_at_a_time() {
    let watched = Watched::new();
    let mut both = [(); 2].map(|()| Client::connect(watched.address()));
    wait_until("two have met", || {
        both.iter_mut().for_each(|client| _ = client.send(get("/trace?ms=300")));
        let mut statuses = both.each_mut().map(|client| client.reply().status);
        statuses.sort();
        statuses == [200, 409]
    });
    assert_eq!(watched.get("/trace?ms=1").status, 200);
}

#[test]
fn a_bad_query_is_told_what_is_allowed() {
    let watched = Watched::new();
    for query in ["ms=0", "ms=10001", "ms=-1", "ms=soon", "ms="] {
        let advice = "ms must be a whole number from 1 to 10000\n";
        assert_eq!(watched.get(&format!("/trace?{query}")).summary(), (400, advice));
    }
    assert_eq!(watched.get("/trace?seconds=1").status, 400);
    assert_eq!(watched.get("/trace?loop=x").status, 400);
    assert_eq!(watched.get("/trace?loop=1").status, 404);
    assert_eq!(watched.get("/trace?loop=0&ms=1").status, 200);
}

#[test]
fn a_recording_whose_client_has_left_makes_way_for_the_next() {
    let watched = Watched::new();
    for route in if cfg!(target_os = "linux") { &["trace", "profile"][..] } else { &["trace"] } {
        let short = || watched.get(&format!("/{route}?ms=1")).status;
        wait_until("the next is served before the first could have ended", || {
            let (mut leaving, began) =
                (Client::connect(watched.address()), std::time::Instant::now());
            leaving.send(get(&format!("/{route}?ms=10000")));
            thread::sleep(ms(100));
            let was_refused = short() == 409;
            drop(leaving);
            wait_until("another is served", || short() == 200);
            was_refused && began.elapsed() < ms(10_000)
        });
    }
}

#[test]
fn the_latest_recordings_stay_at_addresses_of_their_own() {
    let watched = Watched::new();
    let first = watched.get("/trace?ms=1");
    let address = format!("/{}", first.header("content-location").unwrap());
    for _ in 0..8 {
        assert_eq!(watched.get(&address).body, first.body);
        watched.get("/trace?ms=1");
    }
    assert_eq!(
        watched.get(&address).summary(),
        (404, "it is gone: a process keeps its latest 8 recordings\n")
    );
}
