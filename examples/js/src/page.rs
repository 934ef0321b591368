//! The `browser` module's elements, observers and ports. JavaScript knows each by its index.

use crate::host::{Callback, HOST, Host};
use crate::native::Native;
use crate::schedule::spend_turn;
use phaseloop::browser::{
    Element, Event, MessagePort, MutationObserver, MutationRecord, message_channel,
};
use rquickjs::convert::List;
use rquickjs::{Ctx, Result};
use scoped_tls_hkt::scoped_thread_local;
use std::cell::RefCell;

#[derive(Default)]
pub struct Page {
    elements: RefCell<Vec<Element>>,
    observers: RefCell<Vec<MutationObserver>>,
    /// The two ends of a channel are at an even index and the next.
    ports: RefCell<Vec<MessagePort<Callback>>>,
}

/// Calls a listener with its target's index, and returns how it stopped the event, if it did.
type CallListener<'a> = dyn Fn(&Callback, usize) -> Option<String> + 'a;

// A click from script calls listeners while JavaScript is running, which cannot be entered twice.
scoped_thread_local!(static CALL_FROM_SCRIPT: for<'a> &'a CallListener<'a>);

fn add<T>(list: fn(&Host) -> &RefCell<Vec<T>>, item: T) -> usize {
    HOST.with(|host| {
        list(host).borrow_mut().push(item);
        list(host).borrow().len() - 1
    })
}

fn element(index: usize) -> Element {
    HOST.with(|host| host.page.elements.borrow()[index].clone())
}

fn observer(index: usize) -> MutationObserver {
    HOST.with(|host| host.page.observers.borrow()[index].clone())
}

fn port(index: usize) -> MessagePort<Callback> {
    HOST.with(|host| host.page.ports.borrow()[index].clone())
}

fn index_of(element: &Element) -> usize {
    let found = HOST.with(|host| host.page.elements.borrow().iter().position(|it| it == element));
    found.expect("every element is made by `newElement`")
}

pub fn define(native: &Native) -> Result<()> {
    native.function("newElement", |parent: Option<usize>| {
        let new = parent.map_or_else(Element::new, |parent| element(parent).add_child());
        add(|host| &host.page.elements, new)
    })?;
    native.function("attribute", |index, name: String| element(index).attribute(&name))?;
    native.function("setAttribute", set_attribute)?;
    native.function("listen", listen)?;
    native.function("dispatch", dispatch)?;
    native.function("dispatchFromUser", |index, name: String| {
        element(index).dispatch_from_user(&name);
    })?;

    native.function("newObserver", |callback: Callback| {
        let new = MutationObserver::new(move |records| callback.call((writes(records),)));
        add(|host| &host.page.observers, new)
    })?;
    native.function("observe", |index, target| observer(index).observe(&element(target)))?;
    native.function("takeRecords", |index| writes(&observer(index).take_records()))?;
    native.function("disconnect", |index| observer(index).disconnect())?;

    native.function("newChannel", || {
        let (near, far) = message_channel();
        [near, far].map(|end| add(|host| &host.page.ports, end))[0]
    })?;
    native.function("post", |index, message: Callback| port(index).post(message))?;
    native.function("startPort", |index, handler: Callback| {
        port(index).on_message(move |message| {
            spend_turn();
            handler.call((message.0,));
        });
    })
}

fn set_attribute(ctx: Ctx, index: usize, name: String, value: String) -> Result<()> {
    HOST.with(|host| {
        if !host.page.observers.borrow().is_empty() {
            host.jobs.end_batch(&ctx)?;
        }
        element(index).set_attribute(&name, &value);
        Ok(())
    })
}

fn writes(records: &[MutationRecord]) -> Vec<List<(usize, String, Option<String>)>> {
    let write = |it: &MutationRecord| {
        List((index_of(it.target()), it.attribute_name().into(), it.old_value().map(String::from)))
    };
    records.iter().map(write).collect()
}

fn listen(index: usize, name: String, captures: bool, listener: Callback) {
    let hear = move |event: &Event| {
        let target = index_of(event.target());
        let stop = if CALL_FROM_SCRIPT.is_set() {
            CALL_FROM_SCRIPT.with(|call| call(&listener, target))
        } else {
            HOST.with(|host| host.enter(|ctx| listener.call_in(ctx, (target,))))
        };
        match stop.as_deref() {
            Some("now") => event.stop_immediate_propagation(),
            Some(_) => event.stop_propagation(),
            None => {}
        }
    };
    if captures { element(index).on_capture(&name, hear) } else { element(index).on(&name, hear) }
}

fn dispatch(ctx: Ctx, index: usize, name: String) {
    let call = |listener: &Callback, target| {
        HOST.with(|host| host.expect(&ctx, listener.call_in(&ctx, (target,))))
    };
    CALL_FROM_SCRIPT.set(&call, || element(index).dispatch(&name));
}
