//! A loop's events, stored so that another thread can make a trace of them.
//!
//! A [`Recorder`] must stay on one thread, and a loop that is asleep or stuck could not hand its
//! trace over. Storing an event also costs the loop far less than recording it would.

use crate::Profile;
use crate::inspect::register::Entry;
use crate::inspect::terms::millis;
use crate::inspect::trace::{Recorder, Trace};
use crate::inspect::work_map::WorkMap;
use crate::observe::{Event, Kind, Now, Observer, Work};
use std::sync::Arc;
use std::time::Duration;

/// A trace ends early when it has this many events, which is about 10,000 small HTTP requests.
pub(super) const MAX_EVENTS: usize = 100_000;

pub(super) struct Tape {
    profile: Profile,
    began: Duration,
    /// The `Created` events of the work that is older than the tape, and has done something on it.
    earlier: Vec<Stored>,
    events: Vec<Stored>,
    /// The work whose `Created` event is in one of the two lists.
    introduced: WorkMap<()>,
}

struct Stored {
    event: Event,
    at: Duration,
    label: Option<Arc<str>>,
}

impl Tape {
    pub fn new(profile: Profile, began: Duration) -> Self {
        Tape { profile, began, earlier: vec![], events: vec![], introduced: WorkMap::default() }
    }

    /// `entry_of` looks work up in the loop's register.
    #[cold]
    pub fn store<'a>(
        &mut self,
        event: Event,
        at: Duration,
        entry_of: impl FnOnce(Work) -> Option<&'a Entry>,
    ) {
        if self.is_full() {
            return;
        }
        let mut label = None;
        match event {
            Event::Created { work, .. } => {
                self.introduced.insert(work, ());
                label = entry_of(work).and_then(|entry| entry.origin.label.clone());
            }
            Event::CallbackBegan(work) | Event::Woken(work) | Event::Armed { work, .. } => {
                if self.introduced.insert(work, ()).is_none()
                    && let Some(Entry { created, origin, .. }) = entry_of(work)
                {
                    let label = origin.label.clone();
                    self.earlier.push(Stored { event: *created, at: self.began, label });
                }
            }
            _ => {}
        }
        self.events.push(Stored { event, at, label });
    }

    /// Its times are on the loop's clock, as the deadlines of timers are.
    pub fn replay(self) -> Trace {
        let recorder = Recorder::new();
        for Stored { event, at, label } in self.earlier.iter().chain(&self.events) {
            match (event, label) {
                (Event::Created { work, .. }, Some(label)) if work.kind() == Kind::Activity => {
                    recorder.label_next(&**label);
                }
                (Event::Created { name, .. }, Some(label)) => {
                    recorder.label_next(format!("{name} [{label}]"));
                }
                _ => {}
            }
            recorder.observe(*event, Now::stored(*at, self.profile));
        }
        if let Some(last) = self.events.last().filter(|_| self.is_full()) {
            let length = millis(last.at.saturating_sub(self.began));
            recorder.log(format_args!(
                "The trace ends after {length:.1} ms, at its limit of {MAX_EVENTS} events."
            ));
        }
        recorder.trace()
    }

    fn is_full(&self) -> bool {
        self.events.len() >= MAX_EVENTS
    }
}
