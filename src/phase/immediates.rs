//! The immediates, which run in the check phase.
//!
//! An immediate's id is its position in the queue, counted from the loop's start. So a handle finds
//! its callback by subtraction, and there is no table.

use crate::containers::{Callback, Trimmer, briefly};
use crate::context;
use crate::error::opaque_debug;
use crate::scheduler::{CallSite, Event, Flow, Kind, Lookup, Part};
use crate::scheduler::{Scheduler, Sweep, Work, current, lookup};
use std::cell::RefCell;
use std::collections::{BTreeSet, VecDeque};
use std::panic::Location;
use std::rc::Rc;

/// Runs `f` in the check phase. One that is set during that phase waits for the next turn.
///
/// ```
/// phaseloop::run(|| {
///     phaseloop::set_immediate(|| println!("after the poll phase"));
///     phaseloop::set_immediate(|| unreachable!()).clear();
/// })?;
/// # Ok::<(), phaseloop::Error>(())
/// ```
///
/// # Panics
/// If no loop is running on this thread.
#[track_caller]
pub fn set_immediate(f: impl FnOnce() + 'static) -> Immediate {
    let immediates = Immediates::current();
    let id = immediates.push("set_immediate", Location::caller(), context::callback(f));
    Immediate { immediates, id }
}

/// The handle of a [`set_immediate`] callback. Dropping it cancels nothing.
#[derive(Clone)]
pub struct Immediate {
    immediates: Rc<Immediates>,
    id: u64,
}

opaque_debug!(Immediate);

impl Immediate {
    /// Drops the callback, if it has not begun.
    pub fn clear(&self) {
        let Immediates { scheduler, queue } = &*self.immediates;
        if let Some((callback, referenced)) = briefly(queue, |queue| queue.remove(self.id)) {
            if referenced {
                scheduler.remove_reference();
            }
            scheduler.report(|| Event::Released(work(self.id)));
            current::within(scheduler, || drop(callback));
        }
    }

    /// Sets whether it keeps the loop alive and awake. If not, it runs in any check phase that
    /// takes place anyway.
    pub fn set_ref(&self, referenced: bool) {
        let Immediates { scheduler, queue } = &*self.immediates;
        if briefly(queue, |queue| queue.set_ref(self.id, referenced)) {
            scheduler.count_reference(referenced);
            scheduler.wake();
            scheduler.report(|| Event::Referenced { work: work(self.id), referenced });
        }
    }

    /// Whether it is still waiting, and referenced.
    pub fn has_ref(&self) -> bool {
        let mut queue = self.immediates.queue.borrow_mut();
        queue.waiting(self.id).is_some() && !queue.unreferenced.contains(&self.id)
    }
}

pub(crate) struct Immediates {
    scheduler: Rc<Scheduler>,
    queue: RefCell<ImmediateQueue>,
}

lookup!(Immediates);

fn work(id: u64) -> Work {
    Work::new(Kind::Immediate, id)
}

impl Immediates {
    pub fn new(scheduler: Rc<Scheduler>) -> Rc<Self> {
        Rc::new(Immediates { scheduler, queue: RefCell::default() })
    }

    /// Runs those that are queued now. What they queue waits for the next turn.
    pub fn run(&self) -> Flow {
        let (scheduler, end) = (&*self.scheduler, briefly(&self.queue, |queue| queue.next_id()));
        while let Some((id, callback, referenced)) = briefly(&self.queue, |it| it.pop_before(end)) {
            if referenced {
                scheduler.remove_reference();
            }
            scheduler.call(|| scheduler.run_last(work(id), || callback.call()))?;
        }
        Ok(())
    }

    /// Whether a referenced immediate waits, so that the poll phase must not sleep.
    #[inline]
    pub fn has_referenced(&self) -> bool {
        let queue = self.queue.borrow();
        queue.callbacks.len() > queue.cleared + queue.unreferenced.len()
    }

    /// Queues an immediate, and returns its id. `name` and `site` are for observers.
    #[inline(always)]
    pub fn push(&self, name: &'static str, site: CallSite, callback: Callback) -> u64 {
        let (scheduler, id) = (&*self.scheduler, self.queue.borrow_mut().push(callback));
        scheduler.add_reference();
        scheduler.wake();
        scheduler.report_created(work(id), name, site);
        id
    }

    /// Gives an immediate another callback. Returns false if it has run or been cleared.
    pub fn replace_callback(&self, id: u64, mut callback: Callback) -> bool {
        let swap = |earlier: &mut Callback| std::mem::swap(earlier, &mut callback);
        briefly(&self.queue, |queue| queue.waiting(id).map(swap)).is_some()
    }
}

impl Part for Immediates {
    fn trim(&self, trimmer: &mut Trimmer) {
        trimmer.visit(&mut self.queue.borrow_mut().callbacks);
    }

    fn sweep(&self, sweep: &mut Sweep) {
        let front = self.queue.borrow().next_id();
        let queue = self.queue.replace(ImmediateQueue { front, ..ImmediateQueue::default() });
        sweep.each(queue.callbacks, drop);
    }
}

#[derive(Default)]
struct ImmediateQueue {
    /// A cleared immediate leaves a `None`, which keeps the others in their positions.
    callbacks: VecDeque<Option<Callback>>,
    /// How many of them are `None`.
    cleared: usize,
    /// The id of the first.
    front: u64,
    /// The ids of those that do not keep the loop alive. They are rare, so a set is cheaper than a
    /// flag on each.
    unreferenced: BTreeSet<u64>,
}

impl ImmediateQueue {
    fn next_id(&self) -> u64 {
        self.front + self.callbacks.len() as u64
    }

    #[inline]
    fn push(&mut self, callback: Callback) -> u64 {
        let id = self.next_id();
        self.callbacks.push_back(Some(callback));
        id
    }

    /// Takes the oldest immediate whose id is below `end`, and says whether it was referenced.
    fn pop_before(&mut self, end: u64) -> Option<(u64, Callback, bool)> {
        while self.front < end {
            let (id, slot) = (self.front, self.callbacks.pop_front()?);
            self.front += 1;
            match slot {
                Some(callback) => return Some((id, callback, self.take_reference(id))),
                None => self.cleared -= 1,
            }
        }
        None
    }

    /// Takes an immediate out, and says whether it was referenced.
    fn remove(&mut self, id: u64) -> Option<(Callback, bool)> {
        let callback = self.slot(id)?.take()?;
        self.cleared += 1;
        Some((callback, self.take_reference(id)))
    }

    /// Returns whether that changed anything.
    fn set_ref(&mut self, id: u64, referenced: bool) -> bool {
        self.waiting(id).is_some()
            && if referenced { self.unreferenced.remove(&id) } else { self.unreferenced.insert(id) }
    }

    fn take_reference(&mut self, id: u64) -> bool {
        self.unreferenced.is_empty() || !self.unreferenced.remove(&id)
    }

    fn waiting(&mut self, id: u64) -> Option<&mut Callback> {
        self.slot(id)?.as_mut()
    }

    fn slot(&mut self, id: u64) -> Option<&mut Option<Callback>> {
        self.callbacks.get_mut(id.checked_sub(self.front)? as usize)
    }
}
