//! Names promise jobs.
//!
//! QuickJS does not say whose job it is about to run. But a promise queues its reactions together,
//! in the order that they were added. So just before a `then` or an `await` adds its reaction, we add
//! a *herald*. That runs as the job just ahead, and announces the next. It is left out of the trace,
//! and the order of the other jobs stays as it is.

use super::call_stack::CallStack;
use super::{Place, ScriptFunction, Tracer, begin_step, noted};
use crate::host::{Callback, HOST, Host};
use crate::native::Native;
use phaseloop::inspect::{Label, Point, Queued};
use phaseloop::observe::Kind;
use rquickjs::function::This;
use rquickjs::promise::{PromiseHookType, PromiseState};
use rquickjs::{Ctx, Function, Object, Promise, Result, Value};
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;

const COMBINATORS: [&str; 4] = ["all", "allSettled", "any", "race"];

/// What a herald says of the job behind it.
#[derive(Clone)]
pub struct Job {
    label: Label,
    note: Option<String>,
    entry: Entry,
    /// The step that queued it, if one did so at once.
    since: Option<Point>,
}

/// The function that a job enters first.
#[derive(Clone)]
enum Entry {
    Known(Label),
    Unknown,
    /// The job is the library's, which will say.
    Pending,
}

#[derive(Default)]
pub struct Watches {
    /// The built-in `then`.
    then: OnceCell<Callback>,
    count: Cell<u64>,
    /// The handlers and awaits whose promises have yet to settle, oldest first.
    unsettled: RefCell<BTreeMap<u64, String>>,
}

impl Watches {
    /// A sentence on those, with a space before it, or nothing.
    pub fn describe(&self) -> String {
        const MOST_NAMED: usize = 3;
        let unsettled = self.unsettled.borrow();
        let mut names = Vec::from_iter(unsettled.values().take(MOST_NAMED).cloned());
        names.extend(
            (unsettled.len() > MOST_NAMED)
                .then(|| format!("and {} more", unsettled.len() - MOST_NAMED)),
        );
        if names.is_empty() {
            return String::new();
        }
        format!(" Never run, because its promise never settled: {}.", names.join(", "))
    }
}

pub fn define(native: &Native) -> Result<()> {
    let prototype: Object = native.ctx().globals().get::<_, Object>("Promise")?.get("prototype")?;
    let then = prototype.get("then")?;
    HOST.with(|host| drop(host.tracer.promises.then.set(then)));
    native.function("noteThen", note_then)?;
    native.function("noteAwait", note_await)?;
    native.function("noteLoopResumed", note_loop_resumed)
}

/// A handler of a `then`: `undefined` if there is none, and `null` if it is not the script's own.
fn entry_of(tracer: &Tracer, handler: Value) -> Result<Option<Entry>> {
    if handler.is_undefined() {
        return Ok(None);
    }
    let function: Option<ScriptFunction> = handler.get()?;
    Ok(Some(function.map_or(Entry::Unknown, |it| Entry::Known(tracer.frame_of(it)))))
}

/// The built-in `then` is about to be called. `catch`, `finally` and `Promise.all` come through it too.
fn note_then<'js>(
    promise: Promise<'js>,
    on_fulfilled: Value<'js>,
    on_rejected: Value<'js>,
) -> Result<()> {
    HOST.with(|host| {
        let (tracer, ctx) = (&host.tracer, promise.ctx());
        let Some(stack) = CallStack::here(host, ctx, None) else { return Ok(()) };
        let (name, combines) = match stack.callee_name() {
            Some(name @ ("then" | "catch" | "finally")) => (name.to_owned(), false),
            Some(name) if COMBINATORS.contains(&name) => (format!("Promise.{name}"), true),
            // The engine or the library has made this call.
            _ => return Ok(()),
        };
        let job = |handler, outcome: &str| -> Result<Job> {
            let entry = entry_of(tracer, handler)?;
            let (title, note) = match entry {
                _ if combines => (name.clone(), Some(format!("It tells {name} that one of its promises was {outcome}."))),
                Some(_) => (name.clone(), None),
                None => (
                    format!("{name} (skipped)"),
                    Some(format!("Its promise was {outcome}, and this {name} has no handler for that, so it only passes that on.")),
                ),
            };
            let label = tracer.placed(title, stack.place());
            Ok(Job { label, note, entry: entry.unwrap_or(Entry::Unknown), since: None })
        };
        let subject = if combines { "One of its promises" } else { "The promise" };
        let note = match promise.state() {
            PromiseState::Pending => format!("{subject} is still pending, so nothing is queued until that settles."),
            _ => format!("{subject} has settled already, so a microtask is queued now. It still waits until the call stack is empty."),
        };
        let title = tracer.placed(stack.written().unwrap_or(&name), stack.place());
        begin_step(host, ctx, title.note(note), &stack, stack.labels())?;
        let jobs = [job(on_fulfilled, "fulfilled")?, job(on_rejected, "rejected")?];
        watch(host, &promise, &name, stack.place(), jobs)
    })
}

/// The running function is about to await `promise`, on `line`.
fn note_await(promise: Promise<'_>, line: u32) -> Result<()> {
    HOST.with(|host| {
        let (tracer, ctx) = (&host.tracer, promise.ctx());
        let Some(mut stack) = CallStack::here(host, ctx, None) else { return Ok(()) };
        stack.stop_at(host, line);
        let Some(top) = stack.top() else { return Ok(()) };
        let (name, who) = match top.name.as_str() {
            _ if top.is_top_level => ("top-level await".into(), "the module"),
            function @ super::call_stack::ANONYMOUS => (format!("await in {function}"), "the function"),
            function => (format!("await in {function}"), function),
        };
        let note = match promise.state() {
            PromiseState::Pending => format!("This pauses {who}. What it awaits is pending, so the rest of {who} is not queued yet."),
            _ => format!("This pauses {who}. What it awaits is ready, so the rest of {who} is queued as a microtask at once."),
        };
        let title = tracer.placed("await", stack.place());
        begin_step(host, ctx, title.note(note), &stack, stack.labels())?;
        let jobs = ["", ", which throws"].map(|how| Job {
            label: tracer.placed(name.as_str(), stack.place()),
            note: Some(format!("It resumes {who} at its await{how}.")),
            entry: Entry::Known(tracer.placed(top.name.as_str(), stack.place())),
            since: None,
        });
        watch(host, &promise, &name, stack.place(), jobs)
    })
}

/// The body of the `for await` on `line` begins. The loop has just awaited its next value.
fn note_loop_resumed(ctx: Ctx, line: u32) {
    HOST.with(|host| {
        let Some(mut stack) = CallStack::here(host, &ctx, None) else { return };
        stack.stop_at(host, line);
        let Some(top) = stack.top() else { return };
        let label = host.tracer.placed(format!("for await in {}", top.name), stack.place());
        host.tracer.label_running(label.note("It resumes the loop with its next value."));
        host.tracer.label_entry(host.tracer.placed(top.name.as_str(), stack.place()));
    });
}

/// QuickJS calls this. It has a `Before` only for the job that follows a thenable.
pub fn note_promise_event<'js>(_: Ctx<'js>, event: PromiseHookType, _: Value<'js>, _: Value<'js>) {
    if event == PromiseHookType::Before {
        let note = "A promise was resolved with another promise, or a thenable. This job calls its then, to follow it.";
        HOST.with(|host| host.tracer.label_running(Label::from("follow a promise").note(note)));
    }
}

/// Adds a herald for each outcome, and ends the step that has called for them.
fn watch(
    host: &Host,
    promise: &Promise,
    name: &str,
    place: Option<Place>,
    jobs: [Job; 2],
) -> Result<()> {
    let (tracer, ctx) = (&host.tracer, promise.ctx());
    let (watches, is_pending) = (&tracer.promises, promise.state() == PromiseState::Pending);
    let number = watches.count.replace(watches.count.get() + 1);
    if is_pending {
        let line = place.filter(|it| it.1 > 0).map(|it| format!(" (line {})", it.1));
        watches.unsettled.borrow_mut().insert(number, name.to_owned() + &line.unwrap_or_default());
    }
    let since = tracer.open_step.get().filter(|_| !is_pending);
    tracer.end_step();
    let [on_fulfilled, on_rejected] =
        jobs.map(|job| herald(ctx, Job { since, ..job }, Some(number)));
    let then = watches.then.get().expect("it is set before any JavaScript runs");
    then.call_in(ctx, (This(promise.clone()), on_fulfilled?, on_rejected?))
}

/// It holds no value of JavaScript's, which the garbage collector could not see.
fn herald<'js>(ctx: &Ctx<'js>, job: Job, watch: Option<u64>) -> Result<Function<'js>> {
    Function::new(ctx.clone(), move || {
        HOST.with(|host| {
            watch
                .inspect(|number| drop(host.tracer.promises.unsettled.borrow_mut().remove(number)));
            host.jobs.announce(job.clone());
        });
    })
}

impl Tracer {
    /// A herald for the library's own job, which has just been labelled.
    pub fn herald_for_next<'js>(&self, ctx: &Ctx<'js>) -> Result<Option<Function<'js>>> {
        let Some(recorder) = self.recording() else { return Ok(None) };
        recorder.label_next(Label::default());
        let label = self.next_label.take().unwrap_or_else(|| "microtask".into());
        let job = Job { label, note: None, entry: Entry::Pending, since: self.open_step.get() };
        herald(ctx, job, None).map(Some)
    }

    /// Shows a job as waiting since its step, or else since its `batch`.
    pub fn queue_job(&self, job: Option<&Job>, batch: Option<Point>) -> Option<Queued> {
        let label = job.map_or_else(|| "promise job".into(), |job| job.label.clone());
        let since = job.and_then(|job| job.since).or(batch)?;
        Some(self.recorder.as_ref()?.queue(Kind::Microtask, label, since))
    }

    /// Call it once the job's callback has begun.
    pub fn begin_job(&self, job: Option<Job>) {
        let Some(Job { label, note, entry, .. }) = job else {
            self.update(|it| it.has_entered = true);
            return;
        };
        if matches!(entry, Entry::Pending) {
            return;
        }
        self.update(|it| it.has_entered = true);
        self.label_running(noted(label, note));
        if let Entry::Known(function) = entry {
            self.label_entry(function);
        }
    }
}
