//! Reports of stalls, which nobody has to ask for.

use super::*;
use phaseloop::inspect::Stall;
use phaseloop::{Phase, next_tick};

const LIMIT: Duration = Duration::from_millis(100);

fn reporting(settings: fn() -> Builder) -> (Watched, mpsc::Receiver<Stall>) {
    let (report, stalls) = mpsc::channel();
    let hook = move |stall: &Stall| drop(report.send(stall.clone()));
    let monitor = Monitor::builder().stall_limit(LIMIT).on_stall(hook).listen("127.0.0.1:0");
    (Watched::by(monitor.unwrap(), settings), stalls)
}

/// Skips the other stalls, which a loaded machine may cause.
fn next(stalls: &mpsc::Receiver<Stall>, is_wanted: impl Fn(&Stall) -> bool) -> Stall {
    std::iter::repeat_with(|| stalls.recv_timeout(PATIENCE).unwrap()).find(is_wanted).unwrap()
}

#[test]
fn a_stall_is_reported_once_while_it_lasts_and_so_is_the_next() {
    let (watched, stalls) = reporting(Runtime::builder);
    let _client = watched.request("/holds");
    let stall = next(&stalls, |it| it.label() == Some("GET /holds"));
    assert!(stall.held >= LIMIT && stall.held >= stall.running_for);
    assert_eq!((stall.loop_number, stall.phase, stall.name), (0, Phase::Poll, "HTTP request"));
    let blamed = format!("in the poll phase: HTTP request at {} [GET /holds] has", listen_place());
    assert!(stall.to_string().contains(&blamed), "{stall}");

    thread::sleep(4 * LIMIT);
    assert!(stalls.try_recv().is_err());
    assert!(number(&watched.loops()[0]["totals"]["stalls"]) >= 1.0);

    watched.gate.open();
    let (gate, line) = (Gate::default(), line!() + 1);
    watched.on_loop(with!(gate => || drop(set_immediate(move || gate.wait()))));
    let stall = next(&stalls, |it| it.name == "set_immediate");
    assert_eq!((stall.location.unwrap().line(), stall.label()), (line, None));
    gate.open();
}

#[test]
fn a_label_inside_another_hides_neither() {
    use phaseloop::observe::Activity;
    let (watched, stalls) = reporting(Runtime::builder);
    let gate = watched.gate.clone();
    let query = move || Activity::new("query").run(|| gate.wait());
    watched.on_loop(|| drop(Activity::new("report").run(|| set_immediate(query))));
    let stall = next(&stalls, |it| it.label() == Some("query"));
    assert!(stall.to_string().contains(" [query] in [report] has run"), "{stall}");
    assert_eq!(watched.loops()[0]["running"]["within"], "report");
}

#[test]
#[cfg_attr(unix, ignore = "slow: it holds the loop for seconds")]
fn an_endless_chain_of_ticks_is_a_stall_and_a_tick_is_named() {
    fn tick(gate: Gate) {
        if !gate.is_open() {
            next_tick(|| tick(gate));
        }
    }
    let names = [(); 10].map(|()| {
        let (watched, stalls) = reporting(Runtime::builder);
        let gate = watched.gate.clone();
        watched.on_loop(|| drop(set_immediate(|| tick(gate))));
        next(&stalls, |it| it.phase == Phase::Check).name
    });
    // A loaded machine may stop the thread between two ticks, and then neither is to blame.
    assert!(names.iter().filter(|name| **name == "next_tick").count() >= 8, "{names:?}");
}

#[test]
fn a_loop_that_sleeps_is_not_stalled() {
    let (watched, stalls) = reporting(Runtime::builder);
    let asleep = watched.once("it sleeps", |it| it["state"] == "asleep");
    thread::sleep(4 * LIMIT);
    assert!(stalls.try_iter().count() as f64 <= number(&asleep["totals"]["stalls"]));
}

#[test]
fn a_hook_that_panics_hears_of_the_next_stall_too() {
    let (report, stalls) = mpsc::channel();
    let hook = move |stall: &Stall| {
        let _ = report.send(stall.clone());
        panic!("as the test asked");
    };
    let monitor = Monitor::builder().stall_limit(LIMIT).on_stall(hook).listen("127.0.0.1:0");
    let monitor = monitor.unwrap();
    for _ in 0..2 {
        let watched = Watched::by(monitor.clone(), Runtime::builder);
        let _client = watched.request("/holds");
        next(&stalls, |it| it.label() == Some("GET /holds"));
    }
}

#[test]
fn without_a_hook_it_goes_to_standard_error() {
    const MARK: &str = "PHASELOOP_TEST_STALLS";
    if std::env::var_os(MARK).is_some() {
        let monitor = Monitor::builder().stall_limit(LIMIT).listen("127.0.0.1:0").unwrap();
        let watched = Watched::by(monitor, Runtime::builder);
        let _client = watched.request("/holds");
        // The parent closes this when it has seen the line.
        std::io::stdin().lines().count();
        return;
    }
    use std::io::{BufRead, BufReader};
    use std::process::{Command, Stdio};
    let mut again = Command::new(std::env::current_exe().unwrap());
    again.args([thread::current().name().unwrap(), "--exact"]).env(MARK, "1");
    bounded(move || {
        again.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
        let mut child = again.spawn().unwrap();
        let mut log = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
        let line = log.find(|line| line.contains("[GET /holds]")).unwrap();
        assert!(line.starts_with("phaseloop: loop 0 has been held for "), "{line}");
        assert!(child.wait().unwrap().success());
    });
}

#[cfg(feature = "tokio")]
#[test]
fn a_tokio_task_that_blocks_is_a_stall_with_its_line_and_any_label() {
    let (watched, stalls) = reporting(|| Runtime::builder().tokio());
    let (first, second, line) = (Gate::default(), watched.gate.clone(), line!() + 4);
    watched.on_loop(with!(first => || {
        tokio::spawn(async move {
            first.wait();
            phaseloop::observe::labelled("import", async { second.wait() }).await;
        });
    }));
    let stall = next(&stalls, |it| it.name == "a tokio task");
    assert_eq!(stall.location, None);
    assert_eq!(stall.place(), cfg!(target_os = "linux").then(Gate::place).as_deref());
    first.open();
    let stall = next(&stalls, |it| it.label() == Some("import"));
    assert_eq!(stall.location.unwrap().line(), line);
}

#[cfg(feature = "tokio")]
#[test]
fn tokio_tasks_that_are_busy_but_yield_do_not_hold_the_loop() {
    let watched = Watched::by(quiet_monitor(), || Runtime::builder().tokio());
    watched.on_loop(|| {
        tokio::spawn(async {
            loop {
                tokio::task::yield_now().await;
            }
        });
    });
    watched.once("it has long been busy, and is not held", |it| {
        number(&it["totals"]["phase_ms"]["poll"]) > 500.0 && number(&it["held_ms"]) < 100.0
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_stall_has_the_line_that_blocks_and_keeps_it_when_it_is_over() {
    let (watched, stalls) = reporting(Runtime::builder);
    for path in ["/holds/1", "/holds"] {
        watched.gate.0.store(false, SeqCst);
        let mut client = watched.request(path);
        let stall = next(&stalls, |it| it.label() == Some(&format!("GET {path}")));
        assert_eq!(stall.place(), Some(&*Gate::place()));
        assert!(stall.to_string().contains(&Gate::place()), "{stall}");
        watched.gate.open();
        client.reply();
    }
    let after = watched.once("it sleeps", |it| it["state"] == "asleep");
    let [row] = rows(&after["stalls"], "label", "GET /holds")[..] else { panic!("{after}") };
    assert_eq!(row["labels"], serde_json::json!(["GET /holds", "GET /holds/1"]));
    assert_eq!(row["stack"]["frames"][0]["place"], Gate::place());
    assert_eq!((&row["count"], &row["ongoing"]), (&2.into(), &false.into()));
    assert!(number(&row["took_ms"]) >= LIMIT.as_millis() as f64);
    assert_eq!(
        rows(&watched.loops()[0]["stalls"], "label", "GET /holds")[0]["took_ms"],
        row["took_ms"]
    );
}
