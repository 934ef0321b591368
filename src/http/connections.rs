//! A server's open connections, what they share, and the sweep that times them out.

use super::activity::{Activity, Cut};
use super::latch::Latch;
use super::limits::Limits;
use super::socket::Socket;
use crate::events::EventEmitter;
use crate::{Reason, set_interval};
use slab::Slab;
use std::cell::{Cell, RefCell};
use std::io::Write;
use std::panic::Location;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

/// A timeout is late by at most three sweeps, which this makes an eighth of it.
const SWEEPS_PER_TIMEOUT: u32 = 24;

const SHORTEST_PERIOD: Duration = Duration::from_millis(1);

/// The sweep also finds the connections that should free their buffers, however long the timeouts are.
const LONGEST_PERIOD: Duration = Duration::from_secs(1);

pub(super) struct Connections {
    pub limits: Limits,
    /// The line that started the server, for observers.
    pub site: &'static Location<'static>,
    pub errors: EventEmitter<Reason>,
    /// Tells handlers what `is_closing` tells connections.
    pub closing_notice: Arc<Latch>,
    is_closing: Cell<bool>,
    open: RefCell<Slab<Rc<Activity>>>,
    emptied: EventEmitter<()>,
    is_sweeping: Cell<bool>,
}

/// One connection's entry in the list. Dropping it takes the connection off.
pub(super) struct Entry {
    pub server: Rc<Connections>,
    pub activity: Rc<Activity>,
    key: usize,
}

impl Connections {
    #[track_caller]
    pub fn new(limits: Limits) -> Rc<Self> {
        Rc::new(Connections {
            limits,
            site: Location::caller(),
            errors: EventEmitter::new(),
            closing_notice: Arc::default(),
            is_closing: Cell::new(false),
            open: RefCell::default(),
            emptied: EventEmitter::new(),
            is_sweeping: Cell::new(false),
        })
    }

    pub fn count(&self) -> usize {
        self.open.borrow().len()
    }

    /// Lists one more connection and starts its timeouts, unless the server is full.
    pub fn admit(self: &Rc<Self>, socket: Socket) -> Option<Entry> {
        if self.count() >= self.limits.max_connections {
            return None;
        }
        if !self.is_sweeping.replace(true) {
            self.clone().sweep_until_empty();
        }
        let activity = Rc::new(Activity::new(socket));
        let key = self.open.borrow_mut().insert(activity.clone());
        Some(Entry { server: self.clone(), activity, key })
    }

    /// The sweep stops with the last connection, so that an idle server never wakes.
    fn sweep_until_empty(self: Rc<Self>) {
        let shortest = self.limits.header_timeout.min(self.limits.idle_timeout);
        let period = (shortest / SWEEPS_PER_TIMEOUT).clamp(SHORTEST_PERIOD, LONGEST_PERIOD);
        let sweep = set_interval(period, move |sweep| {
            self.each(|activity| activity.sweep(period, &self.limits));
            let mut open = self.open.borrow_mut();
            if open.len() < open.capacity() / 4 {
                open.shrink_to_fit();
            }
            if open.is_empty() {
                self.is_sweeping.set(false);
                sweep.clear();
            }
        });
        sweep.set_ref(false);
    }

    /// Asks each connection to end after the requests that have reached it.
    pub fn close(&self) {
        if !self.is_closing.replace(true) {
            self.each(Activity::wake);
            self.closing_notice.set();
        }
    }

    #[inline]
    pub fn is_closing(&self) -> bool {
        self.is_closing.get()
    }

    pub fn cut_all(&self) {
        self.each(|activity| activity.cut(Cut::Final));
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

    fn each(&self, mut f: impl FnMut(&Activity)) {
        self.open.borrow().iter().for_each(|(_, activity)| f(activity));
    }
}

/// The server goes with its runtime, and a task on another thread may be waiting to hear of it.
impl Drop for Connections {
    fn drop(&mut self) {
        self.closing_notice.set();
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.server.open.borrow_mut().remove(self.key);
        if self.server.count() == 0 {
            self.server.emptied.emit(&());
        }
    }
}
