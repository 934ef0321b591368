//! The classic puzzles, as plain Rust. Each `check` is one or more of the 48 cases in
//! `cases/classic.jsonl`.

use phaseloop::Profile::{self, Browser, Node, PhaseBoundary};
use phaseloop::browser::{Element, message_channel};
use phaseloop::{Promise, fs, next_tick, set_immediate, set_timeout, time};
use std::cell::RefCell;
use support::{ms, virtual_runtime};

const EVERYWHERE: &[Profile] = &[PhaseBoundary, Node, Browser];
const ANY_NODE: &[Profile] = &[PhaseBoundary, Node];

thread_local! {
    static PRINTED: RefCell<Vec<&'static str>> = const { RefCell::new(Vec::new()) };
}

fn say(word: &'static str) {
    PRINTED.with_borrow_mut(|words| words.push(word));
}

/// `Promise.resolve().then(f)`
fn promise(f: impl FnOnce() + 'static) -> Promise<()> {
    Promise::resolve(()).then(|()| f())
}

#[track_caller]
fn check(profiles: &[Profile], program: impl Fn(), expected: &str) {
    for &profile in profiles {
        virtual_runtime(profile).run(&program).unwrap();
        assert_eq!(PRINTED.take().join(" "), expected, "{profile:?}");
    }
}

/// The same program on a machine that takes a millisecond to finish the script.
fn slowly(program: impl Fn()) -> impl Fn() {
    move || {
        program();
        time::busy(ms(1));
    }
}

#[test]
fn the_call_stack_alone() {
    check(EVERYWHERE, || ["1", "2", "3"].into_iter().for_each(say), "1 2 3");
}

#[test]
fn a_message_waits_for_the_script() {
    let program = || {
        let (near, far) = message_channel();
        near.post("message");
        say("1");
        far.on_message(say);
        say("2");
    };
    check(&[Browser], program, "1 2 message");
}

#[test]
fn two_delays() {
    let program = || {
        set_timeout(ms(2000), || say("long"));
        set_timeout(ms(1000), || say("short"));
        say("script");
    };
    check(EVERYWHERE, program, "script short long");
}

#[test]
fn two_timeouts_and_a_promise() {
    let program = || {
        set_timeout(ms(0), || {
            say("timeout1");
            promise(|| say("promise"));
        });
        set_timeout(ms(0), || say("timeout2"));
        say("script");
    };
    check(&[PhaseBoundary], program, "script timeout1 timeout2 promise");
    check(&[Node, Browser], program, "script timeout1 promise timeout2");
}

#[test]
fn a_promise_before_two_timeouts() {
    let program = || {
        set_timeout(ms(0), || say("timeout1"));
        set_timeout(ms(0), || say("timeout2"));
        promise(|| say("promise"));
        say("script");
    };
    check(EVERYWHERE, program, "script promise timeout1 timeout2");
}

#[test]
fn a_promise_in_a_timeout_and_a_timeout_in_a_promise() {
    let program = || {
        set_timeout(ms(0), || {
            say("timeout1");
            promise(|| say("promise1"));
        });
        promise(|| {
            say("promise2");
            set_timeout(ms(0), || say("timeout2"));
        });
    };
    check(&[PhaseBoundary], program, "promise2 timeout1 timeout2 promise1");
    check(&[Node, Browser], program, "promise2 timeout1 promise1 timeout2");
}

#[test]
fn script_start_script_end() {
    let program = || {
        say("start");
        set_timeout(ms(0), || say("timeout"));
        promise(|| say("promise1")).then(|()| say("promise2"));
        say("end");
    };
    check(EVERYWHERE, program, "start end promise1 promise2 timeout");
}

#[test]
fn a_tick_before_a_promise() {
    let program = || {
        promise(|| say("promise"));
        next_tick(|| say("tick"));
    };
    check(ANY_NODE, program, "tick promise");
}

#[test]
fn timeout_against_immediate_is_a_race() {
    let program = || {
        set_timeout(ms(0), || say("timeout"));
        set_immediate(|| say("immediate"));
    };
    check(ANY_NODE, program, "immediate timeout");
    check(ANY_NODE, slowly(program), "timeout immediate");
}

#[test]
fn setting_the_immediate_first_does_not_win_the_race() {
    let program = || {
        set_immediate(|| say("immediate"));
        set_timeout(ms(0), || say("timeout"));
        say("script");
    };
    check(ANY_NODE, slowly(program), "script timeout immediate");
}

#[test]
fn inside_a_file_callback_the_immediate_always_wins() {
    for work in [ms(0), ms(5)] {
        let program = || {
            fs::metadata(".").on_done(move |_| {
                set_timeout(ms(0), || say("timeout"));
                set_immediate(|| say("immediate"));
                time::busy(work);
            });
        };
        check(ANY_NODE, program, "immediate timeout");
    }
}

fn each_sets_the_other(first_in_the_timeout: fn()) {
    set_immediate(|| {
        say("immediate1");
        set_timeout(ms(0), || say("timeout1"));
    });
    set_timeout(ms(0), move || {
        first_in_the_timeout();
        say("timeout2");
        set_immediate(|| say("immediate2"));
    });
}

#[test]
fn an_immediate_and_a_timeout_that_each_set_the_other() {
    let program = || each_sets_the_other(|| ());
    check(ANY_NODE, program, "immediate1 timeout2 timeout1 immediate2");
    check(ANY_NODE, slowly(program), "timeout2 immediate1 immediate2 timeout1");
}

#[test]
fn the_same_with_a_tick() {
    let program = || each_sets_the_other(|| next_tick(|| say("tick")));
    check(&[PhaseBoundary], program, "immediate1 timeout2 timeout1 tick immediate2");
    check(&[Node], program, "immediate1 timeout2 tick timeout1 immediate2");
    check(ANY_NODE, slowly(program), "timeout2 tick immediate1 immediate2 timeout1");
}

#[test]
fn a_click_on_nested_elements() {
    let page = || {
        let outer = Element::new();
        let inner = outer.add_child();
        outer.observe_attributes(|_| say("mutate"));
        for element in [&inner, &outer] {
            let outer = outer.clone();
            element.on("click", move |_| {
                say("click");
                set_timeout(ms(0), || say("timeout"));
                promise(|| say("promise"));
                outer.set_attribute("data-x", "1");
            });
        }
        inner
    };
    let by_user = || page().dispatch_from_user("click");
    check(&[Browser], by_user, "click promise mutate click promise mutate timeout timeout");
    let by_script = || page().dispatch("click");
    check(&[Browser], by_script, "click click promise mutate promise timeout timeout");
}

#[test]
fn work_makes_a_timer_late() {
    let program = || {
        set_timeout(ms(10), || say(if time::elapsed() == ms(14) { "at-14" } else { "on-time" }));
        set_timeout(ms(9), || {
            say("work");
            time::busy(ms(5));
        });
    };
    check(ANY_NODE, program, "work at-14");
}

#[test]
fn a_delay_of_zero_is_not_four_milliseconds() {
    let program = || {
        set_timeout(ms(3), || say("three"));
        set_timeout(ms(1), || say("one"));
        set_timeout(ms(0), || say("zero"));
    };
    check(ANY_NODE, program, "one zero three");
    check(&[Browser], program, "zero one three");
}

#[test]
fn all_waiting_immediates_run_in_one_turn() {
    let program = || {
        set_timeout(ms(1), || say("timer"));
        set_immediate(|| {
            say("first");
            time::busy(ms(2));
            next_tick(|| say("tick"));
        });
        set_immediate(|| say("second"));
    };
    check(&[PhaseBoundary], program, "first second tick timer");
    check(&[Node], program, "first tick second timer");
}
