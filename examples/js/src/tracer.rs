//! Gives a trace the script's names, lines, call stacks and output in place of the host's.

use crate::call_lines::{Call, Syntax};
use crate::host::{HOST, Host, Setup};
use crate::native::Native;
use crate::stacks::{Frame, MOST_FRAMES};
use phaseloop::inspect::{Label, Recorder};
use rquickjs::convert::List;
use rquickjs::function::Opt;
use rquickjs::{Ctx, FromJs, Result, Value};
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::Path;

pub struct Tracer {
    /// `None` without `--trace`. Then no method does anything.
    recorder: Option<Recorder>,
    main_file: String,
    /// The script's own files, by the path that QuickJS knows. Only their frames show in a stack.
    sources: RefCell<HashMap<String, Source>>,
    /// The label that was last given for the next work.
    next_label: Cell<Option<Label>>,
    /// False while the library loads, when there is no loop yet.
    has_begun: Cell<bool>,
    /// Whether the running callback has these yet. What it calls in turn must not replace them.
    has_name: Cell<bool>,
    has_line: Cell<bool>,
}

struct Source {
    /// The name without its folder, which would crowd every row.
    name: String,
    /// A page may have several scripts.
    code: Vec<Syntax>,
}

/// A line of the main file, or of another.
pub struct Place(Option<String>, u32);

impl From<u32> for Place {
    fn from(line: u32) -> Self {
        Place(None, line)
    }
}

impl<'js> FromJs<'js> for Place {
    fn from_js(ctx: &Ctx<'js>, value: Value<'js>) -> Result<Self> {
        if value.is_number() {
            return u32::from_js(ctx, value).map(Place::from);
        }
        List::from_js(ctx, value).map(|List((file, line))| Place(Some(file), line))
    }
}

pub fn define(native: &Native) -> Result<()> {
    native.function("labelNext", |name: String, place: Opt<Option<Place>>| {
        HOST.with(|host| host.tracer.set_next(host.tracer.placed(name.into(), place.0.flatten())));
    })?;
    native.function("labelRunning", |name: String, place: Option<Place>| {
        HOST.with(|host| host.tracer.label_running(Some(name), place));
    })?;
    native.function("hideRunning", || HOST.with(|host| host.tracer.hide_running()))?;
    native.function("noteLine", |ctx: Ctx| HOST.with(|host| note(host, &ctx, None)))?;
    native.function("noteCall", |ctx: Ctx, name: Option<String>| {
        HOST.with(|host| note(host, &ctx, Some(Step { name })))
    })?;
    native.function("noteError", |text: String, place: Option<Place>, ends_run: bool| {
        HOST.with(|host| host.tracer.note_error(text, place, ends_run));
    })
}

/// Asks for a step, under this name or else the one that the script wrote.
struct Step {
    name: Option<String>,
}

/// Finds the place of the script's running call. There is none if the library made the call alone.
fn note(host: &Host, ctx: &Ctx, step: Option<Step>) -> Result<Option<List<(String, u32)>>> {
    let tracer = &host.tracer;
    let Some(recorder) = tracer.recorder.as_ref().filter(|_| tracer.has_begun.get()) else {
        return Ok(None);
    };
    if step.is_some() {
        host.jobs.end_batch(ctx)?;
    }
    // A script may have replaced `Error`. It then loses its stacks, but still runs.
    let frames = host.stacks.frames(ctx).inspect_err(|_| drop(ctx.catch())).unwrap_or_default();
    let name = step.as_ref().and_then(|step| step.name.as_deref());
    let calls = tracer.calls_in(&frames, name);
    let Some((_, file, call)) = calls.first() else { return Ok(None) };
    let place = |file: &str, call: &Call| Some(Place(Some(file.into()), call.line));
    tracer.label_running(None, place(file, call));
    if step.is_some() {
        let stack = calls.iter().map(|(frame, file, call)| {
            let unnamed = if frame.is_top_level { "(script)" } else { "(anonymous)" };
            tracer.placed(frame.name.as_deref().unwrap_or(unnamed).into(), place(file, call))
        });
        let rest = (frames.len() == MOST_FRAMES).then(|| "(and more)".into());
        let written = Some(&*call.callee).filter(|callee| !callee.is_empty());
        let title = name.or(written).unwrap_or("call").into();
        recorder.step(tracer.placed(title, place(file, call)), stack.chain(rest));
    }
    Ok(Some(List((file.to_string(), call.line))))
}

impl Tracer {
    pub fn new(Setup { script, recorder, .. }: &Setup) -> Self {
        let tracer = Tracer {
            recorder: recorder.clone(),
            main_file: script.file.clone(),
            sources: RefCell::default(),
            next_label: Cell::default(),
            has_begun: false.into(),
            has_name: false.into(),
            has_line: false.into(),
        };
        tracer.add_source(&script.file, &script.source);
        tracer
    }

    pub fn is_on(&self) -> bool {
        self.recorder.is_some()
    }

    /// Shows a file in the viewer, and its functions in stacks.
    pub fn add_source(&self, path: &str, text: &str) {
        let Some(recorder) = &self.recorder else { return };
        let mut sources = self.sources.borrow_mut();
        if !sources.contains_key(path) {
            let short = Path::new(path).file_name().unwrap_or_default().display().to_string();
            let is_taken = sources.values().any(|source| source.name == short);
            let name = if is_taken { path.into() } else { short };
            recorder.add_source(&name, text);
            sources.insert(path.into(), Source { name, code: Vec::new() });
        }
    }

    /// Adds code of the file at `path`, exactly as QuickJS is given it, so that positions agree.
    pub fn add_code(&self, path: &str, text: &str) {
        if let Some(source) = self.sources.borrow_mut().get_mut(path) {
            source.code.push(Syntax::parse(text));
        }
    }

    pub fn begin_callback(&self) {
        self.has_begun.set(true);
        self.has_name.set(false);
        self.has_line.set(false);
        self.next_label.take();
    }

    /// Runs one job of a batch as a callback of its own. It returns whether it was the script's.
    pub fn job(&self, run: impl FnOnce() -> bool) {
        let Some(recorder) = &self.recorder else {
            run();
            return;
        };
        recorder.job("promise job", || {
            if !run() {
                self.hide_running();
            }
        });
    }

    /// Leaves the next work, which is only the host's plumbing, out of the trace.
    pub fn hide_next(&self) {
        if let Some(recorder) = &self.recorder {
            recorder.label_next(Label::hidden());
        }
    }

    /// Runs `queue`, which makes work of its own, and saves the next label for the work after that.
    pub fn keeping_label<R>(&self, queue: impl FnOnce() -> R) -> R {
        let (label, result) = (self.next_label.take(), queue());
        if let Some(recorder) = &self.recorder {
            recorder.label_next(label.unwrap_or_else(|| "microtask".into()));
        }
        result
    }

    pub fn log(&self, text: &str) {
        if let Some(recorder) = &self.recorder {
            recorder.write(text);
        }
    }

    fn note_error(&self, text: String, place: Option<Place>, ends_run: bool) {
        let Some(recorder) = &self.recorder else { return };
        if ends_run {
            recorder.fail(self.placed(text.into(), place));
        } else {
            let title = format!("Uncaught {}", text.trim_start_matches("Uncaught "));
            recorder.step(self.placed(title.into(), place), []);
        }
    }

    fn hide_running(&self) {
        if let Some(recorder) = &self.recorder {
            recorder.label_running(Label::hidden());
        }
    }

    fn set_next(&self, label: Label) {
        if let Some(recorder) = &self.recorder {
            recorder.label_next(label.clone());
            self.next_label.set(Some(label));
        }
    }

    fn label_running(&self, name: Option<String>, place: Option<Place>) {
        let name = name.filter(|_| !self.has_name.replace(true));
        let place = place.filter(|_| !self.has_line.replace(true));
        if let Some(recorder) = self.recorder.as_ref().filter(|_| name.is_some() || place.is_some())
        {
            recorder.label_running(self.placed(name.map(Label::from).unwrap_or_default(), place));
        }
    }

    fn placed(&self, label: Label, place: Option<Place>) -> Label {
        let Some(Place(file, line)) = place else { return label };
        match self.sources.borrow().get(file.as_ref().unwrap_or(&self.main_file)) {
            Some(source) => label.at(&source.name, line),
            None => label,
        }
    }

    /// Each of the script's frames, with its file and the call that it is making. `name` is what
    /// the innermost is said to call.
    fn calls_in<'a>(
        &self,
        frames: &'a [Frame],
        mut name: Option<&str>,
    ) -> Vec<(&'a Frame, &'a str, Call)> {
        let sources = self.sources.borrow();
        let mut calls = Vec::new();
        for (index, frame) in frames.iter().enumerate() {
            let Some(file) = frame.file.as_deref() else { continue };
            let Some(source) = sources.get(file) else { continue };
            let callee = index.checked_sub(1).and_then(|above| frames[above].name.as_deref());
            let callee = callee.or(name.take().and_then(|name| name.rsplit('.').next()));
            let mut code = source.code.iter().rev();
            let found = code.find_map(|code| code.call_at(frame.line, frame.column, callee));
            let guess = || Call { line: frame.line, callee: callee.unwrap_or_default().into() };
            calls.push((frame, file, found.unwrap_or_else(guess)));
        }
        calls
    }
}
