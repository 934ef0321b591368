//! What the ordering corpus cannot show of the `browser` module.

use super::*;
use phaseloop::browser::{Element, message_channel};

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
