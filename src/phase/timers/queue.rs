//! Timers, kept as Node keeps them: one list for each delay, and the lists in order of expiry.
//!
//! Timers with the same delay fall due in the order in which they were set. So setting one only
//! appends it to a linked list, and clearing one only unlinks it. Just the lists need sorting, and
//! most programs have few. A timers phase takes the list that expires first, fires its timers from
//! the head while they are due, and puts the list back under the deadline of its new head.
//!
//! Programs can see the lists in the order of their callbacks (`docs/ordering.md`), so they are
//! more than an index. Under HTML's rules each timer has a list to itself, which gives plain
//! deadline order.
//!
//! What always holds:
//! - A timer is `waiting` exactly while it is linked into the list for its delay.
//! - A timer holds a reference to the loop exactly while it is `waiting` and `referenced`.
//! - A list's expiry is never later than the deadline of its head. It can be earlier, because
//!   clearing or refreshing a timer does not sort its list anew.
//! - Likewise `next_deadline` can be early, and a phase then finds nothing to fire.

use super::lists::{Expiry, Lists};
use crate::containers::{Callback, ElasticSlab, Key, NIL, Trimmer};
use crate::scheduler::{MILLISECOND, NEVER, Nanos, Profile, Scheduler};
use std::rc::Rc;

/// HTML makes a timer wait at least 4 ms once it is nested this deeply in other timers.
const CLAMPED_DELAY_MS: u64 = 4;
const CLAMPED_LEVEL: u8 = 7;

#[derive(Clone, Copy, PartialEq)]
enum Rules {
    Node,
    Html,
}

/// A callback that can run again, and is told its timer's key.
pub(super) type TimerFn = Rc<dyn Fn(Key)>;

/// What a timer does when it fires. With only two variants it is no larger than a `Callback`, and
/// an `Entry` fills one cache line.
pub(super) enum Action {
    Once(Callback),
    Again(TimerFn, Revival),
}

/// What makes a timer wait again after it has fired.
#[derive(Clone, Copy)]
pub(super) enum Revival {
    Interval,
    /// A refresh through one of its handles, which are counted here. With none left, it is spent.
    ByHandle(u32),
}

struct Entry {
    action: Action,
    delay_ms: u64,
    due: Nanos,
    /// The neighbours in its list. `previous` is not kept up to date in the list's head.
    previous: u32,
    next: u32,
    generation: u32,
    /// Whether it is in a list.
    waiting: bool,
    referenced: bool,
    /// HTML's nesting level.
    level: u8,
}

pub(super) struct TimerQueue {
    scheduler: Rc<Scheduler>,
    rules: Rules,
    entries: ElasticSlab<Entry>,
    last_generation: u32,
    lists: Lists,
    /// When the timers phase should next run.
    next_deadline: Nanos,
    /// The timer whose callback is running, and its level.
    running: Option<(Key, u8)>,
}

/// What one timers phase may run: lists that existed, and were due, when it began.
#[derive(Clone, Copy)]
pub(super) struct Pass {
    now: Nanos,
    first_new_rank: u64,
}

impl TimerQueue {
    pub fn new(scheduler: Rc<Scheduler>) -> Self {
        TimerQueue {
            rules: if scheduler.profile() == Profile::Browser { Rules::Html } else { Rules::Node },
            scheduler,
            entries: ElasticSlab::default(),
            last_generation: 0,
            lists: Lists::default(),
            next_deadline: NEVER,
            running: None,
        }
    }

    pub fn next_deadline(&self) -> Nanos {
        self.next_deadline
    }

    /// Whether a timer exists. Lists alone do not count, since cleared timers can leave one behind.
    pub fn has_timers(&self) -> bool {
        !self.lists.is_empty() && !self.entries.is_empty()
    }

    pub fn has_lists(&self) -> bool {
        !self.lists.is_empty()
    }

    /// The delay of each timer that keeps the loop alive.
    pub fn referenced_delays(&mut self) -> impl Iterator<Item = u64> {
        let entries = self.entries.iter_mut().map(|(_, entry)| entry);
        entries.filter(|entry| entry.waiting && entry.referenced).map(|entry| entry.delay_ms)
    }

    /// Returns the new timer's key and deadline.
    #[inline]
    pub fn set(&mut self, action: Action, delay_ms: u64, now: Nanos) -> (Key, Nanos) {
        self.last_generation = self.last_generation.wrapping_add(1);
        let generation = self.last_generation;
        let delay_ms = delay_ms.max(self.least_delay_ms());
        let slot = self.entries.insert(Entry {
            action,
            delay_ms,
            due: NEVER,
            previous: NIL,
            next: NIL,
            generation,
            waiting: false,
            referenced: true,
            level: self.running.map_or(0, |(_, level)| level),
        });
        (Key { slot, generation }, self.arm(slot, delay_ms, now))
    }

    /// A timer of no delay that stands for some other task of a page. It is no part of HTML's
    /// nesting: it is never slowed down, and the timers that it sets have level 1.
    pub fn set_task(&mut self, action: Action, now: Nanos) -> (Key, Nanos) {
        let running = self.running.take();
        let (key, due) = self.set(action, 0, now);
        self.running = running;
        if let Some(entry) = self.get_mut(key) {
            entry.level = 0;
        }
        (key, due)
    }

    /// Starts the wait anew, and returns the deadline. A spent or cleared timer stays so.
    #[inline(always)]
    pub fn restart(&mut self, key: Key, start: Nanos, repeats: bool) -> Option<Nanos> {
        let callers_level = self.running.map_or(0, |(_, level)| level);
        let entry = self.get_mut(key)?;
        // An interval nests in itself, and a refreshed timer in whoever refreshes it.
        if !repeats {
            entry.level = callers_level;
        }
        let is_spent = !entry.waiting && matches!(entry.action, Action::Once(_));
        let delay_ms = entry.delay_ms;
        (!is_spent).then(|| self.arm(key.slot, delay_ms, start))
    }

    #[inline]
    pub fn clear(&mut self, key: Key) -> Option<Action> {
        let &Entry { delay_ms, waiting, referenced, .. } = self.get(key)?;
        let is_running = self.running.is_some_and(|(running, _)| running == key);
        if let Some(list) = self.list_of(key.slot, delay_ms).filter(|_| waiting || is_running) {
            self.unlink(key.slot, list);
            // Node leaves the list of an unreferenced timer in the expiry queue, even when it is empty.
            if self.lists[list].head == NIL && (referenced || self.rules == Rules::Html) {
                self.lists.delete(list);
            }
        }
        Some(self.entries.remove(key.slot).action)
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
            self.scheduler.count_reference(referenced);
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
        spent.then(|| self.entries.remove(key.slot).action)
    }

    #[inline]
    pub fn trim(&mut self, trimmer: &mut Trimmer) {
        trimmer.visit(&mut self.entries);
        trimmer.visit(&mut self.lists);
    }

    pub fn take_all(&mut self) -> Vec<Action> {
        let emptied = TimerQueue {
            last_generation: self.last_generation,
            ..Self::new(self.scheduler.clone())
        };
        let entries = std::mem::replace(self, emptied).entries;
        entries.into_values().map(|entry| entry.action).collect()
    }
}

/// The steps of a timers phase, in the order that it takes them.
impl TimerQueue {
    pub fn begin_pass(&mut self, now: Nanos) -> Pass {
        self.next_deadline = NEVER;
        Pass { now, first_new_rank: self.lists.next_rank() }
    }

    pub fn due_list(&mut self, pass: Pass) -> Option<Expiry> {
        self.lists.first().filter(|list| list.time <= pass.now && list.rank < pass.first_new_rank)
    }

    /// The list's head, if it is due. If not, the list is requeued, or deleted when it is empty.
    #[inline]
    pub fn due_timer(&mut self, expiry: Expiry, pass: Pass) -> Option<Key> {
        if !self.lists.is_live(&expiry) {
            return None;
        }
        let slot = self.lists[expiry.list].head;
        match (slot != NIL).then(|| &self.entries[slot]) {
            Some(head) if head.due <= pass.now => {
                return Some(Key { slot, generation: head.generation });
            }
            Some(head) => self.lists.requeue(expiry.list, head.due),
            None => self.lists.delete(expiry.list),
        }
        None
    }

    /// Takes a timer out of its list, and gives what to call, unless it has been cleared.
    #[inline]
    pub fn begin_callback(&mut self, key: Key) -> Option<Action> {
        let &Entry { delay_ms, level, .. } = self.get(key)?;
        self.unlink(key.slot, self.list_of(key.slot, delay_ms)?);
        self.running = Some((key, level));
        Some(match &mut self.entries[key.slot].action {
            Action::Once(callback) => Action::Once(std::mem::replace(callback, Callback::noop())),
            Action::Again(callback, revival) => Action::Again(callback.clone(), *revival),
        })
    }

    pub fn end_callback(&mut self) {
        self.running = None;
    }

    /// `seen` is the clock's last reading. Node runs its next pass a millisecond after that at the
    /// earliest.
    pub fn end_pass(&mut self, seen: Nanos) {
        if let Some(first) = self.lists.first() {
            self.next_deadline =
                first.time.max(seen.saturating_add(self.least_delay_ms() * MILLISECOND));
        }
    }
}

/// The links.
impl TimerQueue {
    #[inline]
    fn get(&self, key: Key) -> Option<&Entry> {
        self.entries.get(key.slot).filter(|entry| entry.generation == key.generation)
    }

    #[inline]
    fn get_mut(&mut self, key: Key) -> Option<&mut Entry> {
        self.entries.get_mut(key.slot).filter(|entry| entry.generation == key.generation)
    }

    fn least_delay_ms(&self) -> u64 {
        u64::from(self.rules == Rules::Node)
    }

    fn list_key(&self, slot: u32, delay_ms: u64) -> u64 {
        match self.rules {
            Rules::Node => delay_ms,
            Rules::Html => slot.into(),
        }
    }

    #[inline(always)]
    fn list_of(&self, slot: u32, delay_ms: u64) -> Option<u32> {
        self.lists.find(self.list_key(slot, delay_ms))
    }

    /// Moves a timer to the tail of its list, to wait from `start`. Returns its deadline.
    #[inline(always)]
    fn arm(&mut self, slot: u32, mut delay_ms: u64, start: Nanos) -> Nanos {
        let mut list = self.list_of(slot, delay_ms);
        if let Some(list) = list {
            self.unlink(slot, list);
        }
        if self.rules == Rules::Html {
            let entry = &mut self.entries[slot];
            entry.level = entry.level.saturating_add(1);
            if entry.level >= CLAMPED_LEVEL {
                delay_ms = delay_ms.max(CLAMPED_DELAY_MS);
            }
            // Each wait gets a new list, and so comes after all earlier waits with that deadline.
            list.take().into_iter().for_each(|old| self.lists.delete(old));
        }
        let due = start.saturating_add(delay_ms.saturating_mul(MILLISECOND));
        let list = list.unwrap_or_else(|| {
            if due < self.next_deadline {
                self.next_deadline = due;
                self.scheduler.wake();
            }
            self.lists.create(self.list_key(slot, delay_ms), due)
        });
        self.append(slot, list, due);
        due
    }

    #[inline(always)]
    fn append(&mut self, slot: u32, list: u32, due: Nanos) {
        let list = &mut self.lists[list];
        let entry = &mut self.entries[slot];
        (entry.due, entry.previous, entry.next, entry.waiting) = (due, list.tail, NIL, true);
        if entry.referenced {
            self.scheduler.add_reference();
        }
        match list.tail {
            NIL => list.head = slot,
            tail => self.entries[tail].next = slot,
        }
        list.tail = slot;

        // Timers that are set back to back should fire in one phase, as in Node, and none may be
        // early. So the first of a burst takes the deadline of the last, which is under a
        // millisecond later. Those in between are behind it in the list, and so wait too.
        if list.burst_leader != NIL && due.saturating_sub(list.burst_due) < MILLISECOND {
            let leader = &mut self.entries[list.burst_leader];
            leader.due = leader.due.max(due);
        } else {
            (list.burst_leader, list.burst_due) = (slot, due);
        }
    }

    #[inline(always)]
    fn unlink(&mut self, slot: u32, list: u32) {
        let entry = &mut self.entries[slot];
        if !std::mem::take(&mut entry.waiting) {
            return;
        }
        if entry.referenced {
            self.scheduler.remove_reference();
        }
        let (previous, next, list) = (entry.previous, entry.next, &mut self.lists[list]);
        if list.head == slot {
            // The usual case. The new head's `previous` is left stale, which spares a cache miss.
            (list.head, list.tail) = (next, if next == NIL { NIL } else { list.tail });
        } else {
            self.entries[previous].next = next;
            match next {
                NIL => list.tail = previous,
                after => self.entries[after].previous = previous,
            }
        }
        if list.burst_leader == slot {
            list.burst_leader = NIL;
        }
    }
}
