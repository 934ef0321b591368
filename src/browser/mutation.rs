//! `MutationObserver`: one microtask tells all the observers of a page.

use super::element::{Element, WeakElement};
use crate::error::opaque_debug;
use crate::runtime::{Core, current};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::panic::Location;
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};

/// One write of an attribute.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MutationRecord {
    pub(super) target: Element,
    pub(super) name: String,
    pub(super) old_value: Option<String>,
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
    /// Observers are called in order of creation.
    birth: u64,
    elements: RefCell<Vec<WeakElement>>,
    records: RefCell<Vec<MutationRecord>>,
    callback: RefCell<ObserverFn>,
}

opaque_debug!(MutationObserver);

impl MutationObserver {
    /// An observer of nothing yet. It gets one call, in a microtask, for all the writes since the last.
    pub fn new(callback: impl FnMut(&[MutationRecord]) + 'static) -> Self {
        static BIRTHS: AtomicU64 = AtomicU64::new(0);
        MutationObserver(Rc::new(State {
            birth: BIRTHS.fetch_add(1, Ordering::Relaxed),
            elements: RefCell::default(),
            records: RefCell::default(),
            callback: RefCell::new(Box::new(callback)),
        }))
    }

    /// Starts to observe `element`, unless it does already.
    pub fn observe(&self, element: &Element) {
        if element.add_observer(self) {
            self.0.elements.borrow_mut().push(element.downgrade());
        }
    }

    /// The writes that wait for its next call, which then leaves them out.
    pub fn take_records(&self) -> Vec<MutationRecord> {
        self.0.records.take()
    }

    /// Stops observing every element, and drops the writes that wait.
    pub fn disconnect(&self) {
        for element in self.0.elements.take() {
            element.remove_observer(self);
        }
        self.take_records();
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }

    #[track_caller]
    pub(super) fn note(&self, core: &Core, record: MutationRecord) {
        let marked = core.local(Marked::default);
        self.0.records.borrow_mut().push(record);
        let is_first = marked.0.borrow().is_empty();
        marked.0.borrow_mut().insert(self.0.birth, self.clone());
        if is_first {
            core.scheduler
                .queue_microtask("mutation observers", Location::caller(), move || marked.notify());
        }
    }
}

/// The observers that the loop's next notify microtask will call. It is queued while there are any.
#[derive(Default)]
struct Marked(RefCell<BTreeMap<u64, MutationObserver>>);

impl Marked {
    fn notify(&self) {
        let core = current::get();
        for observer in self.0.take().into_values() {
            // Empty if they were taken, or if an earlier observer marked it again before its last call.
            let records = observer.take_records();
            if !records.is_empty() && core.scheduler.failures.flow().is_ok() {
                let _ = core.scheduler.guard(|| observer.0.callback.borrow_mut()(&records));
            }
        }
    }
}

/// A record holds its element, which holds the observer: left unread, they would keep each other.
impl Drop for Marked {
    fn drop(&mut self) {
        for observer in self.0.take().into_values() {
            observer.take_records();
        }
    }
}
