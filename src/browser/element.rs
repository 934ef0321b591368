//! Nested elements, and the events that bubble through them.

use super::task::call_listener;
use crate::error::opaque_debug;
use crate::messages::LoopId;
use crate::phase::queues::Queues;
use crate::scheduler::{CallSite, Lookup, Scheduler, current};
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::iter::successors;
use std::panic::Location;
use std::rc::Rc;

type Listener = Rc<dyn Fn(&Event)>;
type Listeners = RefCell<BTreeMap<String, Vec<Listener>>>;

/// A write of an attribute, as an element tells it to its observers.
pub(super) struct AttributeWrite<'a> {
    pub element: &'a Element,
    pub name: &'a str,
    pub old_value: Option<&'a str>,
    pub site: CallSite,
}

type Observer = Box<dyn Fn(&Rc<Scheduler>, &AttributeWrite<'_>)>;

/// An element's observers, by their ids.
pub(super) type Observers = RefCell<BTreeMap<u64, Observer>>;

/// A node of the page. Clones are the same node, and compare equal.
#[derive(Clone)]
pub struct Element(Rc<Node>);

struct Node {
    /// The loop that was running when the page was made.
    home: Option<LoopId>,
    parent: Option<Element>,
    capturing: Listeners,
    bubbling: Listeners,
    attributes: RefCell<BTreeMap<String, String>>,
    /// Shared, so that an observer can take itself out.
    observers: Rc<Observers>,
}

impl Node {
    fn new(home: Option<LoopId>, parent: Option<Element>) -> Self {
        Node {
            home,
            parent,
            capturing: RefCell::default(),
            bubbling: RefCell::default(),
            attributes: RefCell::default(),
            observers: Rc::default(),
        }
    }
}

/// Frees the ancestors in a loop, because recursion would overflow the stack on a deep page.
impl Drop for Node {
    fn drop(&mut self) {
        let mut parent = self.parent.take();
        while let Some(mut node) = parent.and_then(|element| Rc::into_inner(element.0)) {
            parent = node.parent.take();
        }
    }
}

opaque_debug!(Element);

impl PartialEq for Element {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Element {}

impl Default for Element {
    fn default() -> Self {
        Element(Rc::new(Node::new(current::try_get().map(|scheduler| scheduler.id()), None)))
    }
}

impl Element {
    /// An element with no parent.
    pub fn new() -> Self {
        Self::default()
    }

    /// A new element inside this one.
    pub fn add_child(&self) -> Element {
        Element(Rc::new(Node::new(self.0.home, Some(self.clone()))))
    }

    /// Adds a listener for events of this name, here or bubbling up from a child.
    pub fn on(&self, name: &str, listener: impl Fn(&Event) + 'static) {
        self.0.bubbling.borrow_mut().entry(name.into()).or_default().push(Rc::new(listener));
    }

    /// Like [`on`](Element::on), for the event's way down to its target, before it bubbles.
    pub fn on_capture(&self, name: &str, listener: impl Fn(&Event) + 'static) {
        self.0.capturing.borrow_mut().entry(name.into()).or_default().push(Rc::new(listener));
    }

    /// An event from script: it bubbles at once, so microtasks wait until the script is over.
    pub fn dispatch(&self, name: &str) {
        self.propagate(name, |listener| {
            listener();
            true
        });
    }

    /// An event from the user: a task of its own, with a microtask checkpoint after each listener.
    ///
    /// # Panics
    /// If the page was made outside a loop, and none is running now.
    #[track_caller]
    pub fn dispatch_from_user(&self, name: &str) {
        let (target, name, site) = (self.clone(), name.to_owned(), Location::caller());
        let Some(queues) = self.own_loop().and_then(|it| Queues::of(it.id())) else { return };
        queues.queue_message("user event", site, move || {
            let scheduler = current::get();
            target.propagate(&name, |listener| call_listener(&scheduler, site, listener));
        });
    }

    /// The value of an attribute.
    pub fn attribute(&self, name: &str) -> Option<String> {
        self.0.attributes.borrow().get(name).cloned()
    }

    /// Writes an attribute, and notes it for this element's observers.
    ///
    /// # Panics
    /// If there is an observer, the page was made outside a loop, and none is running now.
    #[track_caller]
    pub fn set_attribute(&self, name: &str, value: &str) {
        let old_value = self.0.attributes.borrow_mut().insert(name.into(), value.into());
        let (old_value, site) = (old_value.as_deref(), Location::caller());
        for observer in self.0.observers.borrow().values() {
            let Some(scheduler) = self.own_loop() else { return };
            observer(&scheduler, &AttributeWrite { element: self, name, old_value, site });
        }
    }

    pub(super) fn observers(&self) -> &Rc<Observers> {
        &self.0.observers
    }

    /// The page's loop, or `None` once that has been dropped. A page that was made outside a loop
    /// uses whichever is running.
    #[track_caller]
    fn own_loop(&self) -> Option<Rc<Scheduler>> {
        match self.0.home {
            Some(home) => current::find(home),
            None => Some(current::get()),
        }
    }

    /// Takes an event down to this element and up again. `call` runs each listener, and says
    /// whether to go on.
    fn propagate(&self, name: &str, call: impl Fn(&dyn Fn()) -> bool) {
        let path: Vec<_> = successors(Some(self), |element| element.0.parent.as_ref()).collect();
        let down = path.iter().rev().map(|&element| (element, &element.0.capturing));
        let up = path.iter().map(|&element| (element, &element.0.bubbling));
        for (element, listeners) in down.chain(up) {
            let (target, current_target) = (self.clone(), element.clone());
            let event =
                Event { name: name.into(), target, current_target, stop: Cell::new(Stop::No) };
            let listeners = listeners.borrow().get(name).cloned().unwrap_or_default();
            let goes_on =
                |listener: &Listener| call(&|| listener(&event)) && event.stop.get() != Stop::Now;
            if !listeners.iter().all(goes_on) || event.stop.get() != Stop::No {
                return;
            }
        }
    }
}

/// How far a listener has stopped an event. A later variant overrides an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Stop {
    No,
    AfterThisElement,
    Now,
}

/// What an element's listener is told.
#[derive(Debug)]
pub struct Event {
    name: String,
    target: Element,
    current_target: Element,
    stop: Cell<Stop>,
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

    /// Keeps it from going further. This element's other listeners still run.
    pub fn stop_propagation(&self) {
        self.stop.set(self.stop.get().max(Stop::AfterThisElement));
    }

    /// Keeps it from every listener that has yet to run.
    pub fn stop_immediate_propagation(&self) {
        self.stop.set(Stop::Now);
    }
}
