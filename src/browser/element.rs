//! Nested elements, and the events that bubble through them.

use super::mutation::{AttributeObserver, MutationRecord};
use crate::error::opaque_debug;
use crate::runtime::current;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::panic::Location;
use std::rc::Rc;

type Listener = Rc<dyn Fn(&Event)>;

/// A node of the page. Clones are the same node, and compare equal.
#[derive(Clone, Default)]
pub struct Element(Rc<Node>);

#[derive(Default)]
struct Node {
    parent: Option<Element>,
    listeners: RefCell<BTreeMap<String, Vec<Listener>>>,
    attributes: RefCell<BTreeMap<String, String>>,
    observers: RefCell<Vec<Rc<AttributeObserver>>>,
}

opaque_debug!(Element);

impl PartialEq for Element {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Element {}

impl Element {
    /// An element with no parent.
    pub fn new() -> Self {
        Self::default()
    }

    /// A new element inside this one.
    pub fn add_child(&self) -> Element {
        Element(Rc::new(Node { parent: Some(self.clone()), ..Node::default() }))
    }

    /// Adds a listener for events of this name, here or bubbling up from a child.
    pub fn on(&self, name: &str, listener: impl Fn(&Event) + 'static) {
        self.0.listeners.borrow_mut().entry(name.into()).or_default().push(Rc::new(listener));
    }

    /// An event from script: it bubbles at once, so microtasks wait until the script is over.
    pub fn dispatch(&self, name: &str) {
        self.bubble(name, |listener| {
            listener();
            true
        });
    }

    /// An event from the user: a task of its own, with a microtask checkpoint after each listener.
    ///
    /// # Panics
    /// If no loop is running on this thread.
    #[track_caller]
    pub fn dispatch_from_user(&self, name: &str) {
        let (target, name) = (self.clone(), name.to_owned());
        current::get().queue_message("user event", Location::caller(), move || {
            let core = current::get();
            target
                .bubble(&name, |listener| core.guard(listener).and_then(|()| core.drain()).is_ok());
        });
    }

    /// The value of an attribute.
    pub fn attribute(&self, name: &str) -> Option<String> {
        self.0.attributes.borrow().get(name).cloned()
    }

    /// Writes an attribute, and notes it for this element's observers.
    ///
    /// # Panics
    /// If there is an observer, and no loop is running on this thread.
    #[track_caller]
    pub fn set_attribute(&self, name: &str, value: &str) {
        let old_value = self.0.attributes.borrow_mut().insert(name.into(), value.into());
        for observer in self.0.observers.borrow().iter() {
            observer.note(MutationRecord { name: name.into(), old_value: old_value.clone() });
        }
    }

    /// Adds a `MutationObserver`: one call, in a microtask, for all the writes since the last.
    pub fn observe_attributes(&self, observer: impl FnMut(&[MutationRecord]) + 'static) {
        self.0.observers.borrow_mut().push(AttributeObserver::new(observer));
    }

    /// `call` runs each listener, and says whether to go on.
    fn bubble(&self, name: &str, call: impl Fn(&dyn Fn()) -> bool) {
        for element in std::iter::successors(Some(self), |element| element.0.parent.as_ref()) {
            let (target, current_target) = (self.clone(), element.clone());
            let event =
                Event { name: name.into(), target, current_target, stopped: Cell::new(false) };
            let listeners = element.0.listeners.borrow().get(name).cloned().unwrap_or_default();
            if !listeners.iter().all(|listener| call(&|| listener(&event))) || event.stopped.get() {
                return;
            }
        }
    }
}

/// What an element's listener is told.
#[derive(Debug)]
pub struct Event {
    name: String,
    target: Element,
    current_target: Element,
    stopped: Cell<bool>,
}

impl Event {
    /// The name that it was dispatched under, such as `"click"`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The element that it was dispatched on.
    pub fn target(&self) -> &Element {
        &self.target
    }

    /// The element whose listener is running.
    pub fn current_target(&self) -> &Element {
        &self.current_target
    }

    /// Keeps it from bubbling further. This element's other listeners still run.
    pub fn stop_propagation(&self) {
        self.stopped.set(true);
    }
}
