//! Catching the callback that blocks the loop.

use super::call_stack::CallStack;
use super::origin::{Bracketed, Origin};
use super::register::Register;
use super::terms::millis;
use crate::Phase;
use crate::observe::{Event, Kind, Now, Observer};
use std::cell::RefCell;
use std::fmt;
use std::panic::Location;
use std::sync::Arc;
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
#[derive(Clone, Debug)]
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
    label: Option<Arc<str>>,
}

impl SlowCallback {
    /// The [label](crate::observe::Activity) of its work, such as `GET /notes`.
    pub fn label(&self) -> Option<&str> {
        self.label.as_deref()
    }
}

struct Watch {
    phase: Phase,
    register: Register,
    stack: CallStack,
}

impl SlowCallbacks {
    /// Has `report` called for each slow callback. Like any observer, it should neither schedule
    /// work nor panic.
    pub fn new(threshold: Duration, report: impl Fn(SlowCallback) + 'static) -> Self {
        let watch = Watch {
            phase: Phase::Script,
            register: Register::default(),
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
            // Only the origins are needed, so the clock is not read for these.
            Event::Created { .. } | Event::Released(_) => {
                watch.register.apply(event, Duration::default);
            }
            Event::CallbackBegan(work) => {
                let origin = watch.register.get(work).map(|entry| entry.origin.clone());
                watch.stack.begin(work, origin, now.elapsed());
            }
            Event::CallbackEnded(_) => {
                let (slow, phase) = (watch.stack.end(now.elapsed(), self.threshold), watch.phase);
                drop(watch);
                if let Some((Origin { kind, name, place, label }, took)) = slow
                    && let Some(location) = place.location()
                {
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
        let SlowCallback { took, phase, name, location, .. } = self;
        let (took, label) = (millis(*took), Bracketed(self.label()));
        write!(f, "{name} at {location}{label} held the loop for {took:.1} ms in the {phase} phase")
    }
}
