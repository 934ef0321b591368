//! What the monitor knows of one loop. The loop's thread writes it, and the monitor's threads read it.
//!
//! Times are real, and count from the start of the loop's clock. A stall is a matter of real time
//! also on the virtual clock.

use super::slowest::{SLOW, SlowRun, Slowest};
use super::stall::{Code, Running, Stall};
use super::tape::Tape;
use crate::inspect::call_stack::CallStack;
use crate::inspect::meter::Meter;
use crate::inspect::register::{Entry, Register};
use crate::inspect::snapshot::Snapshot;
use crate::observe::{Event, Kind, Now, Work};
use crate::{Clock, Phase, Profile};
use std::time::{Duration, Instant};

/// A loop that runs an endless chain of short callbacks is often caught between two of them. So for
/// this long after a callback has ended, it is still the one to name.
const AFTERMATH: Duration = Duration::from_millis(50);

pub(super) struct State {
    origin: Instant,
    profile: Profile,
    register: Register,
    stack: CallStack,
    meter: Meter,
    slowest: Slowest,
    /// When the turn began or the loop last woke. `None` while it sleeps or is not running.
    awake_since: Option<Duration>,
    /// When the latest callback ended.
    last_ended: Duration,
    tokio: Option<TokioProgress>,
    stalls: u64,
    /// When the code that the latest stall was blamed on began.
    last_blamed: Option<Duration>,
    tape: Option<Tape>,
}

/// A number that changes each time that tokio has run a batch of its tasks.
pub(super) struct TokioProgress {
    pub read: Box<dyn Fn() -> Duration + Send>,
    pub last_read: Duration,
}

/// A copy of the state at one moment, for the answers to be made from.
pub(super) struct Reading {
    pub now: Duration,
    /// `None` while the loop sleeps or is not running.
    pub running: Option<Running>,
    pub is_asleep: bool,
    pub held: Duration,
    pub metrics: Snapshot,
    pub stalls: u64,
    pub slowest: Vec<SlowRun>,
}

/// The loop's side.
impl State {
    pub fn new(now: Now<'_>, tokio: Option<TokioProgress>) -> Self {
        let elapsed = if now.clock() == Clock::Real { now.elapsed() } else { Duration::ZERO };
        State {
            origin: Instant::now() - elapsed,
            profile: now.profile(),
            register: Register::default(),
            stack: CallStack::default(),
            meter: Meter::new(),
            slowest: Slowest::default(),
            awake_since: None,
            last_ended: Duration::ZERO,
            tokio,
            stalls: 0,
            last_blamed: None,
            tape: None,
        }
    }

    #[inline]
    pub fn apply(&mut self, event: Event, now: Now<'_>) {
        let origin = &self.origin;
        // The loop's own clock is the cheaper to read.
        let clock = || if now.clock() == Clock::Real { now.elapsed() } else { origin.elapsed() };
        self.meter.count(&event, &self.register, now, clock);
        if let Some(tape) = &mut self.tape {
            tape.store(&event, clock(), &self.register);
        }
        match event {
            Event::CallbackBegan(work) => {
                let began = clock();
                let entry = self.register.apply(event, || began);
                self.stack.begin(work, entry.map(|entry| entry.origin.clone()), began);
            }
            Event::CallbackEnded(_) => {
                self.last_ended = clock();
                if let Some((origin, took)) = self.stack.end(self.last_ended, SLOW) {
                    self.slowest.add(SlowRun { origin, took, ended: self.last_ended });
                }
            }
            // The meter has just read the clock for these.
            Event::TurnBegan | Event::Woke | Event::PhaseBegan(Phase::Script) => {
                self.awake_since = Some(self.meter.last_reading());
                self.tokio.as_mut().map(TokioProgress::has_moved);
            }
            Event::PhaseBegan(_) => _ = self.awake_since.get_or_insert(self.meter.last_reading()),
            Event::Sleeping | Event::Returned => self.awake_since = None,
            _ => _ = self.register.apply(event, clock),
        }
    }
}

/// The monitor's side.
impl State {
    pub fn read(&mut self) -> Reading {
        let now = self.look();
        Reading {
            now,
            running: self.running(now),
            is_asleep: self.awake_since.is_none() && self.meter.phase().is_some(),
            held: self.awake_since.map_or(Duration::ZERO, |since| now.saturating_sub(since)),
            metrics: self.meter.snapshot_at(now),
            stalls: self.stalls,
            slowest: self.slowest.recent(now),
        }
    }

    /// The work that the loop holds.
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.register.entries()
    }

    /// The work that the loop holds, and whose callback is not running.
    pub fn waiting_entries(&self) -> impl Iterator<Item = &Entry> {
        let is_running = |work: Work| self.stack.frames().iter().any(|frame| frame.work == work);
        self.entries().filter(move |entry| !is_running(entry.work))
    }

    /// Returns a stall that has not been reported yet, or else how long it is until there can be one.
    pub fn check_for_stall(&mut self, number: usize, limit: Duration) -> Result<Stall, Duration> {
        let now = self.look();
        let (Some(awake_since), Some(running)) = (self.awake_since, self.running(now)) else {
            return Err(limit);
        };
        // A turn is reported once, and again for each later callback that passes the limit alone.
        let is_unreported = |&since: &Duration| self.last_blamed < Some(since);
        let since = [awake_since, running.since].into_iter().find(is_unreported).ok_or(limit)?;
        if now.saturating_sub(since) < limit {
            return Err(limit - now.saturating_sub(since));
        }
        self.stalls += 1;
        self.last_blamed = Some(running.since.max(awake_since));
        let origin = running.code.origin();
        Ok(Stall {
            loop_number: number,
            held: now.saturating_sub(awake_since),
            phase: running.phase,
            name: running.code.name(),
            location: origin.and_then(|origin| origin.place.location()),
            running_for: now.saturating_sub(running.since),
            label: origin.and_then(|origin| origin.label.clone()),
            within: running.within.clone(),
        })
    }

    /// The tape begins with the phase and the callbacks that are under way.
    pub fn start_tape(&mut self) {
        let now = self.origin.elapsed();
        let mut tape = Tape::new(self.profile, now, &self.register);
        let callbacks = self.stack.frames().iter().map(|frame| Event::CallbackBegan(frame.work));
        for event in self.meter.phase().map(Event::PhaseBegan).into_iter().chain(callbacks) {
            tape.store(&event, now, &self.register);
        }
        self.tape = Some(tape);
    }

    pub fn take_tape(&mut self) -> Option<Tape> {
        self.tape.take()
    }

    /// Returns the time. tokio keeps the thread for as long as it has work and the loop has none.
    /// That is no stall if its tasks yield, since the loop would get the thread back at once.
    fn look(&mut self) -> Duration {
        let now = self.origin.elapsed();
        if self.is_in_tokio() && self.tokio.as_mut().is_some_and(TokioProgress::has_moved) {
            self.awake_since = self.awake_since.and(Some(now));
        }
        now
    }

    fn is_in_tokio(&self) -> bool {
        let outermost = self.stack.frames().first();
        // A task of tokio's may run labelled code, but no other callback of the loop's.
        self.tokio.is_some()
            && self.meter.phase() == Some(Phase::Poll)
            && outermost.is_none_or(|frame| frame.work.kind() == Kind::Activity)
    }

    fn running(&self, now: Duration) -> Option<Running> {
        let (awake_since, phase) = (self.awake_since?, self.meter.phase()?);
        let has_just_ended =
            self.last_ended > awake_since && now.saturating_sub(self.last_ended) < AFTERMATH;
        let previous = self.stack.last_ended().filter(|_| has_just_ended);
        let mut frames = self.stack.frames().iter().rev().chain(previous);
        let innermost = frames.find_map(|frame| Some((frame.origin.clone()?, frame.began)));
        let (code, since) = match innermost {
            Some((origin, began)) => (Code::Callback(origin), began),
            None if self.is_in_tokio() => (Code::Tokio, awake_since.max(self.last_ended)),
            None => (Code::Other, awake_since.max(self.last_ended)),
        };
        let outermost = self.stack.frames().iter().find_map(|it| it.origin.as_ref()?.label.clone());
        let own = code.origin().and_then(|origin| origin.label.as_ref());
        let within = outermost.filter(|label| Some(label) != own);
        Some(Running { phase, code, since, within })
    }
}

impl TokioProgress {
    fn has_moved(&mut self) -> bool {
        let progress = (self.read)();
        std::mem::replace(&mut self.last_read, progress) != progress
    }
}
