//! The way into a loop from other threads.
//!
//! Whatever may cross threads holds only a [`LoopId`], and looks its loop up when it needs it. It
//! then keeps nothing of a dropped loop open.

use super::doorbell::Doorbell;
use super::{Core, current};
use crate::error::Error;
use crate::phase::poll::{self, DOORBELL};
use crate::phase::table::Key;
use crate::pool::Report;
use crossbeam_channel::{Receiver, Sender};
use std::collections::BTreeMap;
use std::io;
use std::os::fd::BorrowedFd;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, PoisonError, RwLock};

pub(crate) enum Message {
    /// A request has its result.
    Finished(Key),
    Call(Box<dyn FnOnce(&Core) + Send>),
}

/// The senders' end.
struct Mailbox {
    /// Unbounded, because a wake must never block.
    sender: Sender<Message>,
    doorbell: Doorbell,
    bell: mio::Waker,
}

impl Mailbox {
    /// Gives the message back if the loop is gone.
    #[inline]
    fn send(&self, message: Message) -> Result<(), Message> {
        let send = || self.sender.send(message).map_err(|refused| refused.into_inner());
        // mio deals with the one error that can occur, a full counter.
        self.doorbell.deliver(send, || drop(self.bell.wake()))
    }
}

/// The loop's end.
pub(super) struct Inbox {
    pub messages: Receiver<Message>,
    mailbox: Arc<Mailbox>,
}

impl Inbox {
    /// Calls `wait`, telling it whether it may sleep. If so, the next message will wake it.
    pub fn await_message<R>(&self, wait: impl FnOnce(bool) -> R) -> R {
        self.mailbox.doorbell.await_message(|| self.messages.is_empty(), wait)
    }

    pub fn job_reporter(&self) -> Report {
        let mailbox = self.mailbox.clone();
        Arc::new(move |id| drop(mailbox.send(Message::Finished(Key::from_bits(id)))))
    }
}

struct Listing {
    mailbox: Arc<Mailbox>,
    /// Lets a socket that is dropped on another thread leave the loop's poll set.
    registry: mio::Registry,
}

/// Every loop in the process.
static DIRECTORY: RwLock<BTreeMap<LoopId, Listing>> = RwLock::new(BTreeMap::new());

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct LoopId(pub(super) u32);

pub(super) fn open(registry: &mio::Registry) -> io::Result<(LoopId, Inbox)> {
    static NEXT_ID: AtomicU32 = AtomicU32::new(0);
    let (sender, messages) = crossbeam_channel::unbounded();
    let bell = mio::Waker::new(registry, DOORBELL)?;
    let mailbox = Arc::new(Mailbox { sender, doorbell: Doorbell::default(), bell });
    let listing = Listing { mailbox: mailbox.clone(), registry: registry.try_clone()? };

    let mut directory = DIRECTORY.write().unwrap_or_else(PoisonError::into_inner);
    // The ids wrap, and an old loop may still have its own.
    let mut ids = std::iter::repeat_with(|| LoopId(NEXT_ID.fetch_add(1, Ordering::Relaxed)));
    let id = ids.find(|id| !directory.contains_key(id)).expect("the iterator is endless");
    directory.insert(id, listing);
    Ok((id, Inbox { messages, mailbox }))
}

pub(super) fn close(id: LoopId) {
    DIRECTORY.write().unwrap_or_else(PoisonError::into_inner).remove(&id);
}

impl LoopId {
    pub fn exists(self) -> bool {
        self.listed(|_| ()).is_some()
    }

    /// Has the loop take `message` in its next poll phase.
    pub fn send(self, message: Message) -> Result<(), Error> {
        // Cloned out, so that a refused message is not dropped under the directory's lock.
        let mailbox = self.listed(|listing| listing.mailbox.clone()).ok_or(Error::LoopGone)?;
        mailbox.send(message).map_err(|_| Error::LoopGone)
    }

    /// Runs `errand` on the loop's thread: at once if this is it, and never if the loop is gone.
    #[inline]
    pub fn visit(self, errand: impl FnOnce(&Core) + Send + 'static) {
        match current::find(self) {
            Some(core) => errand(&core),
            None => drop(self.send(Message::Call(Box::new(errand)))),
        }
    }

    pub fn deregister(self, fd: BorrowedFd<'_>) {
        self.listed(|listing| poll::deregister(&listing.registry, fd));
    }

    fn listed<R>(self, read: impl FnOnce(&Listing) -> R) -> Option<R> {
        DIRECTORY.read().unwrap_or_else(PoisonError::into_inner).get(&self).map(read)
    }
}
