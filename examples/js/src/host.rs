//! One run of a script: a QuickJS context, a loop, and the way from the loop into JavaScript.

use crate::console::Console;
use crate::dice::{Dice, Seed};
use crate::limits::{Limits, Stop, Usage};
use crate::script::Script;
use crate::workload::Workload;
use crate::{Failure, files, jobs, modules, native, net, pool, schedule, stacks, syntax, tracer};
use phaseloop::inspect::{Label, Recorder};
use phaseloop::observe::{Event, Now, Observer};
use phaseloop::{Builder, Profile};
use rquickjs::function::IntoArgs;
use rquickjs::{CatchResultExt, Context, Ctx, FromJs, Function, Persistent};
use scoped_tls_hkt::scoped_thread_local;
use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::Rc;
use std::time::{Duration, Instant};

/// How much stack a script may use before it gets a `RangeError`: the most that rquickjs allows.
pub const STACK_BYTES: usize = 16 << 20;

#[derive(Clone)]
pub struct Setup {
    pub script: Rc<Script>,
    pub arguments: Vec<String>,
    pub profile: Profile,
    pub pace: Pace,
    /// How long the first print takes, under Node's profiles.
    pub startup: Duration,
    /// Selectors, outermost first.
    pub page: Vec<String>,
    pub clicks: Vec<String>,
    /// The date at which the loop's clock reads zero.
    pub began: Duration,
    /// Without one, random numbers differ from run to run.
    pub seed: Option<Seed>,
    pub pid: u32,
    pub recorder: Option<Recorder>,
    pub limits: Limits,
}

/// Who moves the loop's clock.
#[derive(Clone, Copy, PartialEq)]
pub enum Pace {
    Real,
    Virtual,
    Explored { varies_every_trip: bool },
}

/// A run that is over.
pub struct Ran {
    pub code: u8,
    /// Why the host ended it, if it did.
    pub stop: Option<Stop>,
    /// What the loop was doing at the end.
    pub workload: String,
    pub console: Console,
}

/// Why a script must not go on.
pub enum Ending {
    Exit(u8),
    Stopped(Stop),
    HostFailed(Failure),
}

pub struct Host {
    pub setup: Setup,
    pub console: Console,
    pub dice: Option<Dice>,
    pub usage: Usage,
    pub workload: Workload,
    pub handles: schedule::Handles,
    pub pool: pool::Pool,
    pub files: files::OpenFiles,
    pub net: net::Handles,
    pub imports: modules::ImportHooks,
    pub code: syntax::CompiledCode,
    pub jobs: jobs::Jobs,
    pub stacks: stacks::Stacks,
    pub tracer: tracer::Tracer,
    ending: RefCell<Option<Ending>>,
    /// Last, because the fields above hold its values, and must be dropped before it.
    pub context: Context,
}

// The host is ambient, like the loop itself, so that the native functions need capture nothing.
scoped_thread_local!(pub static HOST: Host);

/// Unwinds out of the loop, which is how a callback ends a run in the middle of a turn.
struct Halt;

/// Runs a script to its end.
pub fn run(setup: Setup, builder: Builder, console: Console) -> Result<Ran, Failure> {
    let engine = rquickjs::Runtime::new()?;
    engine.set_max_stack_size(STACK_BYTES);
    // A few huge allocations could take all the memory before the next look at the limits.
    engine.set_memory_limit(setup.limits.heap_bytes().saturating_mul(2));
    engine.set_interrupt_handler(Some(Box::new(|| HOST.with(Host::must_halt))));
    engine.set_host_promise_rejection_tracker(Some(Box::new(jobs::track_rejection)));
    if setup.recorder.is_some() {
        engine.set_promise_hook(Some(Box::new(tracer::note_promise_event)));
    }
    engine.set_loader(modules::Imports, modules::Imports);
    let host = Host {
        tracer: tracer::Tracer::new(&setup),
        dice: setup.seed.map(Dice::new),
        usage: Usage::new(setup.limits),
        pool: pool::Pool::new(&setup.script),
        workload: Workload::new(setup.recorder.is_some()),
        setup,
        console,
        handles: Default::default(),
        files: Default::default(),
        net: Default::default(),
        imports: Default::default(),
        code: Default::default(),
        jobs: Default::default(),
        stacks: Default::default(),
        ending: RefCell::default(),
        context: Context::full(&engine)?,
    };
    let ending = HOST.set(&host, || {
        let ending = match catch_unwind(AssertUnwindSafe(|| host.run(builder))) {
            Ok(Ok(code)) => return Ending::Exit(code),
            Ok(Err(failure)) => host.ending.take().unwrap_or(Ending::HostFailed(failure)),
            Err(panic) => host.ending.take().unwrap_or_else(|| resume_unwind(panic)),
        };
        if host.tracer.is_on() {
            jobs::show_unrun(&host);
        }
        ending
    });
    let (code, stop) = match ending {
        Ending::Exit(code) => (code, None),
        Ending::Stopped(stop) => (stop.exit_code(), Some(stop)),
        Ending::HostFailed(failure) => return Err(failure),
    };
    Ok(Ran { code, stop, workload: host.workload.describe(), console: host.console })
}

/// What `lib/main.js` exports.
struct EntryPoints {
    /// Gives each step of a page's loading in turn.
    next_page_step: Callback,
    /// Gives the step after which the loop begins to turn.
    main_step: Callback,
    rejected: Callback,
    /// Gives what to run once the loop has run dry, if there is anything.
    last_step: Callback,
    exit_code: Callback,
}

impl Host {
    fn run(&self, mut builder: Builder) -> Result<u8, Failure> {
        let load = |ctx: Ctx| entry_points(&ctx).catch(&ctx).map_err(|error| error.to_string());
        let EntryPoints { next_page_step, main_step, rejected, last_step, exit_code } =
            self.context.with(load)?;
        let Setup { profile, recorder, .. } = &self.setup;
        if let Some(recorder) = recorder {
            builder = builder.observer(recorder.clone());
        }
        let builder = builder.observer(Watcher);
        let mut runtime = builder.profile(*profile).pool_threads(self.pool.threads).build()?;

        let mut rejected = Some(rejected);
        let mut run_script = |script: Option<Callback>| {
            rejected.take().into_iter().for_each(jobs::on_unhandled_rejection);
            script.into_iter().for_each(|script| script.call(()));
        };
        // Each is followed by a microtask checkpoint, and the loop does not turn between them.
        while let Some(step) = self.ask(&next_page_step) {
            runtime.enter(|| run_script(Some(step)))?;
        }
        let main = self.ask(&main_step);
        runtime.run(|| run_script(main))?;
        if let Some(step) = self.ask(&last_step) {
            runtime.enter(|| run_script(Some(step)))?;
        }
        self.tracer.finish_idle();
        Ok(self.ask::<i32>(&exit_code) as u8)
    }

    /// Runs JavaScript as a callback of the loop.
    pub fn enter<R: Default>(&self, body: impl FnOnce(&Ctx) -> rquickjs::Result<R>) -> R {
        self.usage.count_callback();
        if self.must_halt() {
            self.tracer.skip_running();
            resume_unwind(Box::new(Halt));
        }
        self.call_engine(body)
    }

    /// Like `enter`, for a caller that counts the callback and looks at the limits itself.
    pub fn call_engine<R: Default>(&self, body: impl FnOnce(&Ctx) -> rquickjs::Result<R>) -> R {
        self.tracer.begin_callback();
        self.workload.entered.set(Some(Instant::now()));
        let value = self.context.with(|ctx| self.expect(&ctx, body(&ctx)));
        self.workload.entered.set(None);
        self.unwind_if_halted();
        self.jobs.hand_over(self.context.runtime());
        value
    }

    /// Calls a function of the library that runs none of the script's code.
    pub fn ask<R: Default + for<'js> FromJs<'js>>(&self, question: &Callback) -> R {
        let answer = self.context.with(|ctx| self.expect(&ctx, question.call_in(&ctx, ())));
        self.unwind_if_halted();
        answer
    }

    /// The library catches what scripts throw, so an exception here is a halt, or its own failure.
    pub fn expect<R: Default>(&self, ctx: &Ctx, result: rquickjs::Result<R>) -> R {
        result.catch(ctx).unwrap_or_else(|error| {
            if !self.must_halt() {
                self.halt(Ending::HostFailed(error.to_string().into()));
            }
            R::default()
        })
    }

    /// The first ending stands.
    pub fn halt(&self, ending: Ending) {
        if self.ending.borrow().is_some() {
            return;
        }
        let (text, is_error) = match &ending {
            Ending::Exit(code) => (format!("it exited with code {code}"), false),
            Ending::Stopped(stop) => (stop.to_string(), true),
            Ending::HostFailed(failure) => (failure.to_string(), true),
        };
        let reason = Label::from(text);
        self.tracer.finish(if is_error { reason.error() } else { reason });
        self.ending.replace(Some(ending));
    }

    /// Whether the script has ended, or has now reached a limit.
    pub fn must_halt(&self) -> bool {
        if self.ending.borrow().is_none()
            && let Some(stop) = self.usage.check(|| self.workload.describe())
        {
            self.halt(Ending::Stopped(stop));
        }
        self.ending.borrow().is_some()
    }

    /// Leaves the loop if the script has ended, or has now reached a limit.
    pub fn unwind_if_over(&self) {
        self.must_halt();
        self.unwind_if_halted();
    }

    fn unwind_if_halted(&self) {
        if self.ending.borrow().is_some() {
            resume_unwind(Box::new(Halt));
        }
    }
}

fn entry_points(ctx: &Ctx) -> rquickjs::Result<EntryPoints> {
    ctx.globals().set("native", native::object(ctx)?)?;
    let exports = modules::library(ctx.clone(), "main.js".into())?;
    Ok(EntryPoints {
        next_page_step: exports.get("nextPageStep")?,
        main_step: exports.get("mainStep")?,
        rejected: exports.get("rejected")?,
        last_step: exports.get("lastStep")?,
        exit_code: exports.get("exitCode")?,
    })
}

/// Tells `Workload` of the loop's events.
struct Watcher;

impl Observer for Watcher {
    fn observe(&self, event: Event, now: Now<'_>) {
        HOST.with(|host| host.workload.observe(event, || now.elapsed()));
    }
}

/// A JavaScript function that the loop can hold.
#[derive(Clone)]
pub struct Callback(pub Persistent<Function<'static>>);

impl Callback {
    /// Calls it from the loop.
    pub fn call(&self, args: impl for<'js> IntoArgs<'js>) {
        HOST.with(|host| host.enter(|ctx| self.call_in(ctx, args)))
    }

    /// Calls it from where JavaScript is running already.
    pub fn call_in<'js, R: FromJs<'js>>(
        &self,
        ctx: &Ctx<'js>,
        args: impl IntoArgs<'js>,
    ) -> rquickjs::Result<R> {
        self.0.clone().restore(ctx)?.call(args)
    }
}

impl<'js> FromJs<'js> for Callback {
    fn from_js(ctx: &Ctx<'js>, value: rquickjs::Value<'js>) -> rquickjs::Result<Self> {
        Persistent::from_js(ctx, value).map(Callback)
    }
}
