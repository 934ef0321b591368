//! Catching the callback that blocks the loop.

use super::millis;
use super::work_map::WorkMap;
use crate::Phase;
use crate::observe::{Event, Kind, Now, Observer, Work};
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
}

type Call = (&'static str, &'static Location<'static>);

struct Watch {
    phase: Phase,
    calls: WorkMap<Call>,
    /// The callbacks under way, outermost first, each with the time that it counts from.
    running: Vec<(Option<Call>, Duration)>,
}

impl SlowCallbacks {
    /// Has `report` called for each slow callback. Like any observer, it should neither schedule
    /// work nor panic.
    pub fn new(threshold: Duration, report: impl Fn(SlowCallback) + 'static) -> Self {
        let watch = Watch { phase: Phase::Script, calls: WorkMap::default(), running: Vec::new() };
        SlowCallbacks { threshold, report: Box::new(report), watch: RefCell::new(watch) }
    }
}

impl Observer for SlowCallbacks {
    fn observe(&self, event: Event, now: Now<'_>) {
        let mut watch = self.watch.borrow_mut();
        match event {
            Event::PhaseBegan(phase) => watch.phase = phase,
            Event::Created { work, name, location } => {
                watch.calls.insert(work, (name, location));
            }
            Event::Released(work) => drop(watch.calls.remove(&work)),
            Event::CallbackBegan(work) => {
                let call = watch.calls.get(&work).copied();
                watch.running.push((call, now.elapsed()));
            }
            Event::CallbackEnded(work) => {
                let slow = watch.end_callback(work, now.elapsed(), self.threshold);
                drop(watch);
                slow.into_iter().for_each(&self.report);
            }
            _ => {}
        }
    }
}

impl Watch {
    fn end_callback(&mut self, work: Work, now: Duration, limit: Duration) -> Option<SlowCallback> {
        let (call, began) = self.running.pop()?;
        let (name, location) = call?;
        let took = Some(now - began).filter(|&took| took > limit)?;
        // The callbacks around it are not blamed for the same time again.
        self.running.iter_mut().for_each(|(_, began)| *began += took);
        Some(SlowCallback { took, phase: self.phase, kind: work.kind(), name, location })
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
        let took = millis(*took);
        write!(f, "{name} at {location} held the loop for {took:.1} ms in the {phase} phase")
    }
}
