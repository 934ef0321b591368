//! A loop's events, stored so that another thread can make a trace of them.
//!
//! A [`Recorder`] must stay on one thread, and a loop that is asleep or stuck could not hand its
//! trace over. Storing an event also costs the loop far less than recording it would.

use crate::Profile;
use crate::inspect::origin::Origin;
use crate::inspect::register::Register;
use crate::inspect::terms::millis;
use crate::inspect::trace::{Label, Recorder, Trace};
use crate::observe::{Event, Kind, Now, Observer, Work};
use foldhash::HashMap;
use std::collections::BTreeMap;
use std::time::Duration;

/// A trace ends early when it has this many events, which is about 10,000 small HTTP requests.
pub(super) const MAX_EVENTS: usize = 100_000;

pub(super) struct Tape {
    profile: Profile,
    began: Duration,
    /// Work with a number up to this one is older than the tape.
    last_older: u64,
    /// The older work that has done something on the tape, by its number.
    older: BTreeMap<u64, (Work, Origin)>,
    events: Vec<(Event, Duration)>,
}

impl Tape {
    pub fn new(profile: Profile, began: Duration, register: &Register) -> Self {
        let last_older = register.newest_number();
        Tape { profile, began, last_older, older: BTreeMap::new(), events: Vec::new() }
    }

    #[cold]
    pub fn store(&mut self, event: &Event, at: Duration, register: &Register) {
        if self.is_full() {
            return;
        }
        if let Event::CallbackBegan(work)
        | Event::Woken(work)
        | Event::Armed { work, .. }
        | Event::Answered { work, .. } = *event
            && let Some(entry) = register.get(work).filter(|it| it.number <= self.last_older)
        {
            self.older.entry(entry.number).or_insert_with(|| (work, entry.origin.clone()));
        }
        self.events.push((event.clone(), at));
    }

    /// Its times are on the loop's clock, as the deadlines of timers are.
    pub fn replay(self) -> Trace {
        let recorder = Recorder::new();
        // On a server, it matters which request a timer or a task belongs to.
        let label_next = |work: Work, name: &str, label: Option<&str>| {
            if let Some(label) = label.filter(|_| work.kind() != Kind::Activity) {
                recorder.label_next(format!("{name} [{label}]"));
            }
        };
        let mut labels = HashMap::default();
        for (work, origin) in self.older.values() {
            labels.insert(*work, origin.label.clone());
            label_next(*work, origin.name, origin.label.as_deref());
            recorder.introduce(*work, origin.clone());
        }
        for (event, at) in &self.events {
            if let Event::Created { work, name, label, .. } = event {
                label_next(*work, name, label.as_deref());
                labels.insert(*work, label.clone());
            }
            if let Event::Answered { work, status } = event {
                let request = labels.get(work).and_then(Option::as_deref).unwrap_or("a request");
                let text = format!("{request} was answered with {status}");
                let note =
                    "Its handler has returned the head of the answer. The body may follow later.";
                recorder.step(Label::from(text.as_str()).note(note), []);
                recorder.log(text);
                recorder.end_step();
            }
            recorder.observe(event.clone(), Now::stored(*at, self.profile));
        }
        if let Some((_, last)) = self.events.last().filter(|_| self.is_full()) {
            let length = millis(last.saturating_sub(self.began));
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
