//! `MutationObserver`: one microtask tells all the observers of a page.

use crate::runtime::current;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::panic::Location;
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};

/// One write of an attribute.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MutationRecord {
    pub(super) name: String,
    pub(super) old_value: Option<String>,
}

impl MutationRecord {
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

pub(super) struct AttributeObserver {
    /// Observers are called in order of creation.
    birth: u64,
    records: RefCell<Vec<MutationRecord>>,
    callback: RefCell<ObserverFn>,
}

/// The observers that the loop's next notify microtask will call. It is queued while there are any.
#[derive(Default)]
struct Marked(RefCell<BTreeMap<u64, Rc<AttributeObserver>>>);

impl AttributeObserver {
    pub fn new(callback: impl FnMut(&[MutationRecord]) + 'static) -> Rc<Self> {
        static BIRTHS: AtomicU64 = AtomicU64::new(0);
        let (birth, records) = (BIRTHS.fetch_add(1, Ordering::Relaxed), RefCell::default());
        Rc::new(AttributeObserver { birth, records, callback: RefCell::new(Box::new(callback)) })
    }

    #[track_caller]
    pub fn note(self: &Rc<Self>, record: MutationRecord) {
        let core = current::get();
        let marked = core.local(Marked::default);
        self.records.borrow_mut().push(record);
        let is_first = marked.0.borrow().is_empty();
        marked.0.borrow_mut().insert(self.birth, self.clone());
        if is_first {
            core.queue_microtask("mutation observers", Location::caller(), move || marked.notify());
        }
    }
}

impl Marked {
    fn notify(&self) {
        let core = current::get();
        let _ = self.0.take().into_values().try_for_each(|observer| {
            // Empty if it was marked again, by an earlier observer, before its last call.
            let records = observer.records.take();
            if records.is_empty() {
                Ok(())
            } else {
                core.guard(|| observer.callback.borrow_mut()(&records))
            }
        });
    }
}
