//! What keeps a loop from ending.

use super::origin::Bracketed;
use super::register::{Entry, Register, can_keep_alive};
use super::terms::kind_name;
use crate::observe::{Event, Kind, Now, Observer};
use std::cell::RefCell;
use std::fmt;
use std::panic::Location;
use std::rc::Rc;
use std::sync::Arc;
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
pub struct WhyAlive(Rc<RefCell<Watch>>);

/// Something that keeps a loop alive. It prints as one line.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Holder {
    /// What sort of work it is.
    pub kind: Kind,
    /// The call that made it, such as `"set_interval"`.
    pub name: &'static str,
    /// Where that call stands.
    pub location: &'static Location<'static>,
    /// How old it was when the loop last did something.
    pub age: Duration,
    label: Option<Arc<str>>,
}

#[derive(Default)]
struct Watch {
    register: Register,
    /// When the loop last did something. Its clock can be read only during an event.
    now: Duration,
}

impl Holder {
    /// The [label](crate::observe::Activity) under which it was made, such as `GET /notes`.
    pub fn label(&self) -> Option<&str> {
        self.label.as_deref()
    }
}

impl WhyAlive {
    /// One that knows of no work yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Each timer, socket, request, child, remote, hook, task and queued callback that keeps the loop
    /// alive, oldest first. A timer is left out while its own callback runs.
    pub fn holders(&self) -> Vec<Holder> {
        let Watch { register, now } = &*self.0.borrow();
        let mut holding = Vec::from_iter(register.entries().filter(|entry| entry.keeps_alive()));
        holding.sort_by_key(|entry| entry.number);
        let describe = |Entry { origin, born, .. }: &Entry| {
            Some(Holder {
                kind: origin.kind,
                name: origin.name,
                location: origin.place.location()?,
                age: now.saturating_sub(*born),
                label: origin.label.clone(),
            })
        };
        holding.into_iter().filter_map(describe).collect()
    }
}

impl Observer for WhyAlive {
    fn observe(&self, event: Event, now: Now<'_>) {
        let watch = &mut *self.0.borrow_mut();
        match event {
            Event::Created { work, .. } | Event::CallbackBegan(work) | Event::Released(work)
                if !can_keep_alive(work) => {}
            Event::Returned => watch.now = now.elapsed(),
            _ => {
                watch.register.apply(event, || {
                    watch.now = now.elapsed();
                    watch.now
                });
            }
        }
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
        let label = Bracketed(self.label());
        write!(f, "{} at {}{label} ({kind}, {age:.3} s old)", self.name, self.location)
    }
}
