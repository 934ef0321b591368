//! Timers, kept as Node keeps them: one list per delay, and the lists in order of expiry.
//!
//! The lists show in the order of callbacks (`docs/ordering.md`), so they are more than an index.
//! Under HTML's rules each timer has a list to itself, which gives plain deadline order.

mod line;
mod lists;

use super::callback::Callback;
use super::table::Key;
pub(crate) use line::Ticket;
use lists::Lists;
use slab::Slab;
use std::rc::Rc;

/// Time on the loop's clock. All arithmetic on it saturates.
pub(crate) type Nanos = u64;
pub(crate) const NEVER: Nanos = Nanos::MAX;
pub(crate) const MILLISECOND: Nanos = 1_000_000;

const NIL: u32 = u32::MAX;

/// HTML makes a timer wait at least this long from that nesting level on.
const CLAMPED_DELAY_MS: u64 = 4;
const CLAMPED_LEVEL: u8 = 7;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Rules {
    Node,
    Html,
}

/// A callback that can run again, and is told its timer's key.
pub(crate) type TimerFn = Rc<dyn Fn(Key)>;

/// Two variants, not three, so that it is no larger than a `Callback`, and an entry is 64 bytes.
pub(crate) enum Action {
    Once(Callback),
    Again(TimerFn, Revival),
}

/// What makes a timer wait again after it has fired.
#[derive(Clone, Copy)]
pub(crate) enum Revival {
    Interval,
    /// A refresh by one of so many handles. With the last of them, it is spent.
    ByHandle(u32),
}

struct Entry {
    action: Action,
    delay_ms: u64,
    due: Nanos,
    /// Stale in the head of a list.
    previous: u32,
    next: u32,
    generation: u32,
    /// Whether it is in a list.
    waiting: bool,
    referenced: bool,
    /// HTML's nesting level.
    level: u8,
}

pub(crate) struct Timers {
    rules: Rules,
    entries: Slab<Entry>,
    generations: u32,
    lists: Lists,
    /// When the timers phase next has work. Clearing leaves it, so it may ring for nothing.
    alarm: Nanos,
    /// How many are waiting and referenced.
    referenced: usize,
    /// The timer whose callback is running, and its level.
    running: Option<(Key, u8)>,
}

/// What one timers phase may run: lists that existed, and were due, when it began.
#[derive(Clone, Copy)]
pub(crate) struct Pass {
    now: Nanos,
    first_new_rank: u64,
}

impl Timers {
    pub fn new(rules: Rules) -> Self {
        let (entries, lists) = (Slab::new(), Lists::default());
        Timers { rules, entries, generations: 0, lists, alarm: NEVER, referenced: 0, running: None }
    }

    #[inline]
    pub fn alarm(&self) -> Nanos {
        self.alarm
    }

    /// Unlike `!is_empty`, this does not count a list that cleared timers have left behind.
    pub fn has_any(&self) -> bool {
        !self.lists.is_empty() && !self.entries.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        self.lists.is_empty()
    }

    #[inline]
    pub fn keeps_alive(&self) -> bool {
        self.referenced > 0
    }

    /// Returns the new timer's key and deadline.
    #[inline]
    pub fn set(&mut self, action: Action, delay_ms: u64, now: Nanos) -> (Key, Nanos) {
        let key = Key::issue(self.entries.vacant_key(), &mut self.generations);
        self.entries.insert(Entry {
            action,
            delay_ms: delay_ms.max(self.least_delay_ms()),
            due: NEVER,
            previous: NIL,
            next: NIL,
            generation: key.generation,
            waiting: false,
            referenced: true,
            level: self.running.map_or(0, |(_, level)| level),
        });
        (key, self.arm(key.slot, now))
    }

    /// Starts the wait anew, and returns the deadline. A spent or cleared timer stays so.
    #[inline]
    pub fn restart(&mut self, key: Key, start: Nanos, repeats: bool) -> Option<Nanos> {
        let callers_level = self.running.map_or(0, |(_, level)| level);
        let entry = self.get_mut(key)?;
        // An interval nests in itself, and a refreshed timer in whoever refreshes it.
        if !repeats {
            entry.level = callers_level;
        }
        let is_spent = !entry.waiting && matches!(entry.action, Action::Once(_));
        (!is_spent).then(|| self.arm(key.slot, start))
    }

    #[inline]
    pub fn clear(&mut self, key: Key) -> Option<Action> {
        let &Entry { waiting, referenced, .. } = self.get(key)?;
        let is_running = self.running.is_some_and(|(running, _)| running == key);
        if let Some(list) = self.list_of(key.slot).filter(|_| waiting || is_running) {
            self.unlink(key.slot, list);
            // Node leaves the list of an unreferenced timer in line, even when it is empty.
            if self.lists[list].head == NIL && (referenced || self.rules == Rules::Html) {
                self.lists.delete(list);
            }
        }
        Some(self.entries.remove(key.slot as usize).action)
    }

    /// The action of a timer that has yet to fire.
    pub fn waiting_action(&mut self, key: Key) -> Option<&mut Action> {
        self.get_mut(key).filter(|entry| entry.waiting).map(|entry| &mut entry.action)
    }

    pub fn has_ref(&self, key: Key) -> bool {
        self.get(key).is_some_and(|entry| entry.referenced)
    }

    /// Returns whether that changed anything.
    pub fn set_ref(&mut self, key: Key, referenced: bool) -> bool {
        let entry = self.get_mut(key).filter(|entry| entry.referenced != referenced);
        let Some(entry) = entry else { return false };
        entry.referenced = referenced;
        if entry.waiting {
            self.referenced = if referenced { self.referenced + 1 } else { self.referenced - 1 };
        }
        true
    }

    /// Notes that a revivable timer has gained or lost a handle.
    pub fn count_handle(&mut self, key: Key, change: i32) {
        if let Some(Entry { action: Action::Again(_, Revival::ByHandle(handles)), .. }) =
            self.get_mut(key)
        {
            *handles = handles.saturating_add_signed(change);
        }
    }

    /// Removes a timer that can never fire again.
    #[inline]
    pub fn remove_if_spent(&mut self, key: Key) -> Option<Action> {
        let entry = self.get(key).filter(|entry| !entry.waiting)?;
        let spent =
            matches!(entry.action, Action::Once(_) | Action::Again(_, Revival::ByHandle(0)));
        spent.then(|| self.entries.remove(key.slot as usize).action)
    }

    pub fn take_all(&mut self) -> Vec<Action> {
        let emptied = Timers { generations: self.generations, ..Timers::new(self.rules) };
        let entries = std::mem::replace(self, emptied).entries;
        entries.into_iter().map(|(_, entry)| entry.action).collect()
    }
}

/// The steps of a timers phase, in the order that it takes them.
impl Timers {
    pub fn begin_pass(&mut self, now: Nanos) -> Pass {
        self.alarm = NEVER;
        Pass { now, first_new_rank: self.lists.next_rank() }
    }

    pub fn due_list(&mut self, pass: Pass) -> Option<Ticket> {
        self.lists.first().filter(|list| list.expiry <= pass.now && list.rank < pass.first_new_rank)
    }

    /// The list's head, if it is due. If not, the list is requeued, or deleted when it is empty.
    #[inline]
    pub fn due_timer(&mut self, ticket: Ticket, pass: Pass) -> Option<Key> {
        if !self.lists.is_live(&ticket) {
            return None;
        }
        let slot = self.lists[ticket.list].head;
        match self.entries.get(slot as usize) {
            Some(head) if head.due <= pass.now => {
                return Some(Key { slot, generation: head.generation });
            }
            Some(head) => self.lists.requeue(ticket.list, head.due),
            None => self.lists.delete(ticket.list),
        }
        None
    }

    /// Takes a timer out of its list, and gives what to call, unless it has been cleared.
    #[inline]
    pub fn begin_callback(&mut self, key: Key) -> Option<Action> {
        self.running = Some((key, self.get(key)?.level));
        self.unlink(key.slot, self.list_of(key.slot)?);
        Some(match &mut self.entries[key.slot as usize].action {
            Action::Once(callback) => Action::Once(std::mem::replace(callback, Callback::noop())),
            Action::Again(callback, revival) => Action::Again(callback.clone(), *revival),
        })
    }

    #[inline]
    pub fn end_callback(&mut self) {
        self.running = None;
    }

    /// `seen` is the clock's last reading. Node's timers wait a millisecond past it.
    pub fn end_pass(&mut self, seen: Nanos) {
        if let Some(first) = self.lists.first() {
            self.alarm = first.expiry.max(seen.saturating_add(self.least_delay_ms() * MILLISECOND));
        }
    }
}

/// The links.
impl Timers {
    #[inline]
    fn get(&self, key: Key) -> Option<&Entry> {
        self.entries.get(key.slot as usize).filter(|entry| entry.generation == key.generation)
    }

    #[inline]
    fn get_mut(&mut self, key: Key) -> Option<&mut Entry> {
        self.entries.get_mut(key.slot as usize).filter(|entry| entry.generation == key.generation)
    }

    #[inline]
    fn least_delay_ms(&self) -> u64 {
        u64::from(self.rules == Rules::Node)
    }

    #[inline]
    fn list_key(&self, slot: u32) -> u64 {
        match self.rules {
            Rules::Node => self.entries[slot as usize].delay_ms,
            Rules::Html => slot.into(),
        }
    }

    #[inline]
    fn list_of(&self, slot: u32) -> Option<u32> {
        self.lists.find(self.list_key(slot))
    }

    /// Moves a timer to the tail of its list, to wait from `start`. Returns its deadline.
    #[inline(always)]
    fn arm(&mut self, slot: u32, start: Nanos) -> Nanos {
        let mut list = self.list_of(slot);
        if let Some(list) = list {
            self.unlink(slot, list);
        }
        let entry = &mut self.entries[slot as usize];
        let mut delay_ms = entry.delay_ms;
        if self.rules == Rules::Html {
            entry.level = entry.level.saturating_add(1);
            if entry.level >= CLAMPED_LEVEL {
                delay_ms = delay_ms.max(CLAMPED_DELAY_MS);
            }
            // Each wait takes a new place in line.
            list.take().into_iter().for_each(|old| self.lists.delete(old));
        }
        let due = start.saturating_add(delay_ms.saturating_mul(MILLISECOND));
        let list = list.unwrap_or_else(|| {
            self.alarm = self.alarm.min(due);
            self.lists.create(self.list_key(slot), due)
        });
        self.append(slot, list, due);
        due
    }

    #[inline(always)]
    fn append(&mut self, slot: u32, list: u32, due: Nanos) {
        let list = &mut self.lists[list];
        let entry = &mut self.entries[slot as usize];
        (entry.due, entry.previous, entry.next, entry.waiting) = (due, list.tail, NIL, true);
        self.referenced += usize::from(entry.referenced);
        match self.entries.get_mut(list.tail as usize) {
            Some(tail) => tail.next = slot,
            None => list.head = slot,
        }
        list.tail = slot;

        // Timers set back to back should fire in one phase, and none may be early. So the first
        // waits for the last, by under a millisecond, and those in between queue behind it.
        match self.entries.get_mut(list.burst_leader as usize) {
            Some(leader) if due.saturating_sub(list.burst_due) < MILLISECOND => {
                leader.due = leader.due.max(due);
            }
            _ => (list.burst_leader, list.burst_due) = (slot, due),
        }
    }

    #[inline(always)]
    fn unlink(&mut self, slot: u32, list: u32) {
        let entry = &mut self.entries[slot as usize];
        if !std::mem::take(&mut entry.waiting) {
            return;
        }
        self.referenced -= usize::from(entry.referenced);
        let (previous, next, list) = (entry.previous, entry.next, &mut self.lists[list]);
        if list.head == slot {
            // The usual case. The new head is left alone, which spares a cache miss.
            (list.head, list.tail) = (next, if next == NIL { NIL } else { list.tail });
        } else {
            self.entries[previous as usize].next = next;
            match self.entries.get_mut(next as usize) {
                Some(after) => after.previous = previous,
                None => list.tail = previous,
            }
        }
        if list.burst_leader == slot {
            list.burst_leader = NIL;
        }
    }
}
