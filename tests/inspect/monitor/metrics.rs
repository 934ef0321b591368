//! `/metrics`.

use super::*;
use std::collections::BTreeMap;
use std::io::Write;
use std::process::{Command, Stdio};

/// Each series, without the prefix that all have.
fn scrape(watched: &Watched) -> BTreeMap<String, f64> {
    let reply = watched.get("/metrics");
    assert_eq!(reply.header("content-type"), Some("text/plain; version=0.0.4; charset=utf-8"));
    let parse = |line: &str| {
        let (series, value) = line.strip_prefix("phaseloop_").unwrap().split_once(' ').unwrap();
        (series.to_owned(), value.parse().unwrap())
    };
    reply.text().lines().filter(|line| !line.starts_with('#')).map(parse).collect()
}

/// One timer, one pool job, and 20 ms of work in the check phase.
fn work(watched: &Watched) {
    let (report, done) = mpsc::channel();
    watched.on_loop(|| {
        spawn(async {
            time::sleep(ms(1)).await;
            spawn_blocking(|| ()).await.unwrap();
            set_immediate(move || {
                time::busy(ms(20));
                report.send(()).unwrap();
            });
        });
    });
    done.recv_timeout(PATIENCE).unwrap();
}

#[test]
fn each_loop_has_the_figures_of_its_own_work() {
    let busy = Watched::new();
    let _idle = Watched::by(busy.monitor.clone(), Runtime::builder);
    work(&busy);
    let _client = busy.request("/waits");
    busy.once("it waits", |it| it["totals"]["requests"] == 1 && it["state"] == "asleep");

    let all = scrape(&busy);
    let of =
        |name: &str, more: &str| [0, 1].map(|it| all[&format!("{name}{{loop=\"{it}\"{more}}}")]);
    for name in ["connections", "http_requests_in_flight", "pool_wait_seconds_count"] {
        assert_eq!(of(name, ""), [1.0, 0.0], "{name}");
    }
    assert_eq!(of("callbacks_total", ",phase=\"check\""), [1.0, 0.0]);
    assert_eq!(of("tasks", "")[0], of("tasks", "")[1] + 1.0);
    assert!(of("timer_lateness_seconds_count", "")[0] >= 1.0);
    assert!(of("phase_seconds_total", ",phase=\"check\"")[0] >= 0.02);
    assert!(of("loop_delay_seconds_sum", "")[0] >= 0.02);
    let turns = of("loop_delay_seconds_bucket", ",le=\"+Inf\"")[0];
    assert!(of("loop_delay_seconds_bucket", ",le=\"0.01\"")[0] < turns);
    let [awake, asleep] = ["busy_seconds_total", "asleep_seconds_total"].map(|it| of(it, "")[0]);
    assert!((of("utilisation_ratio", "")[0] - awake / (awake + asleep)).abs() < 1e-9);
}

#[test]
fn the_time_of_a_held_loop_counts_before_the_callback_returns() {
    let watched = Watched::new();
    let _client = watched.request("/holds");
    watched.once("it is held", |it| it["running"]["label"] == "GET /holds");
    let before = scrape(&watched);
    thread::sleep(ms(50));
    let after = scrape(&watched);
    for series in [r#"held_seconds{loop="0"}"#, r#"phase_seconds_total{loop="0",phase="poll"}"#] {
        assert!(after[series] - before[series] >= 0.049, "{series}");
    }
}

#[test]
fn no_path_adds_a_series_and_no_counter_falls() {
    let watched = Watched::new();
    let mut before = scrape(&watched);
    for id in 0..100 {
        let mut client = watched.request(&format!("/users/{id}/\"}}"));
        let after = scrape(&watched);
        assert_eq!(client.reply().status, 200);
        assert!(after.keys().eq(before.keys()));
        for series in after.keys().filter(|it| it.contains("_total") || it.contains("_bucket")) {
            assert!(after[series] >= before[series], "{series}");
        }
        before = after;
    }
}

#[test]
#[ignore = "needs promtool"]
fn promtool_finds_no_fault() {
    let first = Watched::new();
    let _second = Watched::by(first.monitor.clone(), Runtime::builder);
    work(&first);
    let mut command = Command::new("promtool");
    command.args(["check", "metrics"]).stdin(Stdio::piped()).stderr(Stdio::piped());
    let mut promtool = command.spawn().expect("promtool");
    promtool.stdin.take().unwrap().write_all(&first.get("/metrics").body).unwrap();
    let said = promtool.wait_with_output().unwrap();
    assert!(said.status.success(), "{}", String::from_utf8_lossy(&said.stderr));
}

#[test]
fn requests_are_counted_by_their_status() {
    let watched = Watched::new();
    for path in ["/", "/", "/missing", "/panics"] {
        watched.request(path).reply();
    }
    let all = scrape(&watched);
    let count = |status| all[&format!(r#"http_requests_total{{loop="0",status="{status}"}}"#)];
    assert_eq!([200, 404, 500].map(count), [2.0, 1.0, 1.0]);
}

#[test]
fn a_connection_that_came_through_from_std_is_counted() {
    let (watched, listener) = (Watched::new(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let stream = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    watched.on_loop(|| {
        let streams = phaseloop::net::TcpStream::from_std(stream).unwrap();
        #[cfg(unix)]
        let streams = (streams, phaseloop::net::UnixStream::pair().unwrap());
        spawn(async move { (pending::<()>().await, streams) });
    });
    assert_eq!(scrape(&watched)[r#"connections{loop="0"}"#], if cfg!(unix) { 3.0 } else { 1.0 });
}

#[cfg(feature = "tokio")]
#[test]
fn tokios_tasks_are_counted_also_on_a_loop_that_had_a_remote_before_it_ran() {
    let monitor = quiet_monitor();
    let mut runtime = Runtime::builder().tokio().observer(monitor.observer()).build().unwrap();
    drop(runtime.remote());
    let address = monitor.local_addr().unwrap();
    let leak_and_ask = async {
        (0..7).for_each(|_| drop(tokio::spawn(pending::<()>())));
        spawn_blocking(move || ask(address, get("/metrics"))).await.unwrap()
    };
    let during = runtime.block_on(leak_and_ask).unwrap();
    for reply in [during, ask(address, get("/metrics"))] {
        assert!(reply.text().contains("phaseloop_tokio_tasks{loop=\"0\"} 7\n"), "{}", reply.text());
    }
}
