//! The values of all `Local`s, and which of them are current on this thread.

use std::any::Any;
use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::Arc;

/// Tells one `Local` from another.
pub(super) type LocalId = usize;

pub(super) type Entry = (LocalId, Arc<dyn Any + Send + Sync>);

/// It never changes, so all the work of one context shares it. A program has few `Local`s, so a
/// new value copies the list. A chain of scopes would keep every value that it has replaced.
#[derive(Clone, Default)]
pub(super) struct Values(Option<Arc<Shared>>);

struct Shared {
    entries: Vec<Entry>,
    /// Not an entry, because an observed server sets one for each request, and this is cheaper.
    label: Option<Arc<str>>,
}

thread_local! {
    /// It is empty when a thread ends, so it needs no destructor, and outlives other thread-locals.
    static CURRENT: Cell<ManuallyDrop<Values>> = const { Cell::new(ManuallyDrop::new(Values(None))) };
}

impl Values {
    #[inline]
    pub fn current() -> Self {
        Self::with_current(Values::clone)
    }

    /// The values are out of their place meanwhile, so `f` must not panic, use the context, or run
    /// a user's code.
    #[inline]
    pub fn with_current<R>(f: impl FnOnce(&Values) -> R) -> R {
        let current = CURRENT.take();
        let result = f(&current);
        CURRENT.set(current);
        result
    }

    #[inline]
    pub fn current_is_empty() -> bool {
        Self::with_current(Self::is_empty)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn get<T: Any>(&self, id: LocalId) -> Option<&T> {
        self.entries().find(|(own, _)| *own == id)?.1.downcast_ref()
    }

    /// These values, with `entry` in place of any that the same `Local` has.
    pub fn with(&self, entry: Entry) -> Self {
        let others = self.entries().filter(|(own, _)| *own != entry.0).cloned();
        let entries = others.chain([entry.clone()]).collect();
        Values(Some(Arc::new(Shared { entries, label: self.label() })))
    }

    pub fn label(&self) -> Option<Arc<str>> {
        self.0.as_ref()?.label.clone()
    }

    pub fn with_label(&self, label: Option<Arc<str>>) -> Self {
        let entries = self.0.as_ref().map_or_else(Vec::new, |shared| shared.entries.clone());
        let is_empty = entries.is_empty() && label.is_none();
        Values((!is_empty).then(|| Arc::new(Shared { entries, label })))
    }

    /// Makes these the current values, until the result is dropped.
    #[inline]
    pub fn enter(self) -> Entered {
        Entered(self.make_current())
    }

    #[inline]
    fn make_current(self) -> Values {
        ManuallyDrop::into_inner(CURRENT.replace(ManuallyDrop::new(self)))
    }

    fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.0.iter().flat_map(|shared| &shared.entries)
    }
}

/// Puts the earlier values back when dropped, also in a panic.
pub(crate) struct Entered(Values);

impl Drop for Entered {
    #[inline]
    fn drop(&mut self) {
        std::mem::take(&mut self.0).make_current();
    }
}
