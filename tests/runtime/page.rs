//! What the ordering corpus cannot show of the `browser` module.

use super::*;
use phaseloop::browser::{AnimationFrame, Element, Event, MutationObserver};
use phaseloop::browser::{message_channel, queue_task, request_animation_frame};
use std::cell::RefCell;
use std::rc::Rc;

#[test]
fn an_event_knows_its_elements_and_can_be_stopped() {
    let lines =
        logged(|log| {
            let outer = Element::new();
            let middle = outer.add_child();
            let inner = middle.add_child();
            outer.on("click", |_| unreachable!());
            middle.on("keydown", |_| unreachable!());
            middle.on("click", |event| event.stop_propagation());
            let expected = (inner.clone(), middle.clone());
            middle.on("click", with!(log => move |event| {
            log.push((event.target(), event.current_target()) == (&expected.0, &expected.1));
        }));
            inner.dispatch("click");
        });
    assert_eq!(lines, ["true"]);
}

#[test]
fn an_observer_gets_every_write_in_one_call() {
    let lines = logged(|log| {
        let element = Element::new();
        element.observe_attributes(with!(log => move |records| {
            let writes: Vec<_> = records.iter().map(|it| (it.attribute_name(), it.old_value())).collect();
            log.push(format!("{writes:?}"));
        }));
        element.set_attribute("a", "1");
        element.set_attribute("a", "2");
        assert_eq!(element.attribute("a").unwrap(), "2");
    });
    assert_eq!(lines, [r#"[("a", None), ("a", Some("1"))]"#]);
}

#[test]
fn messages_go_both_ways_in_the_poll_phase() {
    let lines = logged(|log| {
        let (near, far) = message_channel::<u32>();
        near.on_message(
            with!(log => move |number| log.push(format!("{number} in {}", current_phase()))),
        );
        far.on_message(with!(far => move |number| far.post(number + 1)));
        near.post(1);
    });
    assert_eq!(lines, ["2 in poll"]);
}

#[test]
fn an_event_goes_down_then_up_until_it_is_stopped() {
    let orders = [
        ("never", "outer down, inner down, inner up, inner again, outer up"),
        ("outer down", "outer down"),
        ("inner up", "outer down, inner down, inner up, inner again"),
    ];
    let immediate = ("inner up", "outer down, inner down, inner up", true);
    let cases = orders.map(|(stop, order)| (stop, order, false)).into_iter().chain([immediate]);
    for (stop_at, order, is_immediate) in cases {
        let (outer, heard) = (Element::new(), Rc::new(RefCell::new(Vec::new())));
        let inner = outer.add_child();
        let listener = |name: &'static str| {
            let heard = heard.clone();
            move |event: &Event| {
                heard.borrow_mut().push(name);
                match (name == stop_at, is_immediate) {
                    (true, true) => event.stop_immediate_propagation(),
                    (true, false) => event.stop_propagation(),
                    (false, _) => {}
                }
            }
        };
        outer.on("click", listener("outer up"));
        inner.on("click", listener("inner up"));
        inner.on("click", listener("inner again"));
        inner.on_capture("click", listener("inner down"));
        outer.on_capture("click", listener("outer down"));
        inner.dispatch("click");
        assert_eq!(heard.borrow().join(", "), order);
    }
}

#[test]
fn an_observer_gets_each_write_once_and_none_after_it_disconnects() {
    let calls = Rc::new(RefCell::new(Vec::new()));
    let (a, b) = (Element::new(), Element::new());
    let seen = calls.clone();
    let observer = MutationObserver::new(move |records| {
        seen.borrow_mut().push(records.iter().map(|it| it.target().clone()).collect::<Vec<_>>());
    });
    phaseloop::run(|| {
        [&a, &b, &a].into_iter().for_each(|element| observer.observe(element));
        a.set_attribute("x", "taken");
        assert_eq!(observer.take_records().len(), 1);
        b.set_attribute("x", "1");
        a.set_attribute("x", "2");
    })
    .unwrap();
    phaseloop::run(|| {
        a.set_attribute("x", "dropped");
        observer.disconnect();
        b.set_attribute("x", "unheard");
    })
    .unwrap();
    assert_eq!(*calls.borrow(), [[b, a]]);
}

#[test]
fn an_observer_whose_records_were_never_delivered_is_freed() {
    let held = Rc::new(());
    let result = phaseloop::try_run(|| {
        let (element, held) = (Element::new(), held.clone());
        element.observe_attributes(move |_| drop(held.clone()));
        element.set_attribute("x", "1");
        Err(phaseloop::Reason::msg("before the drain"))
    });
    assert!(result.is_err());
    assert_eq!(Rc::strong_count(&held), 1);
}

#[test]
fn an_element_acts_on_its_own_loop_and_does_nothing_once_that_is_gone() {
    let (mut runtime, log) = (virtual_runtime(Profile::Browser), Log::default());
    let element = runtime.enter(Element::new).unwrap();
    element.on("click", with!(log => move |_| log.push("click")));
    element.observe_attributes(|_| unreachable!());
    element.dispatch_from_user("click");
    runtime.run(|| ()).unwrap();
    drop(runtime);
    element.dispatch_from_user("click");
    element.set_attribute("a", "1");
    assert_eq!(log.take(), ["click"]);
}

#[test]
fn a_task_has_a_checkpoint_after_each_callback_and_asks_for_the_next_only_then() {
    for profile in [Profile::Browser, Profile::PhaseBoundary] {
        let log = Log::default();
        let callbacks = (1..=2).map(with!(log => move |number| {
            log.push(format!("asked {number}"));
            with!(log => move || queue_microtask(log.says("microtask")))
        }));
        virtual_runtime(profile).run(|| queue_task(callbacks)).unwrap();
        assert_eq!(log.take(), ["asked 1", "microtask", "asked 2", "microtask"]);
    }
}

fn on_page(main: impl FnOnce(&Log)) -> Vec<String> {
    let log = Log::default();
    virtual_runtime(Profile::Browser).run(|| main(&log)).unwrap();
    log.take()
}

fn frame(log: &Log, name: &'static str) -> AnimationFrame {
    request_animation_frame(with!(log => move |time| log.push(format!("{name} {time:?}"))))
}

#[test]
fn a_frame_runs_its_callbacks_as_a_batch_and_a_nested_one_waits() {
    let lines = on_page(|log| {
        request_animation_frame(with!(log => move |_| {
            frame(&log, "nested");
            set_timeout(ms(0), log.says("timeout of the frame"));
            queue_microtask(log.says("microtask"));
            time::busy(ms(5));
        }));
        set_timeout(ms(16), log.says("timeout at 16"));
        set_timeout(ms(5), with!(log => move || drop(frame(&log, "second"))));
    });
    assert_eq!(
        lines,
        ["timeout at 16", "microtask", "second 16ms", "timeout of the frame", "nested 32ms"]
    );
}

#[test]
fn a_cleared_frame_callback_neither_runs_nor_keeps_the_loop_alive() {
    let lines = on_page(|log| {
        let later = Rc::new(RefCell::new(None::<AnimationFrame>));
        request_animation_frame(with!(later, log => move |_| {
            later.take().unwrap().clear();
            (0..100_000).for_each(|_| frame(&log, "WRONG").clear());
        }));
        later.replace(Some(frame(log, "WRONG")));
        phaseloop::on_before_exit(with!(log => move || log.push(now_ms())));
    });
    assert_eq!(lines, ["16"]);
}

#[test]
fn frames_keep_their_pace_and_do_not_nest_their_timers() {
    fn animate(left: u32, log: Log) {
        request_animation_frame(move |_| match left {
            0 => drop(set_timeout(ms(0), move || log.push(now_ms()))),
            _ => animate(left - 1, log),
        });
    }
    assert_eq!(on_page(|log| animate(9, log.clone())), ["160"]);
}

#[test]
fn a_panic_in_a_frame_leaves_the_rest_for_the_next_run() {
    let (log, mut runtime) = (Log::default(), virtual_runtime(Profile::Browser));
    let main = || {
        request_animation_frame(|_| panic!("boom"));
        frame(&log, "rest");
    };
    assert!(catch_unwind(AssertUnwindSafe(|| runtime.run(main))).is_err());
    runtime.run(|| ()).unwrap();
    assert_eq!(log.take(), ["rest 32ms"]);
}

#[test]
fn a_dropped_runtime_drops_its_frame_callbacks() {
    let (held, mut runtime) = (Rc::new(()), virtual_runtime(Profile::Browser));
    let request = || request_animation_frame(with!(held => move |_| drop(held)));
    let handle = runtime.enter(request).unwrap();
    drop(runtime);
    assert_eq!(Rc::strong_count(&held), 1);
    handle.clear();
}

#[test]
fn messages_for_a_port_that_can_get_no_handler_are_not_kept() {
    logged(|_| {
        let ((near, far), message) = (message_channel(), Rc::new(()));
        near.post(message.clone());
        drop(far.clone());
        assert_eq!(Rc::strong_count(&message), 2);
        drop(far);
        near.post(message.clone());
        assert_eq!(Rc::strong_count(&message), 1);
    });
}

#[test]
fn a_page_may_be_very_deep_and_have_very_many_observers() {
    let lines = logged(|log| {
        let root = Element::new();
        root.on("click", with!(log => move |_| log.push("bubbled")));
        (0..100_000).fold(root.clone(), |parent, _| parent.add_child()).dispatch("click");

        let observers = (0..100_000).map(|_| MutationObserver::new(|_| unreachable!()));
        let observers = Vec::from_iter(observers.inspect(|observer| observer.observe(&root)));
        observers.iter().for_each(MutationObserver::disconnect);
        root.set_attribute("unheard", "");
    });
    assert_eq!(lines, ["bubbled"]);
}

#[test]
fn a_pages_tasks_keep_their_order_among_timeouts_and_are_never_slowed_down() {
    fn chain(left: u32, log: Log) {
        queue_task([move || match left {
            0 => drop(set_timeout(ms(0), move || log.push(now_ms()))),
            _ => chain(left - 1, log),
        }]);
    }
    let lines = on_page(|log| {
        queue_task([log.says("first")]);
        set_timeout(ms(0), log.says("timeout"));
        queue_task([log.says("last")]);
        chain(20, log.clone());
    });
    assert_eq!(lines, ["first", "timeout", "last", "0"]);
}
