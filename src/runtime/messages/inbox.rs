//! The loop's end of its channel, and how much of it one turn takes.

use super::mailbox::{Call, LoopId, Mailbox, Message};
use super::wake_set::WakerUse;
use crate::containers::Visit;
use crate::runtime::borrow::briefly;
use crate::runtime::failures::Flow;
use crate::runtime::sweep::Sweep;
use crate::sys::poll::{Bell, Registry};
use crossbeam_channel::Receiver;
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// How many calls one poll phase takes, and how many of the other messages.
const SHARE: usize = 1024;

pub(crate) struct Inbox {
    id: LoopId,
    /// `None` once the runtime has been dropped.
    open: RefCell<Option<Open>>,
    /// How many `Remote`s keep the loop alive.
    remotes: Cell<usize>,
}

struct Open {
    mailbox: Arc<Mailbox>,
    receiver: Receiver<Message>,
    /// Calls that were past their turn's share, set aside so that other messages can overtake them.
    postponed: VecDeque<Call>,
}

/// What is left of one poll phase's shares.
struct Shares {
    /// Messages that were in the channel when the phase began. Later ones wait for the next.
    arrived: usize,
    calls: usize,
    others: usize,
}

impl Inbox {
    /// `bell` must end the loop's sleep, and `registry` is that of its poll set.
    pub(in crate::runtime) fn new(bell: Bell, registry: Arc<Registry>) -> Rc<Self> {
        let (sender, receiver) = crossbeam_channel::unbounded();
        let (wakes, backlog, doorbell) = Default::default();
        let mailbox = Arc::new(Mailbox { sender, wakes, backlog, doorbell, bell });
        let id = LoopId::list(mailbox.clone(), registry);
        let open = RefCell::new(Some(Open { mailbox, receiver, postponed: VecDeque::new() }));
        Rc::new(Inbox { id, open, remotes: Cell::new(0) })
    }

    #[inline]
    pub fn id(&self) -> LoopId {
        self.id
    }

    /// A way in that needs no look-up, for the pool's workers.
    pub(in crate::runtime) fn sender(&self) -> impl Fn(Message) + Send + Sync + use<> {
        let mailbox = self.with_open(|open| open.mailbox.clone());
        move |message| drop(mailbox.as_ref().map(|mailbox| mailbox.send(message)))
    }

    #[inline]
    pub(in crate::runtime) fn is_empty(&self) -> bool {
        let is_empty = |open: &mut Open| open.receiver.is_empty() && open.postponed.is_empty();
        self.with_open(is_empty).unwrap_or(true)
    }

    /// How many poll phases it takes to get through the messages that have come, postponed calls apart.
    pub(in crate::runtime) fn turns_to_empty(&self) -> usize {
        self.with_open(|open| open.receiver.len().div_ceil(SHARE)).unwrap_or(0)
    }

    /// Has the next message wake the loop, and returns whether it may sleep.
    pub(in crate::runtime) fn arm_doorbell(&self) -> bool {
        self.with_open(|open| open.mailbox.doorbell.arm(|| open.receiver.is_empty())) == Some(true)
    }

    /// Calls `wait`, telling it whether it may sleep. If so, the next message will wake it.
    pub(in crate::runtime) fn await_message<R>(&self, wait: impl FnOnce(bool) -> R) -> R {
        let woken = wait(self.arm_doorbell());
        self.with_open(|open| open.mailbox.doorbell.disarm());
        woken
    }

    /// Hands one poll phase's share of the messages to `handle`. Within it, their order is kept.
    pub(in crate::runtime) fn receive(&self, handle: impl Fn(Message) -> Flow) -> Flow {
        let arrived = self.with_open(|open| open.receiver.len()).unwrap_or(0);
        let mut shares = Shares { arrived, calls: SHARE, others: SHARE };
        while let Some(message) = self.with_open(|open| open.next(&mut shares)).flatten() {
            handle(message)?;
        }
        Ok(())
    }

    /// The answer to a [`Message::Wake`].
    pub(in crate::runtime) fn take_waker_use(&self, slot: u32) -> WakerUse {
        self.with_open(|open| open.mailbox.wakes.take(slot)).unwrap_or_default()
    }

    /// The clones of a task's waker that other threads have made, and the loop has yet to hear of.
    #[inline]
    pub(in crate::runtime) fn take_waker_clones(&self, slot: u32) -> i32 {
        self.with_open(|open| open.mailbox.wakes.take_clones(slot)).unwrap_or(0)
    }

    pub(in crate::runtime) fn add_remote(&self) {
        self.remotes.set(self.remotes.get() + 1);
    }

    pub(in crate::runtime) fn remove_remote(&self) {
        self.remotes.set(self.remotes.get() - 1);
    }

    #[inline]
    pub(in crate::runtime) fn keeps_alive(&self) -> bool {
        self.remotes.get() > 0
    }

    #[inline]
    pub(in crate::runtime) fn visit_containers(&self, visit: &mut impl Visit) {
        self.with_open(|open| visit(&mut open.postponed));
    }

    /// Refuses further messages, and drops those that have come.
    pub(in crate::runtime) fn close(&self, sweep: &mut Sweep) {
        self.id.unlist();
        if let Some(Open { receiver, postponed, .. }) = self.open.take() {
            sweep.each(postponed, drop);
            sweep.each(receiver.try_iter().take(receiver.len()), drop);
            sweep.each([receiver], drop);
        }
    }

    #[inline]
    fn with_open<R>(&self, use_it: impl FnOnce(&mut Open) -> R) -> Option<R> {
        briefly(&self.open, |open| open.as_mut().map(use_it))
    }
}

impl Open {
    #[inline]
    fn next(&mut self, shares: &mut Shares) -> Option<Message> {
        loop {
            let message = match (shares.calls > 0).then(|| self.postponed.pop_front()).flatten() {
                Some(call) => Message::Call(call),
                None if shares.arrived == 0 || shares.others == 0 => return None,
                None => {
                    shares.arrived -= 1;
                    self.receiver.try_recv().ok()?
                }
            };
            match message {
                Message::Call(call) if shares.calls == 0 => {
                    self.postponed.push_back(call);
                    continue;
                }
                Message::Call(_) => {
                    shares.calls -= 1;
                    self.mailbox.backlog.fetch_sub(1, Relaxed);
                }
                _ => shares.others -= 1,
            }
            return Some(message);
        }
    }
}
