//! Idle, prepare and check hooks.

use super::*;
use phaseloop::{Hook, on_check, on_idle, on_prepare};

#[test]
fn an_idle_hook_runs_every_turn_and_keeps_poll_from_sleeping_even_unreferenced() {
    let lines = logged(|log| {
        set_timeout(ms(100), with!(log => move || log.push(format!("timer at {}", now_ms()))));
        let mut left = 3;
        let hook = on_idle(with!(log => move |hook| {
            log.push(format!("idle at {}", now_ms()));
            left -= 1;
            if left == 0 {
                hook.clear();
            }
        }));
        hook.set_ref(false);
    });
    assert_eq!(lines, ["idle at 0", "idle at 0", "idle at 0", "timer at 100"]);
}

#[test]
fn an_idle_hook_starves_no_timer() {
    each_profile(|mut runtime, _| {
        let main = || {
            let hook = on_idle(|_| ());
            set_timeout(ms(5), move || hook.clear());
        };
        runtime.run(main).unwrap();
    });
}

#[test]
fn the_sleep_is_worked_out_after_prepare() {
    let lines = logged(|log| {
        let far = set_timeout(ms(500), log.says("far"));
        on_prepare(with!(log => move |hook| {
            set_timeout(ms(7), with!(log => move || log.push(now_ms())));
            far.set_ref(false);
            hook.clear();
        }));
    });
    assert_eq!(lines, ["7"]);
    bounded(|| run(|| drop(on_prepare(|hook| hook.set_ref(false)))).unwrap());
}

#[test]
fn hooks_may_clear_and_add_hooks_while_their_phase_is_walked() {
    let lines = logged(|log| {
        let once = |name| with!(log => move |hook: &Hook| (log.push(name), hook.clear()).0);
        let victim = Rc::new(Cell::new(None::<Hook>));
        let (first, late) = (once("first"), once("added"));
        on_check(with!(victim, log => move |hook| {
            first(hook);
            victim.take().unwrap().clear();
            on_check(late.clone());
            set_immediate(log.says("next turn's immediate"));
        }));
        victim.set(Some(on_check(once("cleared"))));
        on_check(once("third"));
        set_immediate(|| ());
    });
    assert_eq!(lines, ["first", "third", "next turn's immediate", "added"]);
}

#[test]
fn an_unreferenced_hook_keeps_nothing_alive() {
    let lines = logged(|log| {
        for hook in [on_idle(|_| unreachable!()), on_check(|_| unreachable!())] {
            log.push(hook.has_ref());
            hook.set_ref(false);
            log.push(hook.has_ref());
        }
    });
    assert_eq!(lines, ["true", "false", "true", "false"]);
}
