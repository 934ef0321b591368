//! What keeps a loop from ending.

use super::work_map::WorkMap;
use super::{is_standing, kind_name};
use crate::observe::{Event, Kind, Now, Observer, Work};
use std::cell::RefCell;
use std::fmt;
use std::panic::Location;
use std::rc::Rc;
use std::time::Duration;

/// Knows what keeps a loop alive, and the line that made it. It prints as a list.
///
/// ```
/// use phaseloop::inspect::WhyAlive;
/// use phaseloop::{Runtime, set_interval};
/// use std::time::Duration;
///
/// let alive = WhyAlive::new();
/// let mut runtime = Runtime::builder().observer(alive.clone()).build()?;
/// runtime.enter(|| set_interval(Duration::from_secs(60), |_| ()))?;
/// assert_eq!(alive.holders()[0].name, "set_interval");
/// println!("{alive}");
/// # Ok::<(), phaseloop::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct WhyAlive(Rc<RefCell<Register>>);

/// Something that keeps a loop alive. It prints as one line.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Holder {
    /// What sort of work it is.
    pub kind: Kind,
    /// The call that made it, such as `"set_interval"`.
    pub name: &'static str,
    /// Where that call stands.
    pub location: &'static Location<'static>,
    /// How long before the loop's latest activity it was made.
    pub age: Duration,
}

#[derive(Default)]
struct Register {
    entries: WorkMap<Entry>,
    made: u64,
    now: Duration,
}

struct Entry {
    name: &'static str,
    location: &'static Location<'static>,
    born: Duration,
    number: u64,
    referenced: bool,
    /// False once its callback has begun, unless more callbacks are to come.
    waiting: bool,
}

impl WhyAlive {
    /// One that has heard of nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Each timer, socket, request, child, remote, hook, task and queued callback that keeps the loop
    /// alive, oldest first. A timer is left out while its own callback runs.
    pub fn holders(&self) -> Vec<Holder> {
        let register = self.0.borrow();
        let mut holding: Vec<_> =
            register.entries.iter().filter(|(_, it)| it.referenced && it.waiting).collect();
        holding.sort_by_key(|(_, entry)| entry.number);
        let describe = |(work, &Entry { name, location, born, .. }): (&Work, &Entry)| Holder {
            kind: work.kind(),
            name,
            location,
            age: register.now.saturating_sub(born),
        };
        holding.into_iter().map(describe).collect()
    }
}

fn can_hold(work: Work) -> bool {
    !matches!(work.kind(), Kind::Script | Kind::Tick | Kind::Microtask)
}

impl Observer for WhyAlive {
    fn observe(&self, event: Event, now: Now<'_>) {
        let register = &mut *self.0.borrow_mut();
        match event {
            Event::Created { work, name, location } if can_hold(work) => {
                let (born, number) = (now.elapsed(), register.made);
                (register.now, register.made) = (born, number + 1);
                let referenced = work.kind() != Kind::Task;
                let entry = Entry { name, location, born, number, referenced, waiting: true };
                register.entries.insert(work, entry);
            }
            Event::Armed { work, .. } => register.update(work, |entry| entry.waiting = true),
            Event::CallbackBegan(work) if can_hold(work) => {
                register.now = now.elapsed();
                register.update(work, |entry| {
                    entry.waiting = is_standing(work) || work.kind() == Kind::Task
                });
            }
            Event::Referenced { work, referenced } => {
                register.update(work, |entry| entry.referenced = referenced);
            }
            Event::Released(work) if can_hold(work) => drop(register.entries.remove(&work)),
            Event::Returned => register.now = now.elapsed(),
            _ => {}
        }
    }
}

impl Register {
    fn update(&mut self, work: Work, change: impl FnOnce(&mut Entry)) {
        self.entries.get_mut(&work).map(change);
    }
}

impl fmt::Debug for WhyAlive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("WhyAlive").field(&self.holders()).finish()
    }
}

impl fmt::Display for WhyAlive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let holders = self.holders();
        if holders.is_empty() {
            return f.write_str("nothing keeps the loop alive");
        }
        f.write_str("the loop is kept alive by:")?;
        holders.iter().try_for_each(|holder| write!(f, "\n  {holder}"))
    }
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, age) = (kind_name(self.kind), self.age.as_secs_f64());
        write!(f, "{} at {} ({kind}, {age:.3} s old)", self.name, self.location)
    }
}
