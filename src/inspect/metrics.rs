//! Counting and timing what a loop does.

use super::Snapshot;
use super::work_map::WorkMap;
use crate::Phase;
use crate::observe::{Event, Kind, Now, Observer, Work};
use std::cell::RefCell;
use std::fmt;
use std::rc::Rc;
use std::time::Duration;

/// Counts turns, callbacks and time per phase, and keeps histograms of delays. Its clones share
/// the counts.
///
/// ```
/// use phaseloop::inspect::Metrics;
/// use phaseloop::{Phase, Runtime, set_immediate};
///
/// let metrics = Metrics::new();
/// Runtime::builder().observer(metrics.clone()).build()?.run(|| drop(set_immediate(|| ())))?;
/// assert_eq!(metrics.snapshot().phase(Phase::Check).callbacks, 1);
/// println!("{}", metrics.snapshot());
/// # Ok::<(), phaseloop::Error>(())
/// ```
#[derive(Clone)]
pub struct Metrics(Rc<RefCell<Meter>>);

struct Meter {
    counts: Snapshot,
    /// `None` while the loop is not running.
    phase: Option<Phase>,
    /// Whether a callback has begun since `settled`.
    has_worked: bool,
    /// All time up to here has been charged to a phase, or to sleep.
    settled: Duration,
    /// How long the turn under way has been awake, as of `settled`.
    turn_time: Option<Duration>,
    deadlines: WorkMap<Duration>,
    queued_jobs: WorkMap<()>,
}

impl Metrics {
    /// Metrics with every count at zero.
    pub fn new() -> Self {
        Metrics(Rc::new(RefCell::new(Meter {
            counts: Snapshot::new(),
            phase: None,
            has_worked: false,
            settled: Duration::ZERO,
            turn_time: None,
            deadlines: WorkMap::default(),
            queued_jobs: WorkMap::default(),
        })))
    }

    /// The counts so far. The time of a phase that is under way is added when it ends.
    pub fn snapshot(&self) -> Snapshot {
        let meter = self.0.borrow();
        Snapshot { pool_queue: meter.queued_jobs.len(), ..meter.counts.clone() }
    }

    /// Starts the counts again, so that the next snapshot covers only the time from now.
    pub fn reset(&self) {
        let meter = &mut *self.0.borrow_mut();
        meter.counts = Snapshot { pool_queue_peak: meter.queued_jobs.len(), ..Snapshot::new() };
    }
}

impl Default for Metrics {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Metrics").field(&self.snapshot()).finish()
    }
}

impl Observer for Metrics {
    fn observe(&self, event: Event, now: Now<'_>) {
        let meter = &mut *self.0.borrow_mut();
        match event {
            Event::CallbackBegan(work) => {
                meter.has_worked = true;
                if let Some(phase) = meter.phase {
                    meter.counts.phases[phase as usize].callbacks += 1;
                }
                if work.kind() == Kind::Timer {
                    meter.fire_timer(work, now);
                }
            }
            Event::Created { work, .. } if work.kind() == Kind::Job => meter.queue_job(work),
            Event::Released(work) if matches!(work.kind(), Kind::Timer | Kind::Job) => {
                meter.release(work);
            }
            Event::Created { .. } | Event::CallbackEnded(_) | Event::Released(_) => {}
            _ => meter.hear_rarer(event, now),
        }
    }
}

/// Kept out of line, so that the events of a plain callback cost a few instructions each.
impl Meter {
    #[inline(never)]
    fn hear_rarer(&mut self, event: Event, now: Now<'_>) {
        match event {
            Event::PhaseBegan(phase) => {
                self.end_phase(now);
                self.phase = Some(phase);
            }
            Event::TurnBegan => {
                self.end_phase(now);
                self.end_turn();
                self.counts.turns += 1;
                self.turn_time = Some(Duration::ZERO);
            }
            Event::Returned => {
                self.settle(now);
                self.end_turn();
                self.phase = None;
            }
            Event::Sleeping => self.settle(now),
            Event::Woke => {
                let slept = self.take_time(now);
                self.counts.asleep += slept;
            }
            Event::Armed { work, due } => drop(self.deadlines.insert(work, due)),
            Event::JobBegan { work, waited } => {
                self.queued_jobs.remove(&work);
                self.counts.pool_wait.record(waited);
            }
            _ => {}
        }
    }

    #[inline(never)]
    fn fire_timer(&mut self, timer: Work, now: Now<'_>) {
        if let Some(&due) = self.deadlines.get(&timer) {
            self.counts.timer_lateness.record(now.elapsed().saturating_sub(due));
        }
    }

    #[inline(never)]
    fn queue_job(&mut self, job: Work) {
        self.queued_jobs.insert(job, ());
        self.counts.pool_queue_peak = self.counts.pool_queue_peak.max(self.queued_jobs.len());
    }

    #[inline(never)]
    fn release(&mut self, work: Work) {
        self.deadlines.remove(&work);
        self.queued_jobs.remove(&work);
    }

    /// An empty phase takes less time than reading the clock would, so its time goes to the next.
    /// Poll is never empty, because it asks the system.
    fn end_phase(&mut self, now: Now<'_>) {
        if self.has_worked || matches!(self.phase, None | Some(Phase::Poll)) {
            self.settle(now);
        }
    }

    fn end_turn(&mut self) {
        if let Some(awake) = self.turn_time.take() {
            self.counts.loop_delay.record(awake);
        }
    }

    fn settle(&mut self, now: Now<'_>) {
        let time = self.take_time(now);
        let Some(phase) = self.phase else { return };
        self.counts.phases[phase as usize].time += time;
        self.turn_time = self.turn_time.map(|awake| awake + time);
    }

    fn take_time(&mut self, now: Now<'_>) -> Duration {
        let before = std::mem::replace(&mut self.settled, now.elapsed());
        self.has_worked = false;
        self.settled.saturating_sub(before)
    }
}
