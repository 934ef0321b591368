//! Who hears which signal, across the process.
//!
//! Every listener watches the one pipe that the signal handler writes to. The first loop to wake calls
//! [`broadcast`], which fills the inboxes of all subscribers, so a busy loop holds up no other.

use super::inbox::{BACKLOG, Inbox, Tag};
use super::number::Signal;
use crate::error::Context;
use crate::sys;
use std::collections::BTreeMap;
use std::io;
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Waker;

/// Sorts by signal, and then in the order of subscribing.
type Id = (Signal, u64);

struct Subscribers {
    all: BTreeMap<Id, (Arc<Inbox>, Tag)>,
    next_number: u64,
}

static SUBSCRIBERS: Mutex<Subscribers> =
    Mutex::new(Subscribers { all: BTreeMap::new(), next_number: 0 });

fn subscribers() -> MutexGuard<'static, Subscribers> {
    SUBSCRIBERS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn ids_of(signal: Signal) -> RangeInclusive<Id> {
    (signal, 0)..=(signal, u64::MAX)
}

/// Keeps a signal caught until it is dropped.
pub(super) struct Subscription(Id);

impl Subscription {
    /// Has `tag` put in `inbox` for each `signal`. The caller must have a
    /// [`notifier`](sys::signal::notifier), and call [`broadcast`] when that is readable.
    pub fn new(signal: Signal, inbox: &Arc<Inbox>, tag: Tag) -> io::Result<Self> {
        // A signal that was caught before now is not for the new subscriber.
        broadcast();
        let mut subscribers = subscribers();
        sys::signal::catch(signal.as_raw()).or_cannot(format_args!("listen for {signal}"))?;
        let id = (signal, subscribers.next_number);
        subscribers.next_number += 1;
        subscribers.all.insert(id, (inbox.clone(), tag));
        Ok(Subscription(id))
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let (signal, mut subscribers) = (self.0.0, subscribers());
        let removed = subscribers.all.remove(&self.0);
        if subscribers.all.range(ids_of(signal)).next().is_none() {
            sys::signal::release(signal.as_raw());
        }
        // The inbox may hold a foreign waker, whose `Drop` could call back into this module.
        drop(subscribers);
        drop(removed);
    }
}

/// Hands out the signals that have been caught. When it returns, each is in its inboxes, even if
/// another thread took it from the pipe.
pub(super) fn broadcast() {
    let mut receivers = Vec::new();
    let subscribers = subscribers();
    for (number, count) in sys::signal::take_caught() {
        for _ in 0..count.min(BACKLOG) {
            let audience = subscribers.all.range(ids_of(Signal::from_raw(number)));
            receivers.extend(audience.filter_map(|(_, (inbox, tag))| inbox.put(*tag)));
        }
    }
    drop(subscribers);
    receivers.into_iter().for_each(Waker::wake);
}
