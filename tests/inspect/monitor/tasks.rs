//! `/tasks`: what runs, what waits, and what keeps the loop alive.

use super::*;
use phaseloop::observe::labelled;
use phaseloop::{Clock, set_timeout};

#[test]
fn a_handler_that_holds_the_loop_is_named_while_it_does() {
    let watched = Watched::new();
    let mut client = watched.request("/holds?token=secret");
    let is_held = |it: &Value| it["running"]["label"] == "GET /holds";
    let held = watched
        .once("it has run a while", |it| is_held(it) && number(&it["running"]["for_ms"]) >= 50.0);
    assert_eq!(held["running"]["name"], "HTTP request");
    assert_eq!(held["running"]["place"], listen_place());
    assert_eq!(held["running"]["phase"], "poll");
    assert_eq!([&held["state"], &held["thread"]], ["awake", "watched"]);
    assert!(number(&held["held_ms"]) >= number(&held["running"]["for_ms"]));
    assert!(rows(&held["waiting"], "label", "GET /holds").is_empty(), "{held}");
    assert!(!held.to_string().contains("secret"));

    watched.gate.open();
    assert_eq!(client.reply().status, 200);
    let after = watched.once("it sleeps", |it| it["state"] == "asleep");
    assert_eq!((&after["running"], number(&after["held_ms"])), (&Value::Null, 0.0));
    let [slow] = rows(&after["slowest"], "label", "GET /holds")[..] else { panic!("{after}") };
    assert!(number(&slow["took_ms"]) >= 50.0);
}

#[test]
fn a_waiting_task_has_its_line_label_age_and_time_since_it_ran() {
    let watched = Watched::new();
    let line = line!() + 2;
    watched.on_loop(|| {
        spawn(labelled("export", async {
            time::sleep(ms(40)).await;
            set_timeout(Duration::from_secs(3600), || ());
            pending::<()>().await;
        }));
    });
    let _client = watched.request("/waits");
    let answer = watched.once("both wait", |it| {
        rows(&it["alive"], "name", "set_timeout").len() == 1
            && rows(&it["waiting"], "label", "GET /waits").len() == 1
            && it["state"] == "asleep"
    });
    let mut own = rows(&answer["waiting"], "place", &place(line));
    own.sort_by_key(|row| row["kind"].to_string());
    assert_eq!(Vec::from_iter(own.iter().map(|row| &row["kind"])), ["activity", "task"]);
    assert_eq!(own[0]["label"], "export");
    for row in own {
        assert!(number(&row["age_ms"]) - number(&row["idle_ms"]) >= 39.0, "{row}");
    }
    assert_eq!(rows(&answer["alive"], "name", "set_timeout")[0]["label"], "export");
    assert_eq!(rows(&answer["waiting"], "label", "GET /waits")[0]["place"], listen_place());
}

#[test]
#[cfg_attr(unix, ignore = "slow: it spawns 100,000 tasks")]
fn a_hundred_thousand_tasks_give_a_short_answer_that_counts_them_all() {
    let watched = Watched::new();
    let line = line!() + 2;
    let start = |label: String| {
        drop(phaseloop::observe::Activity::new(label).run(|| spawn(pending::<()>())));
    };
    watched.on_loop(move || start("the oldest".into()));
    watched.on_loop(move || {
        (1..50_000).for_each(|id| start(format!("job {id}")));
        (0..50_000).for_each(|_| start("the commonest".into()));
    });
    let answer = watched.once("it sleeps", |it| it["state"] == "asleep");
    assert!(watched.get("/tasks").body.len() < 20_000);
    let groups = rows(&answer["waiting"], "place", &place(line));
    assert_eq!(groups.iter().map(|row| number(&row["count"])).sum::<f64>(), 100_000.0);
    assert_eq!(groups[0]["label"], "the oldest");
    assert_eq!(rows(&answer["waiting"], "label", "the commonest")[0]["count"], 50_000);
    let folded = Vec::from_iter(groups.iter().filter_map(|row| row["other_labels"].as_u64()));
    assert_eq!((groups.len(), folded), (21, vec![50_001 - 20]));
}

#[test]
fn a_full_pool_shows_who_has_the_workers_and_who_waits() {
    let watched = Watched::by(quiet_monitor(), || Runtime::builder().pool_threads(2));
    let (gate, line) = (watched.gate.clone(), line!() + 3);
    watched.on_loop(move || {
        for _ in 0..5 {
            spawn_blocking(with!(gate => move || gate.wait()));
        }
    });
    let answer = watched.once("two run", |it| it["totals"]["jobs_running"] == 2);
    assert_eq!(answer["totals"]["jobs_queued"], 3);
    let jobs = rows(&answer["waiting"], "place", &place(line));
    let jobs =
        Vec::from_iter(jobs.iter().map(|row| (row["queued"] == true, number(&row["count"]))));
    assert_eq!(jobs, [(true, 3.0), (false, 2.0)]);

    watched.gate.open();
    watched.once("all are done", |it| rows(&it["waiting"], "kind", "job").is_empty());
}

#[test]
fn nothing_is_kept_of_a_request_that_is_over_however_it_ended() {
    let watched = Watched::new();
    let sizes = |it: &Value| ["waiting", "alive"].map(|table| it[table].as_array().unwrap().len());
    let before = watched.once("it sleeps", |it| it["state"] == "asleep");
    for id in 0..50 {
        assert_eq!(watched.request(&format!("/{id}")).reply().status, 200);
    }
    assert_eq!(watched.request("/panics").reply().status, 500);
    let left = watched.request("/waits");
    watched.once("it waits", |it| it["totals"]["requests"] == 1);
    socket2::SockRef::from(left.stream()).set_linger(Some(Duration::ZERO)).unwrap();
    drop(left);

    let after = watched
        .once("all is gone", |it| it["totals"]["connections"] == 0 && sizes(it) == sizes(&before));
    assert_eq!(after["totals"]["requests"], 0);
    assert_eq!(after["totals"]["tasks"], before["totals"]["tasks"]);
}

#[test]
fn loops_come_and_go_and_one_that_is_held_hides_no_other() {
    let first = Watched::new();
    let second = Watched::by(first.monitor.clone(), Runtime::builder);
    let _client = first.request("/holds");
    first.once("it is held", |it| it["running"]["label"] == "GET /holds");
    wait_until("the other sleeps", || first.loops()[1]["state"] == "asleep");

    drop(first);
    let numbers = || Vec::from_iter(second.loops().iter().map(|it| number(&it["loop"])));
    assert_eq!(numbers(), [1.0]);
    let _third = Watched::by(second.monitor.clone(), Runtime::builder);
    assert_eq!(numbers(), [0.0, 1.0]);
}

#[test]
fn time_is_real_also_on_the_virtual_clock() {
    let watched = Watched::by(quiet_monitor(), || Runtime::builder().clock(Clock::Virtual));
    let gate = watched.gate.clone();
    watched.on_loop(|| drop(set_timeout(Duration::from_secs(3600), move || gate.wait())));
    let held = watched.once("it has run a while", |it| {
        it["running"]["name"] == "set_timeout" && number(&it["running"]["for_ms"]) >= 20.0
    });
    assert!(number(&held["totals"]["uptime_ms"]) < 3_600_000.0);
}
