//! What other threads have done with the wakers of a loop's tasks, merged for each task.
//!
//! A task has an entry exactly while one message about it is on its way to the loop. The thread that
//! makes the entry sends that message, and later ones only add to the entry. The loop removes the
//! entry before it polls the task, so a wake that comes after that sends a new message.

// Through the parent, so that `tests/interop` can build this very file on loom's types.
use super::Mutex;
use super::atomic::{AtomicBool, Ordering::Relaxed};
use foldhash::fast::FixedState;
use std::collections::hash_map::{Entry, HashMap};
use std::ops::DerefMut;

/// Whether a task is to be polled. Of two that merge, the later variant wins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Wake {
    #[default]
    No,
    /// A wake that could come in an endless chain, so that it spends the task budget.
    OnBudget,
    /// A wake for something that the loop itself has done, such as firing a timer.
    Free,
}

/// The sum of some calls on the wakers of one task.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct WakerUse {
    /// Clones made, less clones dropped.
    pub clones: i32,
    pub wake: Wake,
}

/// By the task's slot.
type Entries = HashMap<u32, WakerUse, FixedState>;

/// An empty set keeps the capacity for this many tasks.
const KEPT_CAPACITY: usize = 1024;

#[derive(Default)]
pub(crate) struct WakeSet {
    entries: Mutex<Entries>,
    /// Changed under the lock. It spares the loop that lock at the end of nearly every task.
    has_entries: AtomicBool,
}

impl WakeSet {
    /// Any thread: adds to the task's entry, and calls `send` if the loop must be told of it.
    pub fn merge(&self, slot: u32, used: WakerUse, send: impl FnOnce()) {
        match self.lock().entry(slot) {
            Entry::Occupied(mut entry) => {
                let WakerUse { clones, wake } = entry.get_mut();
                (*clones, *wake) = (*clones + used.clones, used.wake.max(*wake));
            }
            Entry::Vacant(entry) => {
                entry.insert(used);
                self.has_entries.store(true, Relaxed);
                // Under the lock, so that no thread merges into an entry whose message is unsent.
                send();
            }
        }
    }

    /// The loop, when it has received the message about `slot`.
    pub fn take(&self, slot: u32) -> WakerUse {
        let mut entries = self.lock();
        let used = entries.remove(&slot).unwrap_or_default();
        if entries.is_empty() {
            self.has_entries.store(false, Relaxed);
            if entries.capacity() > 2 * KEPT_CAPACITY {
                entries.shrink_to(KEPT_CAPACITY);
            }
        }
        used
    }

    /// The loop, when it needs an exact count of a task's wakers before the message has come.
    pub fn take_clones(&self, slot: u32) -> i32 {
        if self.has_entries.load(Relaxed) { self.take_clones_of_entry(slot) } else { 0 }
    }

    #[cold]
    fn take_clones_of_entry(&self, slot: u32) -> i32 {
        self.lock().get_mut(&slot).map_or(0, |used| std::mem::take(&mut used.clones))
    }

    fn lock(&self) -> impl DerefMut<Target = Entries> {
        self.entries.lock().expect("nothing panics under this lock")
    }
}
