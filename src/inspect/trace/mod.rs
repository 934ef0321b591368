//! A record of every callback, and the three ways to show it. `docs/viewer.md` is the manual.
//!
//! A trace is a list of *steps*. Each callback begins with a step, and a host for scripts adds one
//! for each call that its reader should stop at. Everything else is dated by a step: a piece of
//! output, and the start and end of each *wait*, which is one stay of some work in a queue. So the
//! queues and the output at any step are a filter over those lists, and nothing is replayed.

mod chrome;
mod label;
mod recorder;
mod recording;
mod text;
mod viewer;

use super::origin::Origin;
use super::{kind_name, millis};
use crate::observe::Kind;
use crate::{Phase, Profile};
pub use label::Label;
pub use recorder::{Point, Queued, Recorder};
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

/// What a [`Recorder`] has recorded. It prints as a text timeline.
///
/// It is `Send`, so another thread can format it while the loop goes on.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    profile: Profile,
    callbacks: Vec<Callback>,
    steps: Vec<Step>,
    waits: Vec<Wait>,
    phases: Vec<Span>,
    /// Each piece of output, line ends included, with the number of its step.
    output: Vec<(usize, String)>,
    /// Steps that a host added after the fact. They have no numbers, so nothing is dated by them.
    late_steps: Vec<(When, Step)>,
    /// Why the run ended, if the program has said.
    ending: Option<Label>,
    /// Whether the loop had returned to its caller when the trace was taken.
    has_returned: bool,
    /// A full recorder never learns what was in the batches of jobs that had yet to run. This is
    /// when the oldest of them was queued.
    jobs_unknown_from: Option<When>,
    sources: BTreeMap<String, String>,
    dropped: u64,
    /// How far apart the events of one instant can be drawn without reaching the next instant.
    spacing: Duration,
}

/// One call that the loop made.
#[derive(Clone, Debug)]
pub struct Callback {
    origin: Arc<Origin>,
    phase: Phase,
    turn: u64,
    began: Moment,
    ended: Moment,
    /// How many callbacks enclose it.
    depth: usize,
    cause: Option<Cause>,
    /// The wait that ended when it began, as an index into `Trace::waits`.
    wait: Option<usize>,
    logs: Vec<String>,
    /// The function that it entered first, and the host's note on it. Each is a stack of one label.
    entry: Option<Arc<[Label]>>,
    note: Option<Arc<[Label]>>,
}

/// The start of a callback, or a call inside one. Steps are numbered from 1.
#[derive(Clone, Debug)]
struct Step {
    /// An index into `Trace::callbacks`.
    callback: usize,
    at: Duration,
    /// The call, then the call stack. `None` at the start of a callback.
    stack: Option<Arc<[Label]>>,
}

/// A point in the list of steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum When {
    /// The step with this number did it.
    During(usize),
    /// It happened between this step and the next, as when a promise settles.
    After(usize),
}

impl When {
    /// A number that orders points: even during a step, and odd between it and the next.
    fn number(self) -> usize {
        match self {
            When::During(step) => 2 * step,
            When::After(step) => 2 * step + 1,
        }
    }
}

/// A time, and a rank among the events of that time: the virtual clock has many at one instant.
#[derive(Clone, Copy, Debug, Default)]
struct Moment {
    at: Duration,
    rank: u32,
}

/// Which callback scheduled some work, and when.
#[derive(Clone, Copy, Debug)]
struct Cause {
    callback: usize,
    when: When,
    moment: Moment,
}

/// One stay of some work in a queue.
#[derive(Clone, Debug)]
struct Wait {
    origin: Arc<Origin>,
    from: When,
    /// `None` if it was still waiting when the trace ended.
    until: Option<When>,
    /// Orders the waits by when they joined their queues. The jobs of one batch share a number.
    order: u64,
    /// A timer's deadline.
    due: Option<Duration>,
}

/// One phase of one turn.
#[derive(Clone, Copy, Debug)]
struct Span {
    phase: Phase,
    turn: u64,
    began: Moment,
    ended: Moment,
}

impl Trace {
    /// The callbacks, in the order that they began.
    pub fn callbacks(&self) -> &[Callback] {
        &self.callbacks
    }

    /// How many events came after the recorder was full.
    pub fn dropped(&self) -> u64 {
        self.dropped
    }

    /// Writes a file in the format that its extension names: `.txt`, `.json` or `.html`.
    ///
    /// # Errors
    /// If the extension is another, or the file cannot be written. The error names the path.
    pub fn save(&self, path: impl AsRef<Path>) -> io::Result<()> {
        let path = path.as_ref();
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        let save_as = |format: fn(&Trace, &mut dyn Write) -> io::Result<()>| {
            let mut file = BufWriter::new(File::create(path)?);
            format(self, &mut file)?;
            file.flush()
        };
        let written = match extension.to_str() {
            Some("txt") => save_as(|trace, file| write!(file, "{trace}")),
            Some("json") => save_as(Trace::write_json),
            Some("html") => save_as(|trace, file| file.write_all(trace.to_html().as_bytes())),
            _ => {
                let advice = "a trace's name must end in .txt, .json or .html";
                Err(io::Error::new(io::ErrorKind::InvalidInput, advice))
            }
        };
        written.map_err(|error| {
            io::Error::new(error.kind(), format!("cannot write {}: {error}", path.display()))
        })
    }

    /// Whether it is the trace of a script, whose host gave the first callback a position.
    fn is_of_script(&self) -> bool {
        self.callbacks.first().is_some_and(|first| first.origin.place.is_in_script())
    }

    /// The file and line to show for some work. The reader of a script has no use for the host's.
    fn position<'a>(&self, origin: &'a Origin) -> Option<(&'a str, u32)> {
        let is_shown = origin.place.is_in_script() || !self.is_of_script();
        origin.place.file_and_line().filter(|&(_, line)| is_shown && line > 0)
    }
}

impl Callback {
    /// The sort of work that it belongs to.
    pub fn kind(&self) -> Kind {
        self.origin.kind
    }

    /// The call that made that work, such as `"set_timeout"`.
    pub fn name(&self) -> &'static str {
        self.origin.name
    }

    /// The text of its [`Label`], if it was given one.
    pub fn label(&self) -> Option<&str> {
        self.origin.label.as_deref()
    }

    /// The file of the call that made the work, unless a [`Label`] gave another.
    pub fn file(&self) -> &str {
        self.origin.place.file_and_line().map_or("", |(file, _)| file)
    }

    /// The line in that file, from 1. It is 0 if it is not known.
    pub fn line(&self) -> u32 {
        self.origin.place.file_and_line().map_or(0, |(_, line)| line)
    }

    /// The phase in which it ran, or whose drain it was part of.
    pub fn phase(&self) -> Phase {
        self.phase
    }

    /// How many turns had begun: 0 for the main script.
    pub fn turn(&self) -> u64 {
        self.turn
    }

    /// When it began, on the loop's clock.
    pub fn began(&self) -> Duration {
        self.began.at
    }

    /// When it ended. For one that is still running, the same as [`began`](Callback::began).
    pub fn ended(&self) -> Duration {
        self.ended.at
    }

    /// The callback that scheduled or woke it, as an index into [`Trace::callbacks`].
    pub fn cause(&self) -> Option<usize> {
        self.cause.map(|cause| cause.callback)
    }

    /// The lines that it gave to [`Recorder::log`] and [`Recorder::write`].
    pub fn logs(&self) -> &[String] {
        &self.logs
    }
}
