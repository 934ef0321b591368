//! What the ordering corpus cannot show of the `browser` module.

use super::*;
use phaseloop::browser::{Element, Event, MutationObserver, message_channel};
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
