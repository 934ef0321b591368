//! The explorer, on programs whose orders are known.

use phaseloop::inspect::{Exploration, Explorer, Gap, Schedule};
use phaseloop::{Builder, Profile, fs, set_immediate, set_interval, set_timeout};
use phaseloop::{spawn_blocking, time};
use std::cell::Cell;
use std::panic::catch_unwind;
use std::rc::Rc;
use support::{Log, ms, with};

fn program(main: impl Fn(Log)) -> impl Fn(Builder) -> String {
    move |builder| {
        let log = Log::default();
        builder.build().unwrap().run(|| main(log.clone())).unwrap();
        log.take().join(" ")
    }
}

fn explore(main: impl Fn(Log)) -> Exploration<String> {
    Explorer::new().explore(program(main))
}

/// Every order of a complete search, each of which its schedule must replay, also from text.
fn orders(profile: Profile, main: impl Fn(Log)) -> Vec<String> {
    let (explorer, program) = (Explorer::new().profile(profile), program(main));
    let found = explorer.explore(&program);
    assert!(found.is_complete(), "{found}");
    for (order, schedule) in found.outcomes() {
        assert_eq!(&explorer.replay(&schedule.to_string().parse().unwrap(), &program), order);
    }
    found.outcomes().keys().cloned().collect()
}

fn timeout_and_immediate(log: Log) {
    set_timeout(ms(0), log.says("timer"));
    set_immediate(log.says("check"));
}

fn job(then: impl FnOnce() + 'static) {
    spawn_blocking(|| ()).on_done(|_| then());
}

#[test]
fn a_timeout_races_an_immediate() {
    for profile in [Profile::Node, Profile::PhaseBoundary] {
        assert_eq!(orders(profile, timeout_and_immediate), ["check timer", "timer check"]);
    }
    assert_eq!(orders(Profile::Browser, timeout_and_immediate), ["timer check"]);
}

#[test]
fn there_is_no_race_inside_a_file_callback() {
    let main = |log| fs::metadata(".").on_done(|_| timeout_and_immediate(log));
    assert_eq!(orders(Profile::Node, main), ["check timer"]);
}

#[test]
fn crossed_callbacks_have_the_three_orders_that_node_prints() {
    let main = |log: Log| {
        set_immediate(with!(log => move || {
            log.push("check-a");
            set_timeout(ms(0), log.says("timer-b"));
        }));
        set_timeout(ms(0), move || {
            log.push("timer-a");
            set_immediate(log.says("check-b"));
        });
    };
    let expected = [
        "check-a timer-a check-b timer-b",
        "check-a timer-a timer-b check-b",
        "timer-a check-a check-b timer-b",
    ];
    assert_eq!(orders(Profile::Node, main), expected);
}

#[test]
fn jobs_finish_in_any_order() {
    let main = |log: Log| ["a", "b", "c"].into_iter().for_each(|name| job(log.says(name)));
    assert_eq!(orders(Profile::Node, main), ["a b c", "a c b", "b a c", "b c a", "c a b", "c b a"]);
}

#[test]
fn a_pool_of_one_keeps_its_order() {
    let program = program(|log| ["a", "b"].into_iter().for_each(|name| job(log.says(name))));
    let found = Explorer::new().explore(|builder| program(builder.pool_threads(1)));
    assert_eq!(Vec::from_iter(found.outcomes().keys()), ["a b"]);
}

#[test]
fn a_job_may_finish_in_the_middle_of_a_sleep() {
    let main = |log: Log| {
        set_timeout(ms(500), log.says("500"));
        set_timeout(ms(700), log.says("700"));
        job(move || {
            log.push("job");
            set_timeout(ms(300), log.says("after"));
        });
    };
    let expected = [
        "500 700 job after",
        "500 job 700 after",
        "job 500 700 after",
        "job 500 after 700",
        "job after 500 700",
    ];
    assert_eq!(orders(Profile::Node, main), expected);
}

#[test]
fn a_program_that_reads_the_clock_gets_every_reading() {
    let main = |log: Log| {
        set_timeout(ms(10), move || {
            set_immediate(move || log.push(time::elapsed().as_millis()));
        });
    };
    assert_eq!(orders(Profile::Node, main), ["10", "11"]);
}

#[test]
fn ten_timers_take_few_runs() {
    let found = explore(|log| {
        for delay in (1..=10).rev() {
            set_timeout(ms(delay * 100), with!(log => move || log.push(delay)));
        }
    });
    assert_eq!(Vec::from_iter(found.outcomes().keys()), ["1 2 3 4 5 6 7 8 9 10"]);
    assert!(found.is_complete() && found.runs() < 200, "{found}");
}

#[test]
fn ten_racing_callbacks_take_under_a_thousand_runs() {
    let found = explore(|log| {
        for name in ["t1", "t2", "t3", "t4"] {
            set_timeout(ms(0), log.says(name));
        }
        for name in ["i1", "i2", "i3"] {
            set_immediate(log.says(name));
        }
        ["j1", "j2", "j3"].into_iter().for_each(|name| job(log.says(name)));
    });
    assert!(found.is_complete() && found.runs() < 1000, "{found}");
    assert!(found.outcomes().contains_key("t1 j3 i1 i2 i3 t2 t3 t4 j2 j1"));
}

#[test]
fn an_assertion_that_holds_by_luck_fails_with_its_schedule() {
    let lucky = |builder| assert_eq!(program(timeout_and_immediate)(builder), "check timer");
    let panic = catch_unwind(|| Explorer::new().explore(lucky)).unwrap_err();
    let message = panic.downcast_ref::<String>().unwrap();
    assert!(message.contains("timer check"), "{message}");

    let schedule: Schedule = message.split('"').nth(1).unwrap().parse().unwrap();
    assert!(catch_unwind(|| Explorer::new().replay(&schedule, lucky)).is_err());
    Explorer::new().replay(&Schedule::default(), lucky);
}

#[test]
fn a_search_is_complete_only_if_its_budget_was_enough() {
    let program = program(|log| ["a", "b", "c"].into_iter().for_each(|name| job(log.says(name))));
    let needed = Explorer::new().explore(&program).runs();
    for budget in 0..needed {
        let found = Explorer::new().budget(budget).explore(&program);
        assert_eq!((found.runs(), Vec::from_iter(found.gaps())), (budget, vec![Gap::Budget]));
        assert!(found.to_string().ends_with("incomplete: the budget ran out"));
    }
    assert!(Explorer::new().budget(needed).explore(&program).is_complete());
}

#[test]
#[cfg_attr(unix, ignore = "slow: it runs up to the limit")]
fn a_long_run_costs_more_of_the_budget() {
    let found = Explorer::new().budget(100).explore(program(|_| {
        for delay in 0..1000 {
            set_timeout(ms(delay % 3), || drop(set_timeout(ms(0), || ())));
        }
    }));
    assert!(found.runs() <= 10 && !found.is_complete(), "{found}");
}

#[test]
#[cfg_attr(unix, ignore = "slow: it runs up to the limit")]
fn an_endless_program_is_stopped() {
    let found = explore(|_| drop(set_interval(ms(5), |_| ())));
    assert!(found.outcomes().is_empty());
    assert_eq!(Vec::from_iter(found.gaps()), [Gap::Endless]);
}

#[test]
fn a_program_that_spins_for_a_timer_gets_it() {
    fn spin(done: Rc<Cell<bool>>, log: Log) {
        if done.get() { log.push("done") } else { drop(set_immediate(|| spin(done, log))) }
    }
    let found = Explorer::new().budget(50).explore(program(|log| {
        let done = Rc::new(Cell::new(false));
        set_timeout(ms(20), with!(done => move || done.set(true)));
        spin(done, log);
    }));
    assert_eq!(Vec::from_iter(found.outcomes().keys()), ["done"]);
    assert!(found.gaps().any(|gap| gap == Gap::Endless));
}

#[test]
fn a_program_that_does_not_repeat_is_found_out() {
    let runs = Cell::new(0);
    let found = explore(|log| {
        runs.set(runs.get() + 1);
        (0..runs.get()).for_each(|_| phaseloop::next_tick(|| ()));
        timeout_and_immediate(log);
    });
    assert!(found.gaps().any(|gap| gap == Gap::Unrepeatable), "{found}");
}

#[test]
fn another_thread_makes_the_search_incomplete() {
    let found = explore(|_| drop(phaseloop::remote()));
    assert_eq!(Vec::from_iter(found.gaps()), [Gap::Outside]);
}

#[test]
fn a_bad_schedule_says_what_a_good_one_is() {
    for bad in ["", "1", "1:x", "4:1,2:1", "1:1,1:2", "-1:1", "0:1/ab", "v2/0:1/xyz"] {
        let error = bad.parse::<Schedule>().unwrap_err().to_string();
        assert!(error.contains(&format!("{bad:?}")) && error.contains("0:1,4:2"), "{error}");
    }
}

#[test]
fn a_schedule_that_does_not_fit_says_so() {
    for (schedule, why) in [("0:1,90:1", "ended before its choice 90"), ("0:7", "has no answer 7")]
    {
        let program = program(|log| ["a", "b"].into_iter().for_each(|name| job(log.says(name))));
        let replay = Explorer::new().examine(&schedule.parse().unwrap(), &program);
        assert_eq!(replay.outcome, "b a");
        assert!(replay.misfit.unwrap().contains(why));
        let replay = || Explorer::new().replay(&schedule.parse().unwrap(), &program);
        assert!(catch_unwind(std::panic::AssertUnwindSafe(replay)).is_err());
    }
}

fn late_timeout_and_immediate(log: Log) {
    set_timeout(ms(5), log.says("timer"));
    set_immediate(log.says("check"));
}

#[test]
fn a_stall_lets_a_longer_timeout_win_and_the_summary_says_what_was_tried() {
    for (stall, orders) in [(0, 1), (4, 1), (5, 2), (10, 2)] {
        let found = Explorer::new().stall(ms(stall)).explore(program(late_timeout_and_immediate));
        assert_eq!(found.outcomes().len(), orders);
        let ending = format!("assuming no stall over {} ms; the search was complete", stall.max(1));
        assert!(found.to_string().ends_with(&ending), "{found}");
    }
}

#[test]
fn a_search_that_leaves_out_further_stalls_says_so() {
    let found = Explorer::new().stall(ms(10)).budget(5000).explore(program(|log| {
        for delay in [100, 200, 300] {
            set_timeout(
                ms(delay),
                with!(log => move || drop(set_timeout(ms(1000), log.says("x")))),
            );
        }
    }));
    let ending = "assuming at most 1 stall of 2 to 10 ms in a run; the search was complete";
    assert!(found.to_string().ends_with(ending), "{found}");
}

#[test]
fn a_stall_of_any_length_ends_by_the_budget() {
    let explorer = Explorer::new().stall(std::time::Duration::MAX).budget(50);
    let found = explorer.explore(program(late_timeout_and_immediate));
    assert_eq!(Vec::from_iter(found.gaps()), [Gap::Budget]);
}

/// These are as version 0.1.0 printed them.
#[test]
fn stored_schedules_replay_as_they_did() {
    let program = program(|log| {
        set_timeout(ms(0), log.says("t0"));
        set_timeout(ms(3), log.says("t3"));
        set_immediate(log.says("check"));
        job(with!(log => move || drop(set_timeout(ms(1), log.says("after-job")))));
        job(log.says("job"));
    });
    let stored = [
        ("2:2", "check job t0 after-job t3"),
        ("3:1,5:1", "check t0 after-job job t3"),
        ("2:2,3:1", "check t0 job after-job t3"),
        ("2:2,3:1,4:2,8:1,9:1", "check t0 t3 after-job job"),
        ("default", "job check t0 after-job t3"),
        ("0:1,3:1,5:1", "t0 check after-job job t3"),
        ("0:1,2:2", "t0 check job after-job t3"),
        ("1:1,3:1,4:1,5:1", "t0 check t3 after-job job"),
        ("0:1", "t0 job check after-job t3"),
    ];
    for (schedule, order) in stored {
        for explorer in [Explorer::new(), Explorer::new().stall(ms(10))] {
            assert_eq!(explorer.replay(&schedule.parse().unwrap(), &program), order, "{schedule}");
        }
    }
}

#[test]
fn an_animation_frame_makes_the_search_incomplete() {
    let found = explore(|_| drop(phaseloop::browser::request_animation_frame(|_| ())));
    assert_eq!(Vec::from_iter(found.gaps()), [Gap::Frames]);
}

#[test]
fn a_hundred_thousand_timers_are_too_many_to_vary() {
    let found = Explorer::new().budget(1).explore(program(|log| {
        (0..100_000).for_each(|delay| drop(set_timeout(ms(delay % 50), || ())));
        set_timeout(ms(100), log.says("last"));
    }));
    assert_eq!(Vec::from_iter(found.outcomes().keys()), ["last"]);
    assert_eq!(Vec::from_iter(found.gaps()), [Gap::Budget, Gap::TooLarge]);
}

/// Four jobs on a pool of their own, and then one on the loop's, which has `threads`.
fn two_pools(threads: usize) -> impl Fn(Builder) -> String {
    let main = |log: Log| {
        let own = phaseloop::ThreadPool::new(8);
        for name in ["a", "b", "c", "d"] {
            own.spawn(|| ()).on_done(with!(log => move |_| log.push(name)));
        }
        spawn_blocking(|| ()).on_done(move |_| log.push("shared"));
    };
    move |builder| program(main)(builder.pool_threads(threads))
}

#[test]
fn the_jobs_of_a_thread_pool_take_no_thread_of_the_loops() {
    for threads in [1, 4] {
        let found = Explorer::new().explore(two_pools(threads));
        assert!(found.is_complete());
        assert_eq!(found.outcomes().len(), 5 * 4 * 3 * 2);
        for (outcome, schedule) in found.outcomes() {
            let stored: Schedule = schedule.to_string().parse().unwrap();
            assert_eq!(&Explorer::new().replay(&stored, two_pools(threads)), outcome);
        }
        assert!(found.outcomes()["shared a b c d"].to_string().starts_with("v2/"));
    }
}

#[test]
fn schedules_of_version_1_replay_as_they_did_with_a_thread_pool() {
    let stored = [
        (1, "default", "a b c d shared"),
        (2, "0:1,1:1,2:1,3:1", "b c d shared a"),
        (2, "1:1,2:1", "a c d b shared"),
        (4, "0:3,1:3,2:2,3:1", "d shared c b a"),
        (4, "0:2,1:1,3:1", "c b a shared d"),
        (4, "1:2,2:1,3:1", "a d c shared b"),
    ];
    for (threads, schedule, outcome) in stored {
        assert_eq!(Explorer::new().replay(&schedule.parse().unwrap(), two_pools(threads)), outcome);
    }
}
