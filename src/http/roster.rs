//! What a server's connections share: their list, their limits, and the sweep that times them out.

use super::activity::Activity;
use super::limits::Limits;
use crate::events::EventEmitter;
use crate::{Reason, set_interval};
use slab::Slab;
use std::cell::{Cell, RefCell};
use std::io::Write;
use std::rc::Rc;
use std::task::Waker;
use std::time::Duration;

/// A timeout is late by at most two sweeps.
const SWEEPS_PER_TIMEOUT: u32 = 16;

pub(super) struct Roster {
    pub limits: Limits,
    pub errors: EventEmitter<Reason>,
    /// Each has an activity from its task's first poll on.
    connections: RefCell<Slab<Option<Rc<Activity>>>>,
    emptied: EventEmitter<()>,
    sweeping: Cell<bool>,
    closing: Cell<bool>,
}

/// A connection's place in the roster, until this is dropped.
pub(super) struct Seat {
    pub roster: Rc<Roster>,
    key: usize,
}

impl Roster {
    pub fn new(limits: Limits) -> Rc<Self> {
        Rc::new(Roster {
            limits,
            errors: EventEmitter::new(),
            connections: RefCell::default(),
            emptied: EventEmitter::new(),
            sweeping: Cell::new(false),
            closing: Cell::new(false),
        })
    }

    pub fn count(&self) -> usize {
        self.connections.borrow().len()
    }

    /// A place for one more connection, unless the server is full.
    pub fn admit(self: &Rc<Self>) -> Option<Seat> {
        if self.count() >= self.limits.max_connections {
            return None;
        }
        if !self.sweeping.replace(true) {
            self.clone().sweep_until_empty();
        }
        Some(Seat { roster: self.clone(), key: self.connections.borrow_mut().insert(None) })
    }

    /// Periods are counted, not the clock's time, so a callback that blocks the loop for a while
    /// does not time out clients whose bytes are waiting to be read.
    fn sweep_until_empty(self: Rc<Self>) {
        let shortest = self.limits.header_timeout.min(self.limits.idle_timeout);
        let period = (shortest / SWEEPS_PER_TIMEOUT).max(Duration::from_millis(1));
        let sweep = set_interval(period, move |sweep| {
            self.each(|activity| activity.age(period, &self.limits));
            if self.count() == 0 {
                self.sweeping.set(false);
                sweep.clear();
            }
        });
        sweep.set_ref(false);
    }

    /// Asks each connection to end after the requests that it has begun.
    pub fn close(&self) {
        self.closing.set(true);
        self.each(Activity::wake);
    }

    #[inline]
    pub fn is_closing(&self) -> bool {
        self.closing.get()
    }

    pub fn cut_all(&self) {
        self.each(Activity::cut);
    }

    pub async fn emptied(&self) {
        while self.count() > 0 {
            self.emptied.next_event().await;
        }
    }

    /// Tells the listeners, or standard error if there are none.
    pub fn report(&self, error: &Reason) {
        if !self.errors.emit(error) {
            // Unlike `eprintln!`, this does not panic when nobody reads the log any more.
            let _ = writeln!(std::io::stderr(), "http server: {error}");
        }
    }

    fn each(&self, f: impl FnMut(&Activity)) {
        self.connections
            .borrow()
            .iter()
            .filter_map(|(_, activity)| activity.as_deref())
            .for_each(f);
    }
}

impl Seat {
    /// Starts the connection's timeouts. `task` is woken when it has to close.
    pub fn occupy(&self, task: Waker) -> Rc<Activity> {
        let activity = Rc::new(Activity::new(task));
        self.roster.connections.borrow_mut()[self.key] = Some(activity.clone());
        activity
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.roster.connections.borrow_mut().remove(self.key);
        if self.roster.count() == 0 {
            self.roster.emptied.emit(&());
        }
    }
}
