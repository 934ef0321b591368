//! The senders' end of a loop's channel, and how they find it.

use super::sleep_flag::SleepFlag;
use super::wake_set::{WakeSet, WakerUse};
use crate::containers::Key;
use crate::error::Error;
use crate::sys::poll::Waker;
use crossbeam_channel::Sender;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, PoisonError, RwLock, Weak};
use std::time::Duration;

pub(crate) enum Message {
    /// A worker has taken up a request's job, after this long in the queue. Only for observers.
    Began(Key, Duration),
    /// A request has its result.
    Finished(Key),
    /// The wake set has an entry for the task in this slot.
    Wake(u32),
    Call(Call),
}

/// Code to run on the loop's thread.
pub(crate) type Call = Box<dyn FnOnce() + Send>;

pub(crate) struct Mailbox {
    /// Unbounded, because a wake must never block.
    pub sender: Sender<Message>,
    pub wakes: Arc<WakeSet>,
    /// How many calls have been sent, and have not begun.
    pub backlog: AtomicUsize,
    pub sleep_flag: SleepFlag,
    /// Ends the loop's sleep, by an event in its poll set.
    pub waker: Waker,
}

impl Mailbox {
    pub fn send(&self, message: Message) -> Result<(), Error> {
        if let Message::Call(_) = message {
            self.backlog.fetch_add(1, Relaxed);
        }
        self.deliver(|| self.sender.send(message)).map_err(|_| Error::LoopGone)
    }

    fn deliver<R>(&self, send: impl FnOnce() -> R) -> R {
        // mio deals with the one error that a wake can meet, which is a full counter.
        self.sleep_flag.deliver(send, || drop(self.waker.wake()))
    }
}

/// Names a loop, on any thread, also after the loop is gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct LoopId(pub u32);

/// Every loop in the process.
static DIRECTORY: RwLock<BTreeMap<LoopId, Arc<Mailbox>>> = RwLock::new(BTreeMap::new());

thread_local! {
    /// The mailboxes that this thread has sent to, which spares it the directory's lock.
    static KNOWN: RefCell<Vec<(LoopId, Weak<Mailbox>)>> = const { RefCell::new(Vec::new()) };
}

impl LoopId {
    /// No loop has this id. It is quicker to compare than a `None`.
    pub const NONE: LoopId = LoopId(u32::MAX);

    /// Enters a new loop in the directory.
    pub fn list(mailbox: Arc<Mailbox>) -> Self {
        static NEXT_ID: AtomicU32 = AtomicU32::new(0);
        let mut directory = DIRECTORY.write().unwrap_or_else(PoisonError::into_inner);
        // The ids wrap round, and an old loop may still have its own.
        let mut ids = std::iter::repeat_with(|| LoopId(NEXT_ID.fetch_add(1, Relaxed)));
        let is_free = |id: &LoopId| *id != Self::NONE && !directory.contains_key(id);
        let id = ids.find(is_free).expect("the iterator is endless");
        directory.insert(id, mailbox);
        id
    }

    pub fn unlist(self) {
        DIRECTORY.write().unwrap_or_else(PoisonError::into_inner).remove(&self);
    }

    pub fn exists(self) -> bool {
        self.look_up(|_| ()).is_some()
    }

    /// Has the loop take `message` in a coming poll phase.
    pub fn send(self, message: Message) -> Result<(), Error> {
        self.mailbox().ok_or(Error::LoopGone)?.send(message)
    }

    /// Tells the loop what this thread has done with a waker of the task in `slot`.
    pub fn send_waker_use(self, slot: u32, used: WakerUse) {
        if let Some(mailbox) = self.mailbox() {
            let send = || drop(mailbox.sender.send(Message::Wake(slot)));
            mailbox.deliver(|| mailbox.wakes.merge(slot, used, send));
        }
    }

    /// How many calls wait for the loop.
    pub fn backlog(self) -> usize {
        self.look_up(|mailbox| mailbox.backlog.load(Relaxed)).unwrap_or(0)
    }

    fn mailbox(self) -> Option<Arc<Mailbox>> {
        let from_directory = || self.look_up(Arc::clone);
        let through_cache = |known: &RefCell<Vec<(LoopId, Weak<Mailbox>)>>| {
            let mut known = known.borrow_mut();
            let cached = known.iter().find(|(id, _)| *id == self).and_then(|(_, it)| it.upgrade());
            cached.or_else(|| {
                known.retain(|(_, mailbox)| mailbox.upgrade().is_some());
                from_directory().inspect(|found| known.push((self, Arc::downgrade(found))))
            })
        };
        // The cache is gone if this thread is ending.
        KNOWN.try_with(through_cache).unwrap_or_else(|_| from_directory())
    }

    fn look_up<R>(self, read: impl FnOnce(&Arc<Mailbox>) -> R) -> Option<R> {
        DIRECTORY.read().unwrap_or_else(PoisonError::into_inner).get(&self).map(read)
    }
}
