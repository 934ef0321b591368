//! What the monitor knows of one loop. The loop's thread writes it, and the monitor's threads read it.
//!
//! Times are real, and count from the start of the loop's clock. A stall is a matter of real time
//! also on the virtual clock.

use super::history::{Count, History, Sample};
use super::profile::Profiler;
use super::running::{Code, Running};
use super::slowest::{Runs, SLOW, Slowest};
use super::stall::{Logged, Stall, StallLog};
use super::tape::Tape;
use crate::inspect::call_stack::CallStack;
use crate::inspect::meter::Meter;
use crate::inspect::origin::Origin;
use crate::inspect::register::{Entry, Register};
use crate::inspect::snapshot::Snapshot;
use crate::observe::{Event, Kind, Now, Work};
use crate::{Clock, Phase, Profile};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// A loop that runs an endless chain of short callbacks is often caught between two of them. So for
/// this long after a callback has ended, it is still the one to name.
const STILL_NAMED_FOR: Duration = Duration::from_millis(50);

/// A stall in tokio begins and ends with no event, so it is looked for this often within the limit.
const TOKIO_CHECKS_PER_LIMIT: u32 = 8;

pub(super) struct State {
    started: Instant,
    profile: Profile,
    register: Register,
    stack: CallStack,
    meter: Meter,
    slowest: Slowest,
    stalls: StallLog,
    history: History,
    tasks: usize,
    /// How many requests have been answered with each status.
    answers: BTreeMap<u16, u64>,
    /// When the turn began or the loop last woke. `None` while it sleeps or is not running.
    awake_since: Option<Duration>,
    /// When the latest callback ended.
    last_ended: Duration,
    pub tokio: Option<TokioCounts>,
    /// Set while the monitor itself has a task polled, which must not make that task look busy. It is
    /// the last work to have begun in that poll: the task, or an activity in it.
    pub probed: Option<Work>,
    tape: Option<Tape>,
    profiler: Option<Profiler>,
    /// Whether there is a tape or a profiler. The observer reads it without the lock.
    is_recording: Arc<AtomicBool>,
}

/// All that tokio tells of its tasks.
pub(super) struct TokioCounts {
    /// The time spent in tasks, which moves after each batch of them, and how many are alive.
    read: Box<dyn Fn() -> (Duration, usize) + Send>,
    last_busy: Duration,
}

/// A copy of the state at one moment, for the answers to be made from.
pub(super) struct Reading {
    pub now: Duration,
    /// `None` while the loop sleeps or is not running.
    pub running: Option<Running>,
    /// The work whose callbacks are under way.
    pub under_way: Vec<Work>,
    pub is_asleep: bool,
    pub held: Duration,
    pub metrics: Snapshot,
    pub stall_count: u64,
    pub stalls: Vec<Logged>,
    pub slowest: Vec<(Origin, Runs)>,
    pub answers: BTreeMap<u16, u64>,
    /// `None` on a loop without tokio.
    pub tokio_tasks: Option<usize>,
}

/// The loop's side.
impl State {
    pub fn new(now: Now<'_>, is_recording: Arc<AtomicBool>) -> Self {
        let elapsed = if now.clock() == Clock::Real { now.elapsed() } else { Duration::ZERO };
        let mut history = History::default();
        let count = Count { at: elapsed, tasks: 0, tokio_tasks: Some(0) };
        history.add(Sample { at: elapsed, ..Sample::default() }, count);
        State {
            started: Instant::now() - elapsed,
            profile: now.profile(),
            register: Register::default(),
            stack: CallStack::default(),
            meter: Meter::new(),
            slowest: Slowest::default(),
            stalls: StallLog::default(),
            history,
            tasks: 0,
            // Prometheus sees no rise in a series that first appears with its first error.
            answers: BTreeMap::from([(200, 0), (500, 0)]),
            awake_since: None,
            last_ended: Duration::ZERO,
            tokio: None,
            probed: None,
            tape: None,
            profiler: None,
            is_recording,
        }
    }

    #[inline(always)]
    pub fn apply(&mut self, event: Event, now: Now<'_>) {
        if self.is_recording.load(Relaxed) {
            self.record(&event, now);
        }
        let started = &self.started;
        let clock = || real_time(started, now);
        self.meter.count(&event, &self.register, now, clock);
        match event {
            Event::CallbackBegan(work) => {
                let began = clock();
                let entry = self.register.get_mut(work);
                let origin = entry.map(|entry| {
                    match &mut self.probed {
                        Some(probed) => *probed = work,
                        None => entry.begin_callback(began),
                    }
                    if work.kind() == Kind::Activity {
                        entry.task = self.stack.innermost(Kind::Task);
                    }
                    entry.origin.clone()
                });
                self.stack.begin(work, origin, began);
            }
            Event::CallbackEnded(_) => {
                self.last_ended = clock();
                if let Some((origin, took)) = self.stack.end(self.last_ended, SLOW) {
                    self.slowest.add(origin, took, self.last_ended);
                }
            }
            // The meter has just read the clock for these.
            Event::TurnBegan | Event::Woke | Event::PhaseBegan(Phase::Script) => {
                self.end_hold(self.meter.last_reading(), true);
                self.tokio.as_mut().map(TokioCounts::has_moved);
            }
            Event::Sleeping | Event::Returned => self.end_hold(self.meter.last_reading(), false),
            Event::PhaseBegan(_) => _ = self.awake_since.get_or_insert(self.meter.last_reading()),
            _ => {
                match event {
                    Event::Created { work, .. } if work.kind() == Kind::Task => self.tasks += 1,
                    Event::Released(work) if work.kind() == Kind::Task => self.tasks -= 1,
                    Event::Answered { status, .. } => *self.answers.entry(status).or_default() += 1,
                    _ => {}
                }
                self.register.apply(event, clock);
            }
        }
    }

    /// What `PhaseBegan` does when the last phase was empty, so that there is no time to count.
    pub fn begin_after_empty_phase(&mut self, phase: Phase, now: Now<'_>) {
        if self.is_recording.load(Relaxed) {
            self.record(&Event::PhaseBegan(phase), now);
        }
        self.meter.set_phase(phase);
    }

    /// Notes that the loop has had its thread back.
    fn end_hold(&mut self, now: Duration, stays_awake: bool) {
        self.awake_since = stays_awake.then_some(now);
        if self.stalls.is_open {
            self.stalls.close(now);
        }
    }

    #[cold]
    fn record(&mut self, event: &Event, now: Now<'_>) {
        self.file_samples();
        if let Some(tape) = &mut self.tape {
            tape.store(event, real_time(&self.started, now), &self.register);
        }
    }
}

/// The loop's own clock is the cheaper to read.
fn real_time(started: &Instant, now: Now<'_>) -> Duration {
    if now.clock() == Clock::Real { now.elapsed() } else { started.elapsed() }
}

/// The monitor's side.
impl State {
    pub fn read(&mut self) -> Reading {
        let now = self.look();
        Reading {
            now,
            running: self.running_at(now),
            under_way: self.stack.frames().iter().map(|frame| frame.work).collect(),
            is_asleep: self.awake_since.is_none() && self.meter.phase().is_some(),
            held: self.held(now),
            metrics: self.meter.snapshot_at(now),
            stall_count: self.stalls.count,
            stalls: self.stalls.latest_first(),
            slowest: self.slowest.rows(now),
            answers: self.answers.clone(),
            tokio_tasks: self.tokio_tasks(),
        }
    }

    pub fn register(&self) -> &Register {
        &self.register
    }

    pub fn history(&self) -> History {
        self.history.clone()
    }

    pub fn add_to_history(&mut self) {
        let at = self.look();
        let (turns, turn_time, longest) = self.meter.take_turns();
        let (phase_times, longest_turn) =
            (self.meter.phase_times_at(at), longest.max(self.held(at)));
        let count = Count { at, tasks: self.tasks, tokio_tasks: self.tokio_tasks() };
        self.history.add(Sample { at, phase_times, turns, turn_time, longest_turn }, count);
    }

    pub fn running(&mut self) -> Option<Running> {
        let now = self.look();
        self.running_at(now)
    }

    pub fn held_now(&self) -> Duration {
        self.held(self.started.elapsed())
    }

    /// The entry of the innermost callback under way, and the outermost label.
    pub fn innermost(&self) -> Option<(&Entry, Option<Arc<str>>)> {
        Some((self.register.get(self.stack.frames().last()?.work)?, self.outermost_label()))
    }

    /// Returns a stall that has not been reported yet, or else how long it is until the next check.
    pub fn check_for_stall(
        &mut self,
        number: usize,
        limit: Duration,
    ) -> Result<(Stall, Running), Duration> {
        let now = self.look();
        let longest_pause =
            if self.tokio.is_some() { limit / TOKIO_CHECKS_PER_LIMIT } else { limit };
        let running = self.running_at(now).ok_or(longest_pause)?;
        // A turn is reported once, and again for each later callback that passes the limit alone.
        let is_unreported = |&since: &Duration| self.stalls.last_blamed() < Some(since);
        let since = [running.awake_since, running.since].into_iter().find(is_unreported);
        let since = since.ok_or(longest_pause)?;
        if now.saturating_sub(since) < limit {
            return Err(longest_pause.min(limit - now.saturating_sub(since)));
        }
        let stall = Stall::new(number, &running, now);
        self.stalls.open(running.clone(), since, stall.hold.clone());
        Ok((stall, running))
    }

    /// The tape begins with the phase and the callbacks that are under way.
    pub fn start_tape(&mut self) {
        let now = self.started.elapsed();
        let mut tape = Tape::new(self.profile, now, &self.register);
        let callbacks = self.stack.frames().iter().map(|frame| Event::CallbackBegan(frame.work));
        for event in self.meter.phase().map(Event::PhaseBegan).into_iter().chain(callbacks) {
            tape.store(&event, now, &self.register);
        }
        self.tape = Some(tape);
        self.is_recording.store(true, Relaxed);
    }

    pub fn take_tape(&mut self) -> Option<Tape> {
        self.is_recording.store(self.profiler.is_some(), Relaxed);
        self.tape.take()
    }

    pub fn start_profiler(&mut self, profiler: Profiler) {
        self.profiler = Some(profiler);
        self.is_recording.store(true, Relaxed);
    }

    /// Files the profiler's new samples under the current phase and label. Only an event changes those,
    /// so this must be called before each.
    pub fn file_samples(&mut self) {
        if self.profiler.as_ref().is_some_and(Profiler::has_unfiled) {
            let (phase, label) = (self.meter.phase(), self.outermost_label());
            self.profiler.iter_mut().for_each(|profiler| profiler.file(phase, &label));
        }
    }

    pub fn take_profiler(&mut self) -> Option<Profiler> {
        self.file_samples();
        self.is_recording.store(self.tape.is_some(), Relaxed);
        self.profiler.take()
    }

    /// Returns the time. tokio keeps the thread for as long as it has work and the loop has none.
    /// That is no stall if its tasks yield, since the loop would get the thread back at once.
    fn look(&mut self) -> Duration {
        let now = self.started.elapsed();
        if self.is_in_tokio() && self.tokio.as_mut().is_some_and(TokioCounts::has_moved) {
            self.end_hold(now, self.awake_since.is_some());
        }
        now
    }

    fn held(&self, now: Duration) -> Duration {
        self.awake_since.map_or(Duration::ZERO, |since| now.saturating_sub(since))
    }

    fn tokio_tasks(&self) -> Option<usize> {
        // After its script, a run of the loop is itself one of them.
        let own = self.meter.phase().is_some_and(|phase| phase != Phase::Script);
        self.tokio.as_ref().map(|tokio| (tokio.read)().1.saturating_sub(own.into()))
    }

    fn is_in_tokio(&self) -> bool {
        let outermost = self.stack.frames().first();
        // A task of tokio's may run labelled code, but no other callback of the loop's.
        self.tokio.is_some()
            && self.meter.phase() == Some(Phase::Poll)
            && outermost.is_none_or(|frame| frame.work.kind() == Kind::Activity)
    }

    fn outermost_label(&self) -> Option<Arc<str>> {
        self.stack.frames().iter().find_map(|frame| frame.origin.as_ref()?.label.clone())
    }

    fn running_at(&self, now: Duration) -> Option<Running> {
        let (awake_since, phase) = (self.awake_since?, self.meter.phase()?);
        let has_just_ended =
            self.last_ended > awake_since && now.saturating_sub(self.last_ended) < STILL_NAMED_FOR;
        let previous = self.stack.last_ended().filter(|_| has_just_ended);
        let mut frames = self.stack.frames().iter().rev().chain(previous);
        let innermost = frames.find_map(|frame| Some((frame.origin.clone()?, frame.began)));
        let (code, since) = match innermost {
            Some((origin, began)) => (Code::Callback(origin), began),
            None if self.is_in_tokio() => (Code::Tokio, awake_since.max(self.last_ended)),
            None => (Code::Other, awake_since.max(self.last_ended)),
        };
        let own = code.origin().and_then(|origin| origin.label.as_ref());
        let within = self.outermost_label().filter(|label| Some(label) != own);
        Some(Running { phase, code, since, awake_since, within })
    }
}

impl TokioCounts {
    #[cfg(feature = "tokio")]
    pub fn new(read: Box<dyn Fn() -> (Duration, usize) + Send>) -> Self {
        TokioCounts { last_busy: read().0, read }
    }

    fn has_moved(&mut self) -> bool {
        let (busy, _) = (self.read)();
        std::mem::replace(&mut self.last_busy, busy) != busy
    }
}
