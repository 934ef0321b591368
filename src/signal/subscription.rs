//! Who hears which signal, across the process.
//!
//! Every listener watches the one pipe that the handler writes to. The first to wake calls
//! [`broadcast`], which tells them all, so a busy loop holds up no other.

use super::Signal;
use crate::sys::signal::{self as sys, Disposition};
use std::collections::btree_map::{BTreeMap, Entry};
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// A handler that returns from one of these would only meet the same fault again.
const FAULTS: [i32; 4] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE];

/// Called on any thread.
type Hear = Arc<dyn Fn(Signal) + Send + Sync>;

struct Audience {
    earlier: Disposition,
    /// In the order that they came.
    members: Vec<Hear>,
}

static AUDIENCES: Mutex<BTreeMap<Signal, Audience>> = Mutex::new(BTreeMap::new());

fn audiences() -> MutexGuard<'static, BTreeMap<Signal, Audience>> {
    AUDIENCES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A place in one signal's audience, until it is dropped.
pub(super) struct Subscription {
    signal: Signal,
    hear: Hear,
}

impl Subscription {
    /// The caller must have a [`bell`](sys::bell), and call [`broadcast`] when it rings.
    pub fn new(signal: Signal, hear: impl Fn(Signal) + Send + Sync + 'static) -> io::Result<Self> {
        let refused = || {
            let message = format!("cannot listen for {signal}: it cannot be caught");
            io::Error::new(io::ErrorKind::InvalidInput, message)
        };
        if FAULTS.contains(&signal.as_raw()) {
            return Err(refused());
        }
        // What was caught before now is not for the newcomer.
        broadcast();
        let hear: Hear = Arc::new(hear);
        match audiences().entry(signal) {
            Entry::Occupied(audience) => audience.into_mut().members.push(hear.clone()),
            Entry::Vacant(place) => {
                let earlier = sys::catch(signal.as_raw()).map_err(|_| refused())?;
                place.insert(Audience { earlier, members: vec![hear.clone()] });
            }
        }
        Ok(Subscription { signal, hear })
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        if let Entry::Occupied(mut audience) = audiences().entry(self.signal) {
            audience.get_mut().members.retain(|member| !Arc::ptr_eq(member, &self.hear));
            if audience.get().members.is_empty() {
                sys::restore(self.signal.as_raw(), &audience.remove().earlier);
            }
        }
    }
}

/// Hands out every signal that has been caught.
pub(super) fn broadcast() {
    let news: Vec<_> = {
        let audiences = audiences();
        let with_members = |(number, count)| {
            let signal = Signal::from_raw(number);
            Some((signal, count, audiences.get(&signal)?.members.clone()))
        };
        sys::take_caught().into_iter().filter_map(with_members).collect()
    };
    // Outside the lock, because a member may wake a foreign waker.
    for (signal, count, members) in news {
        for _ in 0..count {
            members.iter().for_each(|hear| hear(signal));
        }
    }
}
