//! Node's `EventEmitter`, for one typed event.

use crate::error::opaque_debug;
use crate::task::waker;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::rc::{Rc, Weak};
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::{Poll, Waker};

/// Calls listeners with an event of type `T`. Clones share their listeners. It needs no loop.
///
/// ```
/// use phaseloop::events::EventEmitter;
///
/// let chat = EventEmitter::<String>::new();
/// let id = chat.on(|line| println!("heard {line}"));
/// assert!(chat.emit(&"hello".to_string()));
/// chat.off(id);
/// assert!(!chat.emit(&"anyone?".to_string()));
/// ```
pub struct EventEmitter<T>(Rc<Listeners<T>>);

/// By id, which is the order added. `emit` walks a snapshot, which costs nothing unless a listener
/// changes the map meanwhile: only then is it copied.
type Listeners<T> = RefCell<Rc<BTreeMap<u64, Listener<T>>>>;

type Listener<T> = Rc<dyn Fn(&T)>;

/// Names a listener, to take it off again. It means nothing to any other emitter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ListenerId(u64);

impl ListenerId {
    pub(super) fn next() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        ListenerId(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

opaque_debug!(EventEmitter<T>);

impl<T> Clone for EventEmitter<T> {
    fn clone(&self) -> Self {
        EventEmitter(self.0.clone())
    }
}

impl<T> Default for EventEmitter<T> {
    fn default() -> Self {
        EventEmitter(Rc::default())
    }
}

impl<T: 'static> EventEmitter<T> {
    /// An emitter with no listeners.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a listener, behind the others.
    pub fn on(&self, listener: impl Fn(&T) + 'static) -> ListenerId {
        self.add(ListenerId::next(), listener)
    }

    /// Adds a listener that is removed before its first call, and so runs at most once.
    pub fn once(&self, listener: impl FnOnce(&T) + 'static) -> ListenerId {
        let (id, emitter) = (ListenerId::next(), Rc::downgrade(&self.0));
        let listener = Cell::new(Some(listener));
        self.add(id, move |event| {
            if let Some(listener) = listener.take() {
                remove_from(&emitter, id);
                listener(event);
            }
        })
    }

    /// Removes a listener, and returns whether it was there. An `emit` under way still calls it.
    pub fn off(&self, id: ListenerId) -> bool {
        let is_here = self.0.borrow().contains_key(&id.0);
        let removed = is_here.then(|| Rc::make_mut(&mut self.0.borrow_mut()).remove(&id.0));
        removed.is_some()
    }

    /// Removes every listener.
    pub fn clear(&self) {
        self.0.take();
    }

    /// How many listeners there are.
    pub fn listener_count(&self) -> usize {
        self.0.borrow().len()
    }

    /// Calls the listeners that are here now, at once and in order. Returns whether there were any.
    /// A listener may emit again. Its panic passes to the caller, past the later listeners, as in Node.
    pub fn emit(&self, event: &T) -> bool {
        self.for_each_listener(|listener| listener(event))
    }

    pub(super) fn for_each_listener(&self, mut call: impl FnMut(&dyn Fn(&T))) -> bool {
        let snapshot = self.0.borrow().clone();
        snapshot.values().for_each(|listener| call(&**listener));
        !snapshot.is_empty()
    }

    /// Awaits the first event after this call. It gives `None` if the emitter is cleared or dropped
    /// first. Dropping the future removes its listener.
    ///
    /// ```
    /// use phaseloop::events::EventEmitter;
    ///
    /// let heard = phaseloop::block_on(async {
    ///     let emitter = EventEmitter::new();
    ///     let next = emitter.next_event();
    ///     phaseloop::set_immediate(move || drop(emitter.emit(&7)));
    ///     next.await
    /// })?;
    /// assert_eq!(heard, Some(7));
    /// # Ok::<(), phaseloop::Error>(())
    /// ```
    pub fn next_event(&self) -> impl Future<Output = Option<T>> + Unpin + use<T>
    where
        T: Clone,
    {
        let shared = Rc::new(Awaited {
            event: Cell::new(None),
            is_over: Cell::new(false),
            waker: Cell::new(None),
        });
        let sender = WakeOnDrop(shared.clone());
        let id = self.once(move |event| {
            let sender = sender;
            sender.0.event.set(Some(event.clone()));
        });
        let listening = OffOnDrop(Rc::downgrade(&self.0), id);
        poll_fn(move |cx| {
            let _listening = &listening;
            if shared.is_over.get() {
                return Poll::Ready(shared.event.take());
            }
            shared.waker.set(Some(waker::keep_on_budget(cx.waker())));
            Poll::Pending
        })
    }

    fn add(&self, id: ListenerId, listener: impl Fn(&T) + 'static) -> ListenerId {
        Rc::make_mut(&mut self.0.borrow_mut()).insert(id.0, Rc::new(listener));
        id
    }
}

fn remove_from<T: 'static>(listeners: &Weak<Listeners<T>>, id: ListenerId) {
    if let Some(listeners) = listeners.upgrade() {
        EventEmitter(listeners).off(id);
    }
}

/// What the future of `next_event` shares with its listener.
struct Awaited<T> {
    event: Cell<Option<T>>,
    /// The listener has run, or has been removed.
    is_over: Cell<bool>,
    waker: Cell<Option<Waker>>,
}

/// The listener's share of an [`Awaited`]. It goes when the listener has run or is removed.
struct WakeOnDrop<T>(Rc<Awaited<T>>);

impl<T> Drop for WakeOnDrop<T> {
    fn drop(&mut self) {
        self.0.is_over.set(true);
        if let Some(waker) = self.0.waker.take() {
            waker.wake();
        }
    }
}

struct OffOnDrop<T: 'static>(Weak<Listeners<T>>, ListenerId);

impl<T> Drop for OffOnDrop<T> {
    fn drop(&mut self) {
        remove_from(&self.0, self.1);
    }
}
