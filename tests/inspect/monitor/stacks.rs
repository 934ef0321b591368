//! `/stacks`: where tasks wait, and what holds a loop.

use super::*;
use phaseloop::observe::labelled;
use phaseloop::{Promise, Runtime};
use std::future::poll_fn;
use std::sync::atomic::AtomicUsize;
use std::task::Poll;

/// The program's places in each stack of a group, innermost first.
fn places(group: &Value) -> Vec<Vec<String>> {
    group["stacks"].as_array().unwrap().iter().map(places_in).collect()
}

fn places_in(stack: &Value) -> Vec<String> {
    let frames = stack["frames"].as_array().into_iter().flatten();
    frames.filter_map(|frame| Some(frame["place"].as_str()?.to_owned())).collect()
}

/// The caller's file with each of `lines`, as debug information has it.
fn at<const N: usize>(lines: [u32; N]) -> Vec<String> {
    lines.map(|line| format!("{}:{line}", file!().replace('\\', "/"))).into()
}

const NAP_LINE: u32 = line!() + 2;
async fn nap() {
    time::sleep(Duration::from_secs(3600)).await;
}

#[test]
fn equal_waits_are_one_group_with_each_await_and_the_libraries_apart() {
    let (watched, line) = (Watched::new(), line!() + 3);
    watched.on_loop(|| {
        for id in 0..30 {
            spawn(labelled(format!("job {id}"), async { nap().await }));
        }
    });
    let answer = watched.stacks_once("all wait", |it| it["waiting"][0]["count"] == 30);
    let group = &answer["waiting"][0];
    assert_eq!(places(group), [at([NAP_LINE, line])]);
    assert_eq!((&group["label"], &group["other_labels"]), (&"job 0".into(), &20.into()));
    assert!(group["stacks"][0]["inside"].to_string().contains("time/sleep.rs"), "{group}");
    assert!(!group["stacks"][0]["library_frames"].to_string().contains("tests/"), "{group}");
    assert_eq!(answer["held"], Value::Null);
}

#[test]
fn a_task_that_waits_for_two_things_has_both_lines() {
    let (watched, line) = (Watched::new(), line!() + 4);
    watched.on_loop(|| {
        let (promise, resolver) = Promise::<()>::with_resolvers();
        let first = async move {
            promise.await.map(|()| resolver).ok();
        };
        spawn(futures_lite::future::or(first, nap()));
    });
    let answer = watched.stacks();
    assert_eq!(places(&answer["waiting"][0]), [at([line]), at([NAP_LINE])]);
}

#[test]
fn a_future_that_keeps_the_waker_itself_is_inside_no_library_and_a_timeout_comes_second() {
    let (watched, line) = (Watched::new(), line!() + 2);
    let keep_waker = |cx: &mut std::task::Context<'_>| {
        std::mem::forget(cx.waker().clone());
        Poll::<()>::Pending
    };
    let timed =
        async move { futures_lite::future::or(time::sleep(PATIENCE), poll_fn(keep_waker)).await };
    watched.on_loop(|| spawn(timed).set_ref(false));
    let stack = &watched.stacks()["waiting"][0]["stacks"][0];
    assert_eq!((&places_in(stack)[..1], &stack["inside"]), (&at([line])[..], &Value::Null));
}

#[test]
fn a_request_that_nothing_can_wake_is_listed_with_no_line_and_none_of_its_data() {
    let watched = Watched::new();
    let _client = watched.request("/waits?token=secret");
    let answer = watched.stacks_once("it waits", |it| it.to_string().contains("GET /waits"));
    let [request] = rows(&answer["waiting"], "label", "GET /waits")[..] else { panic!("{answer}") };
    assert_eq!(places(request).len(), 0);
    assert!(!answer.to_string().contains("secret"));
}

#[test]
fn being_asked_makes_no_task_look_busy() {
    let watched = Watched::new();
    watched.on_loop(|| drop(spawn(labelled("export", nap()))));
    let idle = |it: &Value| {
        rows(&it["waiting"], "label", "export").first().map(|it| number(&it["idle_ms"]))
    };
    watched.once("it has waited", |it| idle(it) > Some(100.0));
    let before = idle(&watched.loops()[0]);
    assert!(idle(&watched.stacks()) >= before && idle(&watched.loops()[0]) >= before);
}

#[test]
fn many_tasks_are_all_counted_and_the_loop_turns_between_a_few_of_them() {
    const TASKS: usize = 20_000;
    let watched = Watched::new();
    let (this_turn, most) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    watched.on_loop(with!(this_turn => move || {
        for _ in 0..TASKS {
            let mut waker = None;
            spawn(poll_fn(with!(this_turn => move |cx| {
                this_turn.fetch_add(usize::from(waker.replace(cx.waker().clone()).is_some()), SeqCst);
                Poll::<()>::Pending
            })));
        }
    }));
    watched.once("it sleeps", |it| it["state"] == "asleep");
    watched.on_loop(with!(most => move || {
        phaseloop::on_check(move |_| _ = most.fetch_max(this_turn.swap(0, SeqCst), SeqCst));
    }));
    let answer = watched.stacks();
    // On a loaded machine, the time limit may leave some unasked.
    let all = [&answer["waiting"], &answer["unseen"]].map(|it| it.as_array().unwrap());
    let counted: f64 = all.into_iter().flatten().map(|it| number(&it["count"])).sum();
    assert_eq!(counted, number(&watched.loops()[0]["totals"]["tasks"]));
    assert!((1..=512).contains(&most.load(SeqCst)), "{most:?}");
}

#[test]
fn a_limit_leaves_out_more_of_the_same_and_says_how_many() {
    let watched = Watched::new();
    watched.on_loop(|| (0..100).for_each(|_| drop(spawn(nap()))));
    watched.on_loop(|| drop(spawn(labelled("the odd one", nap()))));
    watched.once("it sleeps", |it| it["state"] == "asleep");
    let answer: Value = serde_json::from_slice(&watched.get("/stacks?limit=5").body).unwrap();
    assert_eq!(rows(&answer["loops"][0]["waiting"], "label", "the odd one").len(), 1, "{answer}");
    let unseen = &answer["loops"][0]["unseen"][0];
    assert_eq!(number(&unseen["count"]), number(&watched.loops()[0]["totals"]["tasks"]) - 5.0);
    assert!(unseen["what"].to_string().contains("past the limit"), "{unseen}");
}

#[test]
fn a_loop_that_is_not_running_says_so() {
    let monitor = quiet_monitor();
    let mut runtime = Runtime::builder().observer(monitor.observer()).build().unwrap();
    runtime.enter(|| spawn(nap())).unwrap();
    for _ in 0..2 {
        let reply = ask(monitor.local_addr().unwrap(), get("/stacks"));
        assert!(reply.text().contains("not asked: the loop is not running"), "{}", reply.text());
    }
    assert_eq!(runtime.remote().backlog(), 1);
}

#[cfg(feature = "tokio")]
#[test]
fn tokios_idle_tasks_are_counted_as_unseen() {
    let watched = Watched::by(quiet_monitor(), || Runtime::builder().tokio());
    watched.on_loop(|| (0..7).for_each(|_| drop(tokio::spawn(pending::<()>()))));
    let unseen = &watched.stacks()["unseen"][0];
    assert!(unseen["count"] == 7 && unseen["what"].to_string().contains("tokio"), "{unseen}");
}

#[cfg(feature = "tokio")]
#[test]
fn requests_that_wait_for_a_tokio_mutex_have_its_line_and_keep_their_turns() {
    static LOCK: tokio::sync::Mutex<u32> = tokio::sync::Mutex::const_new(0);
    const LINE: u32 = line!() + 2;
    async fn take_a_number(_: Request) -> Result<Response, phaseloop::Reason> {
        let mut number = LOCK.lock().await;
        *number += 1;
        Ok(Response::new(number.to_string().into()))
    }
    let (watched, held) =
        (Watched::by(quiet_monitor(), || Runtime::builder().tokio()), LOCK.blocking_lock());
    let service = watched
        .on_loop(|| Server::listen("127.0.0.1:0", take_a_number).unwrap().local_addr().unwrap());
    let clients = [1, 2, 3].map(|count| {
        let mut client = Client::connect(service);
        client.send(get(&format!("/{count}")));
        let answer = watched.stacks_once("it waits", |it| {
            it["waiting"][0]["label"] == "GET /1" && it["waiting"][0]["count"] == count
        });
        assert_eq!(places(&answer["waiting"][0]), [at([LINE])]);
        client
    });
    drop(held);
    assert_eq!(clients.map(|mut client| client.reply().text().to_owned()), ["1", "2", "3"]);
}

#[cfg(not(target_os = "linux"))]
#[test]
fn a_held_loop_says_why_it_has_no_stack() {
    let watched = Watched::new();
    let _client = watched.request("/holds");
    let answer = watched.stacks_once("it is held", |it| it["held"]["label"] == "GET /holds");
    assert!(answer["held"]["unknown"].to_string().contains("only on Linux"), "{answer}");
}

#[cfg(target_os = "linux")]
mod held {
    use super::*;
    use std::io::{Read, Write};
    use std::net::{TcpListener, TcpStream};

    /// What `/stacks` says of the loop while the callback `hold` holds it.
    fn held_by(watched: &Watched, hold: impl FnOnce() + Send + 'static) -> Value {
        watched.on_loop(|| drop(set_immediate(hold)));
        let is_held = |it: &Value| it["held"]["name"] == "set_immediate";
        watched.stacks_once("it is held", is_held)["held"].take()
    }

    #[test]
    fn a_hot_loop_has_its_line_and_not_the_code_that_started_the_loop() {
        let watched = Watched::new();
        let (gate, line) = (watched.gate.0.clone(), line!() + 1);
        let held = held_by(&watched, move || while !gate.load(SeqCst) {});
        assert_eq!(places_in(&held["stack"]), at([line]), "{held}");
        assert_eq!(held["blocked_in"], Value::Null);
    }

    #[test]
    fn a_wait_for_a_lock_has_its_line_and_goes_on() {
        let (watched, lock) = (Watched::new(), Arc::new(std::sync::Mutex::new(0)));
        let (guard, line) = (lock.lock().unwrap(), line!() + 1);
        let held = held_by(&watched, with!(lock => move || *lock.lock().unwrap() += 1));
        assert_eq!((places_in(&held["stack"]), &held["blocked_in"]), (at([line]), &"futex".into()));
        assert_eq!(*guard, 0);
        drop(guard);
        assert_eq!(watched.on_loop(move || *lock.lock().unwrap()), 1);
    }

    #[test]
    fn a_read_that_a_signal_would_fail_is_named_and_left_alone() {
        let (watched, listener) = (Watched::new(), TcpListener::bind("127.0.0.1:0").unwrap());
        let mut reader = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        reader.set_read_timeout(Some(PATIENCE)).unwrap();
        let (report, result) = mpsc::channel();
        held_by(&watched, move || report.send(reader.read(&mut [0])).unwrap());
        let held = &watched.stacks()["held"];
        assert_eq!((&held["blocked_in"], &held["stack"]), (&"recvfrom".into(), &Value::Null));
        assert!(held["unknown"].to_string().contains("a signal could"), "{held}");
        assert_eq!(watched.get("/profile?ms=100").status, 200);
        listener.accept().unwrap().0.write_all(b"x").unwrap();
        assert_eq!(result.recv().unwrap().unwrap(), 1);
    }

    #[test]
    fn a_program_keeps_its_own_handler_of_the_signal() {
        use phaseloop::signal::{self, Signal};
        support::in_own_process(|| {
            let (watched, heard) = (Watched::new(), Gate::default());
            let urgent = Signal::from_raw(libc::SIGURG);
            watched.on_loop(
                with!(heard => move || drop(signal::on(urgent, move |_| heard.open()).unwrap())),
            );
            let gate = watched.gate.clone();
            let held = held_by(&watched, move || gate.wait());
            assert!(held["unknown"].to_string().contains("a handler of its own"), "{held}");
            assert_eq!(watched.get("/profile?ms=1").status, 500);
            watched.gate.open();
            watched.on_loop(|| ());
            assert!(!heard.is_open());
        });
    }
}
