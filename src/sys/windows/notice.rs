//! An event that one thread raises and poll sets report. Unix would use a pipe, and here no system
//! call is needed but the one that wakes the loop.

use super::lock;
use mio::{Token, Waker};
use std::collections::BTreeSet;
use std::io;
use std::sync::{Arc, Mutex};

/// Clones are the same notice.
#[derive(Clone, Default)]
pub(crate) struct Notice(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// If so, a poll set that begins to watch it gets an event at once, in case it has missed one.
    was_raised: bool,
    watchers: Vec<(Arc<Raised>, Token)>,
}

/// The notices that one poll set has yet to report.
pub(super) struct Raised {
    pub tokens: Mutex<BTreeSet<Token>>,
    pub waker: Arc<Waker>,
}

impl Raised {
    fn add(&self, token: Token) {
        if lock(&self.tokens).insert(token) {
            // This fails only if the system is out of memory.
            let _ = self.waker.wake();
        }
    }
}

impl Notice {
    pub(in crate::sys) fn new() -> io::Result<Self> {
        Ok(Notice::default())
    }

    /// Call this after the change that it tells of.
    pub(in crate::sys) fn raise(&self) {
        let mut state = lock(&self.0);
        state.was_raised = true;
        state.watchers.iter().for_each(|(raised, token)| raised.add(*token));
    }

    /// Each raise is an event of its own, so there is nothing to take back.
    pub(in crate::sys) fn lower(&self) {}

    pub(super) fn watch(&self, raised: &Arc<Raised>, token: Token) {
        let mut state = lock(&self.0);
        state.watchers.push((raised.clone(), token));
        if state.was_raised {
            raised.add(token);
        }
    }

    pub(super) fn unwatch(&self, raised: &Arc<Raised>, token: Token) {
        lock(&self.0).watchers.retain(|it| !(Arc::ptr_eq(&it.0, raised) && it.1 == token));
    }
}
