//! Gives a trace the script's names, lines, call stacks and output in place of the host's.
//!
//! It records what it has seen, and leaves the rest unknown:
//!
//! - A step lasts as long as its call, so it is the cause only of what that call has queued.
//! - A stack is taken from the engine at its step (`call_stack.rs`). That of a callback's start is
//!   the function that the library is about to call.
//! - A promise job is named only if it was watched from its `then` or its `await` (`promises.rs`).

mod call_lines;
mod call_stack;
mod promises;

use crate::host::{HOST, Host, Setup};
use crate::native::Native;
use call_stack::CallStack;
use phaseloop::inspect::{Label, Point, Queued, Recorder};
use phaseloop::observe::Kind;
pub use promises::{Job, note_promise_event};
use rquickjs::convert::List;
use rquickjs::function::Opt;
use rquickjs::{Array, Ctx, FromJs, IntoJs, Result, Value};
use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::path::Path;

/// The property of an error's call sites that says when they were taken: an index into `moments`.
const MOMENT: &str = "moment";

#[derive(Default)]
pub struct Tracer {
    /// `None` without `--trace`. Then no method does anything.
    recorder: Option<Recorder>,
    main_file: String,
    /// The names to show for the script's own files, by the path that QuickJS knows.
    file_names: RefCell<HashMap<String, String>>,
    /// CommonJS files that have been imported. A module of ours stands in for each, under its name.
    stand_ins: RefCell<HashSet<String>>,
    /// The calls that have been found, by their file and what was known of them.
    calls: RefCell<HashMap<(String, call_lines::Clues), call_lines::Call>>,
    /// The label that was last given for the next work.
    next_label: Cell<Option<Label>>,
    /// `None` while the library loads, and once the run is over.
    running: Cell<Option<Running>>,
    /// The step whose call has yet to return.
    open_step: Cell<Option<Point>>,
    /// When errors were made. The last is the present while no step or callback has begun since.
    moments: RefCell<Vec<Point>>,
    is_moment_present: Cell<bool>,
    promises: promises::Watches,
    /// Why the run is about to end. Its exit listeners have yet to run.
    ending: RefCell<Option<Label>>,
}

/// What is settled about the running callback. What it calls in turn must not replace that.
#[derive(Clone, Copy, Default)]
struct Running {
    has_name: bool,
    has_entry: bool,
    /// Whether any of the script's code may have run in it.
    has_entered: bool,
    has_step: bool,
}

/// A file and a line, which is 0 if it is not known. In JavaScript, a pair, or a line of the main file.
#[derive(Clone)]
pub struct Place(Option<String>, u32);

impl<'js> FromJs<'js> for Place {
    fn from_js(ctx: &Ctx<'js>, value: Value<'js>) -> Result<Self> {
        if value.is_number() {
            return u32::from_js(ctx, value).map(|line| Place(None, line));
        }
        let items = Array::from_js(ctx, value)?;
        Ok(Place(items.get(0)?, items.get(1)?))
    }
}

impl<'js> IntoJs<'js> for Place {
    fn into_js(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
        List((self.0, self.1)).into_js(ctx)
    }
}

/// One of the script's functions, and where it begins.
type ScriptFunction = List<(String, Place)>;

pub fn define(native: &Native) -> Result<()> {
    fn with<R>(action: impl FnOnce(&Tracer) -> R) -> R {
        HOST.with(|host| action(&host.tracer))
    }
    native.function("labelNext", |name: String, place: Option<Place>| {
        with(|tracer| tracer.label_next(tracer.placed(name, place)))
    })?;
    native.function(
        "labelRunning",
        |name: String, place: Option<Place>, note: Opt<Option<String>>| {
            with(|tracer| tracer.label_running(noted(tracer.placed(name, place), note.0.flatten())))
        },
    )?;
    native.function("hideRunning", || with(Tracer::hide_running))?;
    native.function("placeOfCall", |ctx: Ctx| {
        HOST.with(|host| CallStack::here(host, &ctx, None)?.place())
    })?;
    native.function(
        "beginStep",
        |ctx: Ctx, name: String, note: Option<String>, prints: bool| {
            HOST.with(|host| begin_call(host, &ctx, &name, note, prints))
        },
    )?;
    native.function("endStep", || with(Tracer::end_step))?;
    native.function("noteEntry", note_entry)?;
    native.function("beginErrorStep", begin_error)?;
    native.function(
        "noteEnding",
        |text: String, place: Option<Place>, note: String, is_error: bool| {
            with(|tracer| {
                let label = tracer.placed(text, place).note(note);
                tracer.ending.borrow_mut().get_or_insert(if is_error {
                    label.error()
                } else {
                    label
                });
            })
        },
    )?;
    promises::define(native)
}

fn noted(label: Label, note: Option<String>) -> Label {
    note.into_iter().fold(label, Label::note)
}

/// Makes a step of the script's running call, and gives its place. What the library does alone is
/// no step, unless it `prints`.
fn begin_call(
    host: &Host,
    ctx: &Ctx,
    name: &str,
    note: Option<String>,
    prints: bool,
) -> Result<Option<Place>> {
    let Some(stack) = CallStack::here(host, ctx, Some(name)) else { return Ok(None) };
    if stack.has_script() || prints {
        let title = host.tracer.placed(stack.title().unwrap_or(name), stack.place());
        let frames = if stack.is_empty() { vec![name.into()] } else { stack.labels() };
        begin_step(host, ctx, noted(title, note), &stack, frames)?;
    }
    Ok(stack.place())
}

fn begin_step(
    host: &Host,
    ctx: &Ctx,
    title: Label,
    stack: &CallStack,
    frames: Vec<Label>,
) -> Result<()> {
    let tracer = &host.tracer;
    let Some(recorder) = tracer.recording() else { return Ok(()) };
    // The jobs so far are not this step's doing.
    host.jobs.end_batch(ctx)?;
    if !tracer.update(|it| it.has_step = true).has_step
        && let Some(bottom) = stack.bottom()
    {
        tracer.label_running(format!("promise job in {}", bottom.name).into());
        // Nothing of the script's can have called top-level code that is at the bottom.
        if bottom.is_top_level {
            tracer.label_entry(bottom.name.as_str().into());
        }
    }
    tracer.update(|it| it.has_entered = true);
    recorder.step(title, frames);
    tracer.open_step.set(Some(recorder.now()));
    tracer.is_moment_present.set(false);
    Ok(())
}

/// The library is about to call `function`, or if that is `None`, one that is not the script's own.
fn note_entry(ctx: Ctx, function: Option<ScriptFunction>) {
    HOST.with(|host| {
        if !host.tracer.update(|it| it.has_entered = true).has_entered
            && let Some(function) = function
            && CallStack::here(host, &ctx, None).is_some_and(|stack| stack.is_empty())
        {
            host.tracer.label_entry(host.tracer.frame_of(function));
        }
    });
}

/// Makes a step of an error that nothing has caught. `sites` are the call sites of its origin. They
/// are shown at their own time, which for a rejection may be many steps ago.
fn begin_error(
    ctx: Ctx,
    text: String,
    place: Option<Place>,
    note: String,
    sites: Option<Array>,
) -> Result<()> {
    HOST.with(|host| {
        let tracer = &host.tracer;
        let Some(recorder) = tracer.recording() else { return Ok(()) };
        let (title, mut stack) = (tracer.placed(text, place).error(), CallStack::default());
        if let Some(sites) = sites
            && let Some(moment) = sites.as_object().get::<_, Option<usize>>(MOMENT)?
            && let Some(&point) = tracer.moments.borrow().get(moment)
        {
            let origin = CallStack::of_error(host, &sites)?;
            if tracer.is_moment_present.get() && moment + 1 == tracer.moments.borrow().len() {
                stack = origin;
            } else if origin.has_script() {
                let note =
                    "This error arises here. Nothing will handle it, and a later step reports it.";
                recorder.step_at(point, title.clone().note(note), origin.labels());
            }
        }
        begin_step(host, &ctx, title.note(note), &stack, stack.labels())
    })
}

impl Tracer {
    pub fn new(Setup { script, recorder, .. }: &Setup) -> Self {
        let (recorder, main_file) = (recorder.clone(), script.file.clone());
        let tracer = Tracer { recorder, main_file, ..Tracer::default() };
        tracer.add_source(&script.file, &script.source);
        tracer
    }

    pub fn is_on(&self) -> bool {
        self.recorder.is_some()
    }

    /// The recorder, while the script runs and there is a point in telling it more.
    fn recording(&self) -> Option<&Recorder> {
        self.recorder.as_ref().filter(|it| self.running.get().is_some() && !it.is_full())
    }

    /// The present moment of the trace.
    pub fn now(&self) -> Option<Point> {
        self.recorder.as_ref().filter(|it| !it.is_full()).map(Recorder::now)
    }

    /// Shows a file in the viewer, and its functions in stacks.
    pub fn add_source(&self, path: &str, text: &str) {
        let Some(recorder) = &self.recorder else { return };
        let mut names = self.file_names.borrow_mut();
        if !names.contains_key(path) {
            // The folder would crowd every row.
            let short = Path::new(path).file_name().unwrap_or_default().display().to_string();
            let name = if names.values().any(|name| *name == short) { path.into() } else { short };
            recorder.add_source(&name, text);
            names.insert(path.into(), name);
        }
    }

    pub fn add_stand_in(&self, path: &str) {
        self.stand_ins.borrow_mut().insert(path.into());
    }

    pub fn begin_callback(&self) {
        self.running.set(Some(Running::default()));
        self.next_label.take();
        self.is_moment_present.set(false);
    }

    /// Notes on an error's call sites when they were taken.
    pub fn date_sites(&self, sites: &Array) -> Result<()> {
        let Some(recorder) = self.recording() else { return Ok(()) };
        let mut moments = self.moments.borrow_mut();
        if !self.is_moment_present.replace(true) {
            moments.push(recorder.now());
        }
        sites.as_object().set(MOMENT, moments.len() - 1)
    }

    /// Shows the work that was labelled last in the pool's queue, until it is given to `run`. The
    /// loop's own work for it must be hidden.
    pub fn queue_on_pool(&self) -> Option<Queued> {
        let recorder = self.recorder.as_ref()?;
        recorder.label_next(Label::default());
        Some(recorder.queue(Kind::Job, self.next_label.take().unwrap_or_default(), recorder.now()))
    }

    pub fn run<R>(&self, queued: Option<Queued>, work: impl FnOnce() -> R) -> R {
        match self.recorder.as_ref().zip(queued) {
            Some((recorder, queued)) => recorder.run(queued, work),
            None => work(),
        }
    }

    /// Leaves the next work, which is only the host's plumbing, out of the trace.
    pub fn hide_next(&self) {
        self.recorder.iter().for_each(|recorder| recorder.label_next(Label::hidden()));
    }

    pub fn hide_running(&self) {
        self.recorder.iter().for_each(|recorder| recorder.label_running(Label::hidden()));
    }

    /// The run ends in place of the callback that the loop has begun.
    pub fn skip_running(&self) {
        self.recorder.iter().for_each(Recorder::skip_running);
    }

    pub fn log(&self, text: &str) {
        self.recorder.iter().for_each(|recorder| recorder.write(text));
    }

    /// Ends the trace for the reason that the library has given, or else for this one.
    pub fn finish(&self, reason: Label) {
        self.running.set(None);
        let reason = self.ending.take().unwrap_or(reason);
        self.recorder.iter().for_each(|recorder| recorder.finish(reason.clone()));
    }

    /// Ends the trace of a loop that has run out of work.
    pub fn finish_idle(&self) {
        let note = "Nothing is left that keeps the loop alive, so the run ends here.";
        self.finish(
            Label::from("nothing was left to run")
                .note(note.to_owned() + &self.promises.describe()),
        );
    }

    fn end_step(&self) {
        self.open_step.take();
        self.recorder.iter().for_each(Recorder::end_step);
    }

    /// Changes what is settled about the running callback, and gives what it was before.
    fn update(&self, change: impl FnOnce(&mut Running)) -> Running {
        let Some(before) = self.running.get() else {
            return Running { has_name: true, has_entry: true, has_entered: true, has_step: true };
        };
        let mut after = before;
        change(&mut after);
        self.running.set(Some(after));
        before
    }

    fn label_next(&self, label: Label) {
        if let Some(recorder) = &self.recorder {
            recorder.label_next(label.clone());
            self.next_label.set(Some(label));
        }
    }

    fn label_running(&self, label: Label) {
        if !self.update(|it| it.has_name = true).has_name {
            self.recorder.iter().for_each(|recorder| recorder.label_running(label.clone()));
        }
    }

    fn label_entry(&self, function: Label) {
        if !self.update(|it| it.has_entry = true).has_entry {
            self.recorder.iter().for_each(|recorder| recorder.label_entry(function.clone()));
        }
    }

    fn frame_of(&self, List((name, place)): ScriptFunction) -> Label {
        self.placed(if name.is_empty() { call_stack::ANONYMOUS } else { &name }, Some(place))
    }

    /// With no `place`, the line is unknown. It must not fall back to a line of the host's.
    fn placed(&self, label: impl Into<Label>, place: Option<Place>) -> Label {
        let Place(file, line) = place.unwrap_or(Place(None, 0));
        match self.file_name(file.as_ref().unwrap_or(&self.main_file)) {
            Some(name) => label.into().at(name, line),
            None => label.into(),
        }
    }

    /// `None` if it is not one of the script's own files.
    fn file_name(&self, path: &str) -> Option<String> {
        // Each inline module of a page has the page's name, and some spaces.
        let names = self.file_names.borrow();
        names.get(path).or_else(|| names.get(path.trim_end())).cloned()
    }
}
