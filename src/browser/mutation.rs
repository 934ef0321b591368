//! `MutationObserver`.
//!
//! A write adds a record to each observer of its element, and marks that observer. The first mark
//! queues one microtask, which calls all the marked observers of the loop.

use super::element::{AttributeWrite, Element, Observers};
use super::weak_list::WeakList;
use crate::error::opaque_debug;
use crate::scheduler::{Part, Scheduler, current};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};

/// One write of an attribute.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MutationRecord {
    target: Element,
    name: String,
    old_value: Option<String>,
}

impl MutationRecord {
    /// The element that was written to.
    pub fn target(&self) -> &Element {
        &self.target
    }

    /// Which attribute was written.
    pub fn attribute_name(&self) -> &str {
        &self.name
    }

    /// What it held before.
    pub fn old_value(&self) -> Option<&str> {
        self.old_value.as_deref()
    }
}

type ObserverFn = Box<dyn FnMut(&[MutationRecord])>;

/// Hears the attribute writes of any number of elements. Clones are the same observer, and
/// dropping one disconnects nothing.
///
/// ```
/// use phaseloop::browser::{Element, MutationObserver};
///
/// phaseloop::run(|| {
///     let observer = MutationObserver::new(|records| assert_eq!(records.len(), 2));
///     for element in [Element::new(), Element::new()] {
///         observer.observe(&element);
///         element.set_attribute("hidden", "");
///     }
/// })?;
/// # Ok::<(), phaseloop::Error>(())
/// ```
#[derive(Clone)]
pub struct MutationObserver(Rc<State>);

struct State {
    /// Ids rise in order of creation, which is the order in which observers are called.
    id: u64,
    /// The observer lists of its elements. They hold the observer, so it must not hold them.
    lists: WeakList<Observers>,
    records: RefCell<Vec<MutationRecord>>,
    callback: RefCell<ObserverFn>,
}

opaque_debug!(MutationObserver);

impl MutationObserver {
    /// An observer of nothing yet. It gets one call, in a microtask, for all the writes since the last.
    pub fn new(callback: impl FnMut(&[MutationRecord]) + 'static) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        MutationObserver(Rc::new(State {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            lists: WeakList::default(),
            records: RefCell::default(),
            callback: RefCell::new(Box::new(callback)),
        }))
    }

    /// Starts to observe `element`, unless it does already.
    pub fn observe(&self, element: &Element) {
        if let Entry::Vacant(entry) = element.observers().borrow_mut().entry(self.0.id) {
            let observer = self.clone();
            entry.insert(Box::new(move |scheduler, write| observer.record(scheduler, write)));
            self.0.lists.push(Rc::downgrade(element.observers()));
        }
    }

    /// The writes that wait for its next call, which then leaves them out.
    pub fn take_records(&self) -> Vec<MutationRecord> {
        self.0.records.take()
    }

    /// Stops observing every element, and drops the writes that wait.
    pub fn disconnect(&self) {
        for list in self.0.lists.take_all() {
            list.borrow_mut().remove(&self.0.id);
        }
        self.take_records();
    }

    fn record(&self, scheduler: &Rc<Scheduler>, write: &AttributeWrite<'_>) {
        self.0.records.borrow_mut().push(MutationRecord {
            target: write.element.clone(),
            name: write.name.into(),
            old_value: write.old_value.map(String::from),
        });
        let marked = scheduler.local(Marked::default);
        let is_first = marked.0.borrow().is_empty();
        marked.0.borrow_mut().insert(self.0.id, self.clone());
        if is_first {
            scheduler.queue_microtask("mutation observers", write.site, move || marked.notify());
        }
    }
}

impl Element {
    /// Has a new [`MutationObserver`] observe this element: one call, in a microtask, for all the
    /// writes since the last.
    pub fn observe_attributes(&self, observer: impl FnMut(&[MutationRecord]) + 'static) {
        MutationObserver::new(observer).observe(self);
    }
}

/// The observers that have records, by id. While there are any, the microtask that calls them is queued.
#[derive(Default)]
struct Marked(RefCell<BTreeMap<u64, MutationObserver>>);

impl Part for Marked {}

impl Marked {
    fn notify(&self) {
        let scheduler = current::get();
        for observer in self.0.take().into_values() {
            // There may be none: `take_records` or the observer's previous call has had them already.
            let records = observer.take_records();
            if !records.is_empty() && scheduler.flow().is_ok() {
                let _ = scheduler.guard(|| observer.0.callback.borrow_mut()(&records));
            }
        }
    }
}

/// A record holds its element, which holds the observer, which holds the record. When the loop is
/// dropped, nothing will read the records, so this breaks that cycle.
impl Drop for Marked {
    fn drop(&mut self) {
        for observer in self.0.take().into_values() {
            observer.take_records();
        }
    }
}
