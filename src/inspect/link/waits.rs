//! How long to wait for a server outside the loop.
//!
//! A link knows no protocol, so it cannot tell a slow answer from one that waits for a lock or will
//! never come, nor a whole answer from its first piece. A short fixed wait would go wrong on a busy
//! machine, and a long one would make a search crawl. But a search sends the same few messages over
//! and over, so it can learn:
//!
//! | after such a message, the server has | the wait is |
//! |---|---|
//! | always said more | long, which costs nothing, since it ends when the bytes come |
//! | not been waited for yet | the `first` that the caller gives |
//! | always been silent | a quarter as long each time, down to `least` |
//! | done both, as for a query that locks a row | decided by the same rules, for this `context` alone |
//!
//! A wrong guess shows as bytes that come late, or as a run that strays from its schedule. The explorer
//! then repeats the run.

use super::route::Route;
use foldhash::HashMap;
use std::cell::RefCell;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

/// Messages that never repeat would teach nothing, and only fill the memory.
const MAX_RECORDS: usize = 4096;

/// A longer request is known by its length and its first bytes, since it often has an id or a time.
const EXACT_BYTES: usize = 16;
const HEADER_BYTES: usize = 5;

/// The system cannot time a shorter wait well.
const SHORTEST_WAIT: Duration = Duration::from_millis(1);

pub(super) fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// What stays the same of a request from one run to the next.
pub(super) fn signature(bytes: &[u8]) -> u64 {
    hash((bytes.len(), if bytes.len() <= EXACT_BYTES { bytes } else { &bytes[..HEADER_BYTES] }))
}

#[derive(Clone, Copy)]
pub(super) struct Wait {
    /// What the server has just been sent, and what it has said since.
    pub key: u64,
    /// The same, with how far each of its connections has come.
    pub context: u64,
    pub first: Duration,
    pub least: Duration,
}

#[derive(Clone, Copy, Default)]
struct Record {
    silences: u32,
    /// About the longest that the server has lately taken, if it has ever spoken.
    latency: Option<Duration>,
}

/// Where a server runs, as far as its behaviour shows. The loop knows only its own listeners.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Place {
    #[default]
    Unknown,
    /// It has stayed silent through a long wait, and has not spoken in any.
    Silent,
    /// It then spoke while the loop ran, so it is taken to be one of tokio's tasks.
    Tokio,
    /// It has spoken while the loop's thread was waiting.
    Outside,
}

/// What is known of one server.
#[derive(Default)]
pub(super) struct Waits {
    records: HashMap<u64, Record>,
    pub place: Place,
    /// The search or replay that used this last, and the server's address then.
    last_use: Option<(u64, SocketAddr)>,
}

thread_local! {
    /// By the link's index in its run. It outlives a search, so that replays need not learn anew.
    static KNOWN: RefCell<Vec<Rc<RefCell<Waits>>>> = const { RefCell::new(Vec::new()) };
}

impl Waits {
    /// In one search, a link leads to the same server in each run, even if that has a new address.
    pub fn recall(search: u64, link: usize, server: SocketAddr) -> Rc<RefCell<Waits>> {
        KNOWN.with_borrow_mut(|known| {
            known.resize_with(known.len().max(link + 1), Rc::default);
            let mut waits = known[link].borrow_mut();
            if !waits.last_use.is_some_and(|last| last.0 == search || last.1 == server) {
                *waits = Waits::default();
            }
            waits.last_use = Some((search, server));
            known[link].clone()
        })
    }

    pub fn duration(&self, wait: Wait, route: &Route) -> Duration {
        let record = |key| self.records.get(&key).copied().unwrap_or_default();
        let shrunk = |first: Duration, least, silences| {
            let duration = (first / 4_u32.saturating_pow(silences)).max(least);
            if duration < SHORTEST_WAIT { least } else { duration }
        };
        let general = record(wait.key);
        let Some(latency) = general.latency else {
            return shrunk(wait.first, wait.least, general.silences);
        };
        let long = (latency * 3).min(route.answer_timeout.get()).max(route.long_silence());
        let in_doubt = (latency * 3).max(route.silence.get() * 5).min(long);
        match record(wait.context) {
            _ if general.silences == 0 => long,
            Record { latency: Some(_), silences: 0 } => long,
            Record { latency: Some(_), .. } => in_doubt,
            // On a busy machine, the server needs longer to get as far as the lock.
            Record { silences, .. } => {
                shrunk(in_doubt, wait.least.max(latency * 2).min(in_doubt), silences)
            }
        }
    }

    /// Notes after how long the server spoke, or that it did not.
    pub fn record(&mut self, wait: Wait, latency: Option<Duration>) {
        let note = |record: &mut Record| match latency {
            None => record.silences = record.silences.saturating_add(1),
            Some(latency) => {
                record.latency = record.latency.map(|it| it * 7 / 8).max(Some(latency))
            }
        };
        let Some(general) = self.entry(wait.key) else { return };
        note(general);
        if general.silences > 0 && general.latency.is_some() {
            self.entry(wait.context).map(note);
        }
    }

    /// The server has spoken after a wait that was recorded as silent.
    pub fn correct(&mut self, wait: Wait, latency: Duration) {
        self.records.entry(wait.key).and_modify(|it| it.silences = it.silences.saturating_sub(1));
        self.records.remove(&wait.context);
        self.record(wait, Some(latency));
    }

    fn entry(&mut self, key: u64) -> Option<&mut Record> {
        let fits = self.records.len() < MAX_RECORDS || self.records.contains_key(&key);
        fits.then(|| self.records.entry(key).or_default())
    }
}
