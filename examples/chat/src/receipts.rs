//! How a client learns that the server has its messages, and sends them again without doubling them.
//!
//! A client opts in with `/ws?sender=ID&first=N`, where `ID` is a random number that it keeps, and
//! `N` numbers the first message that it will send on this connection. A *receipt* is a binary frame
//! of eight bytes, big-endian: the number of the next message that the server expects. After a cut,
//! the client connects again and sends every message that has no receipt. The server skips those
//! that it has passed on already.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

/// The server remembers at least this many of the latest senders, and at most twice as many.
const SENDERS_KEPT: usize = 10_000;

/// For each sender, how many of its messages have been passed on.
#[derive(Default)]
pub struct Senders {
    recent: HashMap<u64, u64>,
    /// What `recent` was when it last filled up.
    older: HashMap<u64, u64>,
}

impl Senders {
    fn count(&self, sender: u64) -> u64 {
        self.recent.get(&sender).or(self.older.get(&sender)).copied().unwrap_or(0)
    }

    fn raise(&mut self, sender: u64, count: u64) {
        let count = count.max(self.count(sender));
        if self.recent.len() >= SENDERS_KEPT {
            self.older = std::mem::take(&mut self.recent);
        }
        self.recent.insert(sender, count);
    }
}

/// Numbers the messages of one connection.
pub struct Receipts {
    senders: Rc<RefCell<Senders>>,
    sender: u64,
    next: Cell<u64>,
}

impl Receipts {
    /// `None` for a client that has not asked for receipts.
    pub fn from_query(
        query: &str,
        senders: &Rc<RefCell<Senders>>,
    ) -> Result<Option<Self>, &'static str> {
        let field =
            |name| query.split('&').find_map(|field| field.strip_prefix(name)).map(str::parse);
        match (field("sender="), field("first=")) {
            (None, None) => Ok(None),
            (Some(Ok(sender)), Some(Ok(first))) => {
                Ok(Some(Receipts { senders: senders.clone(), sender, next: Cell::new(first) }))
            }
            _ => Err("sender and first must both be whole numbers"),
        }
    }

    /// Whether the message that has just come was passed on before, from another connection.
    pub fn is_repeat(&self) -> bool {
        self.next.get() < self.senders.borrow().count(self.sender)
    }

    /// The message that has just come is in the room's hands.
    pub fn count_one(&self) {
        self.next.update(|next| next.saturating_add(1));
        self.senders.borrow_mut().raise(self.sender, self.next.get());
    }

    pub fn receipt(&self) -> Vec<u8> {
        self.next.get().to_be_bytes().into()
    }
}

#[test]
fn only_the_latest_senders_are_remembered() {
    let mut senders = Senders::default();
    let last = 10 * SENDERS_KEPT as u64;
    (1..=last).for_each(|sender| senders.raise(sender, 7));
    assert_eq!([1, last + 1 - SENDERS_KEPT as u64, last].map(|it| senders.count(it)), [0, 7, 7]);
    assert!(senders.recent.len() + senders.older.len() <= 2 * SENDERS_KEPT);
}
