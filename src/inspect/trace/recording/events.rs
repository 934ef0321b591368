//! What the loop's events add to a recording.

use super::{Live, Recording, Running};
use crate::Phase;
use crate::inspect::is_standing;
use crate::inspect::origin::{Origin, Place};
use crate::inspect::trace::{Callback, Moment, Point, Span, Step, Wait, When};
use crate::observe::{Event, Kind, Now, Work};
use std::time::Duration;

impl Recording {
    pub fn observe(&mut self, event: Event, now: Now<'_>) {
        self.trace.profile = now.profile();
        self.advance(now.elapsed());
        match event {
            Event::TurnBegan => self.turn += 1,
            Event::PhaseBegan(phase) => self.begin_phase(phase),
            Event::Returned => {
                self.end_phase();
                self.trace.has_returned = true;
            }
            Event::Created { work, name, location, label } => {
                self.create(
                    work,
                    Origin { kind: work.kind(), name, place: Place::Rust(location), label },
                );
            }
            Event::Armed { work, due } => self.requeue(work, Some(due)),
            Event::Woken(work) => self.requeue(work, None),
            Event::CallbackBegan(work) => {
                let live = self.take_up(work);
                self.begin_callback(live);
            }
            Event::CallbackEnded(_) => self.end_callback(),
            Event::Released(work) => self.release(work),
            _ => {}
        }
    }

    fn advance(&mut self, at: Duration) {
        // A full trace has nothing more to date, and its spacing must not shrink.
        if self.trace.dropped > 0 {
            return;
        }
        let rank = self.now.rank.saturating_add(1);
        if at == self.now.at {
            self.now.rank = rank;
        } else {
            self.trace.spacing = self.trace.spacing.min(at.saturating_sub(self.now.at) / rank);
            self.now = Moment { at, rank: 0 };
        }
    }

    fn begin_phase(&mut self, phase: Phase) {
        self.end_phase();
        self.trace.has_returned = false;
        if self.admit(1) {
            let span = Span { phase, turn: self.turn, began: self.now, ended: self.now };
            self.open_phase = Some((span, self.trace.callbacks.len()));
        }
    }

    fn end_phase(&mut self) {
        self.trace.phases.extend(self.phase_so_far());
        self.open_phase = None;
    }

    /// Most programs have no hooks, so the hooks' phases show only when something ran in them.
    pub(super) fn phase_so_far(&self) -> Option<Span> {
        let (span, callbacks_before) = self.open_phase?;
        let is_for_hooks = matches!(span.phase, Phase::Idle | Phase::Prepare | Phase::BeforeExit);
        let shows = !is_for_hooks || self.trace.callbacks.len() > callbacks_before;
        shows.then_some(Span { ended: self.now, ..span })
    }

    pub fn create(&mut self, work: Work, mut origin: Origin) {
        let label = self.next_label.take().unwrap_or_default();
        // A label replaces the call's name in a trace, which would hide what a request's timer is.
        origin.label.take_if(|_| work.kind() != Kind::Activity);
        // A browser's display has a clock of its own. That ours is a timer would mislead a student.
        let is_display = origin.name == "next frame" && self.trace.is_of_script();
        let is_hidden = label.is_hidden || is_display;
        let origin = self.intern_origin(origin.relabelled(label));
        let fits = self.admit(usize::from(!is_hidden));
        let Some(origin) = origin.filter(|_| fits) else { return };
        let cause = self.cause(is_hidden);
        self.live.insert(work, Live { origin, is_hidden, cause, joined: None, wait: None });
        // Timers and tasks have an event for when they begin to wait. The other two never wait.
        if !matches!(work.kind(), Kind::Timer | Kind::Task | Kind::Script | Kind::Activity) {
            self.join_queue(work, None);
        }
    }

    /// A timer has been armed, or a task woken.
    fn requeue(&mut self, work: Work, due: Option<Duration>) {
        if self.admit(1) {
            self.adopt(work);
            self.leave_queue(work);
            self.join_queue(work, due);
        }
    }

    /// Gives an entry to work that was made before the recording began.
    fn adopt(&mut self, work: Work) {
        if !self.live.contains_key(&work)
            && let Some(origin) = self.intern_origin(Origin::unknown(work.kind()))
        {
            let live = Live { origin, is_hidden: false, cause: None, joined: None, wait: None };
            self.live.insert(work, live);
        }
    }

    fn join_queue(&mut self, work: Work, due: Option<Duration>) {
        let Some(is_hidden) = self.live.get(&work).map(|live| live.is_hidden) else { return };
        let Point { when: from, order, cause } = self.join(is_hidden);
        let waits = &mut self.trace.waits;
        self.live.entry(work).and_modify(|live| {
            live.cause = cause.or(live.cause);
            live.joined = Some((from, order));
            if !is_hidden {
                live.wait = Some(waits.len());
                waits.push(Wait { origin: live.origin.clone(), from, until: None, order, due });
            }
        });
    }

    fn leave_queue(&mut self, work: Work) {
        if let Some(wait) = self.live.get_mut(&work).and_then(|live| live.wait.take()) {
            // What is dropped with a loop that has returned was still waiting at its end.
            let when = if self.trace.has_returned { self.next_step() } else { self.when(false) };
            self.trace.waits[wait].until = Some(when);
        }
    }

    /// The work whose callback begins, with the wait that this ends. A socket or a hook stays in
    /// its queue, to run again.
    fn take_up(&mut self, work: Work) -> Option<Live> {
        if self.trace.dropped == 0 {
            self.adopt(work);
        }
        let live = self.live.get_mut(&work)?;
        let wait = live.wait.take_if(|_| !is_standing(work));
        Some(Live { wait, ..live.clone() })
    }

    pub(super) fn begin_callback(&mut self, work: Option<Live>) {
        let is_hidden = work.as_ref().is_some_and(|work| work.is_hidden);
        let fits = !is_hidden && self.admit(1);
        let callback = work.as_ref().filter(|_| fits).and_then(|work| self.add_callback(work));
        if let Some(caller) = self.running.last_mut().filter(|_| callback.is_some()) {
            caller.is_in_step = false;
        }
        self.running.push(Running { callback, work, has_scheduled: false, is_in_step: true });
    }

    fn add_callback(&mut self, work: &Live) -> Option<usize> {
        let (span, _) = self.open_phase?;
        // The enclosing callback is the cause only of what it calls at once. A drain inside a
        // callback, as in a user's click, runs what others have queued.
        let caller = self.cause(false).filter(|_| work.wait.is_none());
        let index = self.trace.callbacks.len();
        self.trace.callbacks.push(Callback {
            origin: work.origin.clone(),
            phase: span.phase,
            turn: self.turn,
            began: self.now,
            ended: self.now,
            depth: self.running.iter().filter(|it| it.callback.is_some()).count(),
            cause: caller.or(work.cause),
            wait: work.wait,
            logs: Vec::new(),
            entry: None,
            note: None,
        });
        self.trace.steps.push(Step { callback: index, at: self.now.at, stack: None });
        if let Some(wait) = work.wait {
            self.trace.waits[wait].until = Some(When::During(self.trace.steps.len()));
        }
        Some(index)
    }

    pub(super) fn end_callback(&mut self) {
        self.next_label = None;
        if let Some(callback) = self.running.pop().and_then(|running| running.callback) {
            self.trace.callbacks[callback].ended = self.now;
        }
    }

    fn release(&mut self, work: Work) {
        // What happens after the end of a full trace, or of the run, must not show in it.
        if !self.is_full() && self.trace.ending.is_none() {
            self.leave_queue(work);
        }
        self.live.remove(&work);
    }
}
