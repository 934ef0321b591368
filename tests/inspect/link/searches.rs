//! What a search says, and what it costs.

use super::*;
use phaseloop::inspect::{Recorder, Schedule};
use phaseloop::{set_immediate, set_timeout, spawn_blocking};

/// Each client says its name and a number, `rounds` times. Returns what the server has read.
async fn talk(names: &[&'static str], rounds: usize) -> String {
    let (log, mut clients) = (Log::default(), Vec::new());
    let link = Link::to(echo_on_loop(&log)).unwrap();
    for &name in names {
        let stream = connect(&link).await;
        ask(&stream, "hello").await.unwrap();
        clients.push((name, stream));
    }
    log.take();
    link.reorder();
    let start = |(name, stream): (&'static str, TcpStream)| {
        spawn(async move {
            for round in 1..=rounds {
                ask(&stream, &format!("{name}{round}")).await.unwrap();
            }
        })
    };
    for client in Vec::from_iter(clients.iter().cloned().map(start)) {
        client.await.unwrap();
    }
    log.take().join(" ")
}

fn two_clients(builder: Builder) -> String {
    run(builder, talk(&["a", "b"], 2))
}

#[test]
#[cfg_attr(wine, ignore = "under Wine, its many socket calls are too slow")]
fn each_switch_allows_more_orders_and_the_fewest_come_first() {
    let orders = |switches| outcomes(Explorer::new().switches(switches), two_clients);
    assert_eq!(orders(0), ["a1 a2 b1 b2", "b1 b2 a1 a2"]);
    assert_eq!(orders(1), ["a1 a2 b1 b2", "a1 b1 b2 a2", "b1 a1 a2 b2", "b1 b2 a1 a2"]);
    assert_eq!(orders(2).len(), 6);

    let runs = Explorer::new().switches(1).explore(two_clients).runs();
    let found = Explorer::new().budget(runs).explore(two_clients);
    assert_eq!(Vec::from_iter(found.outcomes().keys().cloned()), orders(1));
    let ending = "the budget ran out after all runs whose switches and faults add up to 1 or less";
    assert!(found.to_string().ends_with(ending), "{found}");
}

#[test]
fn a_failure_tells_its_schedule_and_its_story() {
    let program = |builder| assert!(!two_clients(builder).starts_with("a1 b1"), "b came between");
    let said = panic_of(|| Explorer::new().explore(program));
    let story = "\n  (4 steps of set-up)\n  A1 -> a1\n  A2 -> b1\n  A2 <- b1\n  A2 -> b2\n";
    assert!(said.contains(": b came between") && said.contains(story), "{said}");
    assert!(said.contains("searches.rs"), "{said}");
    let schedule: Schedule = said.split('"').nth(1).unwrap().parse().unwrap();
    assert_eq!(panic_of(|| Explorer::new().replay(&schedule, program)), "b came between");
}

#[test]
fn a_story_shows_faults_times_and_the_text_in_a_binary_message() {
    let program = |builder| {
        run(builder, async {
            let link = Link::to(echo_on_loop(&Log::default())).unwrap();
            link.may_delay(1, MINUTE);
            link.may_cut(1);
            let client = connect(&link).await;
            let failed = ask(&client, "Q\0\0\0\x1bSELECT 1\n  FROM t\0\x1b[2J").await.is_err();
            (failed, time::elapsed())
        })
    };
    let found = Explorer::new().explore(program);
    let story = Explorer::new().examine(&found.outcomes()[&(true, MINUTE)], program).story;
    let ending = "\n  A1 -> DELAYED by 60s: SELECT 1 FROM t [2J\n  at 60s:\n  \
                  A1 -> CUT, and this is lost: SELECT 1 FROM t [2J\n";
    assert!(story.ends_with(ending), "{story}");
}

/// This is as it was first printed.
#[test]
fn a_stored_schedule_replays_as_it_did_and_says_so_if_it_no_longer_fits() {
    let schedule = "v2/1:1,2:1/b47c".parse().unwrap();
    assert_eq!(Explorer::new().replay(&schedule, two_clients), "a1 b1 a2 b2");
    for (names, rounds, why) in
        [(&["a"][..], 2, "ended before"), (&["a", "b", "c"], 2, "other messages")]
    {
        let said =
            panic_of(|| Explorer::new().replay(&schedule, |it| run(it, talk(names, rounds))));
        assert!(said.contains("does not fit the program") && said.contains(why), "{said}");
    }
    let said = panic_of(|| Explorer::new().replay(&"v2/0:2".parse().unwrap(), two_clients));
    assert!(said.contains("choice 0 has no answer 2"), "{said}");
}

#[test]
fn a_trace_has_the_messages_among_the_callbacks() {
    let traced = |builder: Builder| {
        let recorder = Recorder::new();
        run(builder.observer(recorder.clone()), async {
            let client = connect(&Link::to(echo_on_loop(&Log::default())).unwrap()).await;
            recorder.log(ask(&client, "ping").await.unwrap());
        });
        let trace = recorder.trace();
        let said = |it: &phaseloop::inspect::Callback| {
            it.label().map(str::to_owned).or(it.logs().first().cloned())
        };
        assert_eq!(
            Vec::from_iter(trace.callbacks().iter().filter_map(said)),
            ["A1 -> ping", "A1 <- ping", "ping"]
        );
    };
    traced(virtually());
    Explorer::new().replay(&Schedule::default(), traced);
}

#[test]
fn a_socket_is_a_gap_unless_it_goes_through_a_link() {
    let server = echo_outside();
    let with = |extra: &dyn Fn(&Link, SocketAddr)| {
        gaps(&Explorer::new().explore(|builder| {
            run(builder, async {
                let own = echo_on_loop(&Log::default());
                for link in [Link::to(own).unwrap(), Link::to(server).unwrap()] {
                    extra(&link, own);
                    ask(&connect(&link).await, "?").await.unwrap();
                }
            })
        }))
    };
    let direct = |address| drop(spawn(TcpStream::connect(address)));
    assert_eq!(with(&|_, _| ()), []);
    assert_eq!(with(&|link, _| drop(phaseloop::net::Socket::connect(link.local_addr()))), []);
    assert!(with(&|_, _| direct(server)).contains(&Gap::Outside));
    assert!(with(&|_, own| direct(own)).contains(&Gap::Outside));
    assert!(with(&|_, _| drop(TcpListener::bind("127.0.0.1:0"))).contains(&Gap::Outside));
    assert!(with(&|_, own| drop(phaseloop::net::UdpSocket::bind(own))).contains(&Gap::Outside));
    // A client outside the loop sends when it likes.
    let foreign = with(&|link, _| drop(std::net::TcpStream::connect(link.local_addr())));
    assert!(foreign.contains(&Gap::Outside));
}

#[test]
fn jobs_and_near_timers_still_race_beside_a_link() {
    let orders = |start: fn(&Log)| {
        outcomes(Explorer::new(), |builder| {
            run(builder, async {
                let log = Log::default();
                let client = connect(&Link::to(echo_on_loop(&log)).unwrap()).await;
                start(&log);
                for text in ["a", "b"] {
                    ask(&client, text).await.unwrap();
                }
                time::sleep(MINUTE).await;
                log.take().join(" ")
            })
        })
    };
    let job = |log: &Log| {
        let says = log.says("job");
        spawn_blocking(|| ()).on_done(move |_| says());
    };
    assert_eq!(orders(job), ["a b", "a b job", "a job b", "job a b"]);
    let timer = |log: &Log| {
        set_timeout(ms(0), log.says("timer"));
        let check = log.says("check");
        set_immediate(|| drop(set_immediate(check)));
    };
    assert_eq!(
        orders(timer),
        ["check a b timer", "check a timer b", "check timer a b", "timer check a b"]
    );
}

#[test]
#[cfg_attr(wine, ignore = "under Wine, its many socket calls are too slow")]
#[cfg_attr(unix, ignore = "slow: it passes thousands of messages")]
fn a_long_conversation_is_no_spin_and_an_endless_one_is_stopped() {
    assert!(Explorer::new().explore(|builder| run(builder, talk(&["a"], 1500))).is_complete());
    let found = Explorer::new().explore(|builder| run(builder, talk(&["a"], usize::MAX)));
    assert_eq!(gaps(&found), [Gap::Endless]);
    assert!(found.to_string().ends_with("under the schedule \"default\""), "{found}");
}

#[test]
fn a_time_limit_ends_a_search_and_a_run() {
    support::bounded(|| {
        let explorer = Explorer::new().switches(9).budget(usize::MAX).time_limit(ms(100));
        assert_eq!(gaps(&explorer.explore(|it| run(it, talk(&["a", "b", "c"], 9)))), [Gap::Time]);
        let slow = || drop(phaseloop::set_interval(MINUTE, |_| thread::sleep(ms(50))));
        let found = explorer.explore(|builder| builder.build().unwrap().run(slow).is_ok());
        assert_eq!((gaps(&found), found.outcomes().len()), (vec![Gap::Time], 0));
    });
}

/// `RUNS=10000 cargo test ..` makes a longer search.
#[test]
#[cfg(target_os = "linux")]
fn a_long_search_holds_its_memory_descriptors_and_threads_flat() {
    use std::cell::Cell;
    use support::allocator::live_bytes;
    support::in_own_process(|| {
        let count = |folder| std::fs::read_dir(folder).unwrap().count();
        let runs = std::env::var("RUNS").map_or(300, |count| count.parse().unwrap());
        let held = || (count("/proc/self/fd"), count("/proc/self/task"));
        let (before, made, early, most) = (held(), Cell::new(0), Cell::new(0), Cell::new(0));
        let found = Explorer::new().switches(9).budget(runs).explore(|builder| {
            assert_eq!(held(), before);
            most.set(most.get().max(live_bytes()));
            if made.replace(made.get() + 1) == runs / 10 {
                early.set(most.get());
            }
            run(builder, talk(&["a", "b", "c"], 2)).len()
        });
        let growth = (most.get() - early.get()) as usize;
        println!("{found}; it grew by {growth} bytes");
        assert!(found.runs() == runs && growth < 100 * runs, "{growth} bytes in {found}");
    });
}
