//! Catching the callback that blocks the loop.

use super::call_stack::CallStack;
use super::label_text::LabelText;
use super::origin::Origin;
use super::terms::millis;
use super::work_map::{Forget, WorkMap};
use crate::Phase;
use crate::observe::{Event, Kind, Now, Observer};
use std::cell::RefCell;
use std::fmt;
use std::panic::Location;
use std::time::Duration;

/// Reports each callback that holds the loop for longer than a threshold, once it has returned.
///
/// ```
/// use phaseloop::inspect::SlowCallbacks;
/// use phaseloop::{Runtime, set_immediate, time};
/// use std::time::Duration;
///
/// let slow = SlowCallbacks::new(Duration::from_millis(5), |slow| eprintln!("{slow}"));
/// Runtime::builder().observer(slow).build()?.run(|| {
///     set_immediate(|| time::busy(Duration::from_millis(10)));
/// })?;
/// # Ok::<(), phaseloop::Error>(())
/// ```
pub struct SlowCallbacks {
    threshold: Duration,
    report: Box<dyn Fn(SlowCallback)>,
    watch: RefCell<Watch>,
}

/// A callback that took too long. It prints as one line.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct SlowCallback {
    /// How long it held the loop.
    pub took: Duration,
    /// The phase in which it ran, or whose drain it was part of.
    pub phase: Phase,
    /// The sort of work that it belongs to.
    pub kind: Kind,
    /// The call that made that work, such as `"set_timeout"`.
    pub name: &'static str,
    /// Where that call stands.
    pub location: &'static Location<'static>,
    label: LabelText,
}

impl SlowCallback {
    /// The [label](crate::observe::Activity) of its work, such as `GET /notes`.
    pub fn label(&self) -> Option<&str> {
        self.label.get()
    }
}

struct Watch {
    phase: Phase,
    origins: WorkMap<Origin>,
    stack: CallStack,
}

impl SlowCallbacks {
    /// Has `report` called for each slow callback. Like any observer, it should neither schedule
    /// work nor panic.
    pub fn new(threshold: Duration, report: impl Fn(SlowCallback) + 'static) -> Self {
        let watch = Watch {
            phase: Phase::Script,
            origins: WorkMap::default(),
            stack: CallStack::default(),
        };
        SlowCallbacks { threshold, report: Box::new(report), watch: RefCell::new(watch) }
    }
}

impl Observer for SlowCallbacks {
    fn observe(&self, event: Event, now: Now<'_>) {
        let mut watch = self.watch.borrow_mut();
        match event {
            Event::PhaseBegan(phase) => watch.phase = phase,
            Event::Created { work, name, location } => {
                watch.origins.insert(work, Origin::new(work, name, location));
            }
            Event::Released(work) => watch.origins.forget(work),
            Event::CallbackBegan(work) => {
                let origin = watch.origins.get(&work).cloned();
                watch.stack.begin(work, origin, now.elapsed());
            }
            Event::CallbackEnded(_) => {
                let (slow, phase) = (watch.stack.end(now.elapsed(), self.threshold), watch.phase);
                drop(watch);
                if let Some((Origin { kind, name, location, label }, took)) = slow {
                    let label = LabelText::new(label.as_deref());
                    (self.report)(SlowCallback { took, phase, kind, name, location, label });
                }
            }
            _ => {}
        }
    }
}

impl fmt::Debug for SlowCallbacks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SlowCallbacks").field("threshold", &self.threshold).finish_non_exhaustive()
    }
}

impl fmt::Display for SlowCallback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let SlowCallback { took, phase, name, location, label, .. } = self;
        let took = millis(*took);
        write!(f, "{name} at {location}{label} held the loop for {took:.1} ms in the {phase} phase")
    }
}
