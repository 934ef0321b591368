//! Messages with ids, and the latest of them.
//!
//! Ids make it safe to repeat a message. So after a cut, a page sends again whatever it has not
//! heard back, the server sends its whole history again, and each skips the ids that it knows.

use async_tungstenite::tungstenite::{Bytes, Utf8Bytes};
use std::collections::{HashSet, VecDeque};

/// An id is 16 hex digits, and a space follows it.
pub const PREFIX_BYTES: usize = 17;

/// A new client is sent the history at once, so it must stay well below a client's backlog.
const MAX_BYTES: usize = 4 << 20;
const MAX_MESSAGES: usize = 1000;

/// What a server's clients are told.
pub enum News {
    Said(Said),
    /// The server has been cut off from Redis, and may have missed messages.
    Gap,
}

/// One message. Its clones share the text.
#[derive(Clone)]
pub struct Said {
    id: u64,
    /// `ID TEXT`, as pages and Redis carry it.
    pub line: Utf8Bytes,
    pub text: Utf8Bytes,
}

impl Said {
    /// Gives `text` a random id.
    pub fn new(text: &str) -> Self {
        Self::parse(format!("{:016x} {text}", fastrand::u64(..)).into()).expect("it has an id")
    }

    /// `None` unless `line` begins with an id.
    pub fn parse(line: Utf8Bytes) -> Option<Self> {
        let id = u64::from_str_radix(line.get(..PREFIX_BYTES)?.strip_suffix(' ')?, 16).ok()?;
        let text = Bytes::from(line.clone()).slice(PREFIX_BYTES..).try_into().ok()?;
        Some(Said { id, line, text })
    }
}

#[derive(Default)]
pub struct History {
    messages: VecDeque<Said>,
    ids: HashSet<u64>,
    bytes: usize,
}

impl History {
    /// Returns false, and adds nothing, if the message is here already.
    pub fn add(&mut self, said: &Said) -> bool {
        if !self.ids.insert(said.id) {
            return false;
        }
        self.bytes += said.line.len();
        self.messages.push_back(said.clone());
        while (self.bytes > MAX_BYTES || self.messages.len() > MAX_MESSAGES)
            && let Some(oldest) = self.messages.pop_front()
        {
            self.bytes -= oldest.line.len();
            self.ids.remove(&oldest.id);
        }
        true
    }

    /// Oldest first.
    pub fn iter(&self) -> impl Iterator<Item = &Said> {
        self.messages.iter()
    }
}

#[test]
fn only_the_latest_messages_are_kept() {
    let mut history = History::default();
    (0..10_000).for_each(|number| assert!(history.add(&Said::new(&number.to_string()))));
    let numbers = history.iter().map(|said| said.text.parse::<usize>().unwrap());
    assert!(numbers.eq(9000..10_000));
    (0..10).for_each(|_| assert!(history.add(&Said::new(&"x".repeat(1 << 20)))));
    assert_eq!((history.iter().count(), history.ids.len()), (3, 3));
}
