//! The loop's end of its channel from other threads, and how much of it one turn takes.
//!
//! Any thread can post any number of calls. So calls get a share of each turn, and pool results and
//! wakes get another. A call that is past its share is postponed, and the other messages overtake it.

use crate::containers::{Trimmer, briefly};
use crate::messages::{Call, LoopId, Mailbox, Message, WakeSet};
use crate::scheduler::{Flow, Part, Sweep, lookup};
use crate::sys::poll::Waker;
use crossbeam_channel::Receiver;
use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// How many calls one poll phase takes, and how many of the other messages.
const SHARE: usize = 1024;

pub(crate) struct Inbox {
    id: LoopId,
    wakes: Arc<WakeSet>,
    /// `None` once the runtime has been dropped.
    open: RefCell<Option<Open>>,
}

lookup!(Inbox);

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
    /// `waker` must end the loop's sleep.
    pub fn new(waker: Waker) -> Rc<Self> {
        let (sender, receiver) = crossbeam_channel::unbounded();
        let (wakes, backlog, sleep_flag): (Arc<WakeSet>, _, _) = Default::default();
        let mailbox =
            Arc::new(Mailbox { sender, wakes: wakes.clone(), backlog, sleep_flag, waker });
        let id = LoopId::list(mailbox.clone());
        let open = RefCell::new(Some(Open { mailbox, receiver, postponed: VecDeque::new() }));
        Rc::new(Inbox { id, wakes, open })
    }

    pub fn id(&self) -> LoopId {
        self.id
    }

    pub fn wakes(&self) -> &Arc<WakeSet> {
        &self.wakes
    }

    /// A way in that needs no look-up, for the pool's workers.
    pub fn sender(&self) -> impl Fn(Message) + Send + Sync + use<> {
        let mailbox = self.with_open(|open| open.mailbox.clone());
        move |message| drop(mailbox.as_ref().map(|mailbox| mailbox.send(message)))
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        match &*self.open.borrow_mut() {
            Some(open) => open.postponed.is_empty() && open.receiver.is_empty(),
            None => true,
        }
    }

    /// How many poll phases it takes to deliver the results and wakes that have come. Calls do not
    /// count, since those messages overtake them.
    pub fn turns_to_deliver_results(&self) -> usize {
        let results = |open: &mut Open| {
            let calls = open.mailbox.backlog.load(Relaxed);
            (open.receiver.len() + open.postponed.len()).saturating_sub(calls)
        };
        self.with_open(results).unwrap_or(0).div_ceil(SHARE)
    }

    /// Has the next message wake the loop, and returns whether it may sleep.
    pub fn announce_sleep(&self) -> bool {
        self.with_open(|open| open.mailbox.sleep_flag.set(|| open.receiver.is_empty()))
            == Some(true)
    }

    pub fn announce_awake(&self) {
        self.with_open(|open| open.mailbox.sleep_flag.clear());
    }

    /// Hands one poll phase's share of the messages to `handle`. Within it, their order is kept.
    pub fn receive(&self, handle: impl Fn(Message) -> Flow) -> Flow {
        let arrived = self.with_open(|open| open.receiver.len()).unwrap_or(0);
        let mut shares = Shares { arrived, calls: SHARE, others: SHARE };
        while let Some(message) = self.with_open(|open| open.next(&mut shares)).flatten() {
            handle(message)?;
        }
        Ok(())
    }

    /// Refuses further messages, and drops those that have come.
    pub fn close(&self, sweep: &mut Sweep) {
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

impl Part for Inbox {
    fn trim(&self, trimmer: &mut Trimmer) {
        self.with_open(|open| trimmer.visit(&mut open.postponed));
    }
}

impl Open {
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
