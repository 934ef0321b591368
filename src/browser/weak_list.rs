//! A list that does not keep its entries alive, and does not grow with the dead ones.

use std::cell::RefCell;
use std::rc::{Rc, Weak};

pub(super) struct WeakList<T: ?Sized>(RefCell<Vec<Weak<T>>>);

impl<T: ?Sized> Default for WeakList<T> {
    fn default() -> Self {
        WeakList(RefCell::default())
    }
}

impl<T: ?Sized> WeakList<T> {
    /// A full list drops its dead entries, and reserves twice the number that are left, so that the
    /// cleanup's cost is amortised.
    pub fn push(&self, entry: Weak<T>) {
        let mut entries = self.0.borrow_mut();
        if entries.len() == entries.capacity() {
            entries.retain(|entry| entry.strong_count() > 0);
            let living = entries.len();
            entries.shrink_to(2 * living);
            entries.reserve(living);
        }
        entries.push(entry);
    }

    /// Empties the list, and gives the entries that are still alive.
    pub fn take_all(&self) -> impl Iterator<Item = Rc<T>> + use<T> {
        self.0.take().into_iter().filter_map(|entry| entry.upgrade())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dead_entries_do_not_pile_up() {
        let (list, kept) = (WeakList::default(), Rc::new(0));
        list.push(Rc::downgrade(&kept));
        (1..100_000).for_each(|number| list.push(Rc::downgrade(&Rc::new(number))));
        assert!(list.0.borrow().capacity() < 10);
        assert_eq!(Vec::from_iter(list.take_all()), [kept]);
    }
}
