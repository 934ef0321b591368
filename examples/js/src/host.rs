//! One run of a script: a QuickJS context, a loop, and the way from the loop into JavaScript.

use crate::console::Console;
use crate::script::Script;
use crate::{Failure, files, jobs, native, page, schedule, stacks, tracer};
use phaseloop::inspect::Recorder;
use phaseloop::{Builder, Profile};
use rquickjs::function::IntoArgs;
use rquickjs::{CatchResultExt, Context, Ctx, FromJs, Function, Module, Object, Persistent};
use scoped_tls_hkt::scoped_thread_local;
use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::Rc;
use std::time::Duration;

/// How much stack a script may use before it gets a `RangeError`: the most that rquickjs allows.
pub const STACK_BYTES: usize = 16 << 20;

macro_rules! library {
    ($($name:literal),+) => { [$(($name, include_str!(concat!("../lib/", $name)))),+] };
}

/// Each module imports only from those before it.
const LIBRARY: [(&str, &str); 16] = library![
    "native.js",
    "inspect.js",
    "errors.js",
    "trace.js",
    "promise.js",
    "events.js",
    "process.js",
    "console.js",
    "clock.js",
    "timers.js",
    "buffer.js",
    "fs.js",
    "target.js",
    "channel.js",
    "page.js",
    "main.js"
];

#[derive(Clone)]
pub struct Setup {
    pub script: Rc<Script>,
    pub profile: Profile,
    pub pace: Pace,
    /// Selectors, outermost first.
    pub page: Vec<String>,
    pub clicks: Vec<String>,
    /// The date at which the loop's clock reads zero.
    pub began: Duration,
    pub recorder: Option<Recorder>,
}

/// Who moves the loop's clock.
#[derive(Clone, Copy, PartialEq)]
pub enum Pace {
    Real,
    Virtual,
    Explored,
}

pub struct Host {
    pub setup: Setup,
    pub console: Console,
    pub handles: schedule::Handles,
    pub files: files::OpenFiles,
    pub jobs: jobs::Jobs,
    pub page: page::Page,
    pub stacks: stacks::Stacks,
    pub tracer: tracer::Tracer,
    /// Set once the script must not go on: its exit code, or why the host failed.
    ending: RefCell<Option<Result<u8, Failure>>>,
    /// Last, because the fields above hold its values, and must be dropped before it.
    pub context: Context,
}

// Ambient, like the loop itself, so that the native functions need capture nothing.
scoped_thread_local!(pub static HOST: Host);

/// Unwinds out of the loop, which is how a callback ends a run in the middle of a turn.
struct Halt;

/// Runs a script to its end, and returns its exit code.
pub fn run(setup: Setup, builder: Builder, console: Console) -> Result<(u8, Console), Failure> {
    let engine = rquickjs::Runtime::new()?;
    engine.set_max_stack_size(STACK_BYTES);
    engine.set_interrupt_handler(Some(Box::new(|| HOST.with(Host::is_halted))));
    engine.set_host_promise_rejection_tracker(Some(Box::new(jobs::track_rejection)));
    let host = Host {
        tracer: tracer::Tracer::new(&setup),
        setup,
        console,
        handles: Default::default(),
        files: Default::default(),
        jobs: Default::default(),
        page: Default::default(),
        stacks: Default::default(),
        ending: RefCell::default(),
        context: Context::full(&engine)?,
    };
    let code = HOST.set(&host, || match catch_unwind(AssertUnwindSafe(|| host.run(builder))) {
        Ok(outcome) => outcome,
        Err(panic) => host.ending.take().unwrap_or_else(|| resume_unwind(panic)),
    });
    Ok((code?, host.console))
}

impl Host {
    fn run(&self, builder: Builder) -> Result<u8, Failure> {
        // All of the library is loaded before the clock starts, so that no timer waits for it.
        let [main, rejected, has_last_words, finish, exit_code] = self
            .context
            .with(|ctx| load_library(&ctx).catch(&ctx).map_err(|error| error.to_string()))?;
        let mut runtime = builder.profile(self.setup.profile).build()?;
        runtime.run(|| {
            jobs::on_unhandled_rejection(rejected);
            main.call(());
        })?;
        if self.context.with(|ctx| has_last_words.call_in(&ctx, ()))? {
            runtime.enter(|| finish.call(()))?;
        }
        let code: i32 = self.context.with(|ctx| exit_code.call_in(&ctx, ()))?;
        Ok(code as u8)
    }

    /// Runs JavaScript as a callback of the loop.
    pub fn enter<R: Default>(&self, body: impl FnOnce(&Ctx) -> rquickjs::Result<R>) -> R {
        self.tracer.begin_callback();
        let value = self.context.with(|ctx| self.expect(&ctx, body(&ctx)));
        if self.is_halted() {
            resume_unwind(Box::new(Halt));
        }
        self.jobs.hand_over(self.context.runtime());
        value
    }

    /// The library catches what scripts throw, so an exception here is a halt, or its own failure.
    pub fn expect<R: Default>(&self, ctx: &Ctx, result: rquickjs::Result<R>) -> R {
        let halt = |error: rquickjs::CaughtError| self.halt(Err(error.to_string().into()));
        result.catch(ctx).map_err(halt).unwrap_or_default()
    }

    /// The first ending stands.
    pub fn halt(&self, ending: Result<u8, Failure>) {
        self.ending.borrow_mut().get_or_insert(ending);
    }

    pub fn is_halted(&self) -> bool {
        self.ending.borrow().is_some()
    }
}

fn load_library(ctx: &Ctx) -> rquickjs::Result<[Callback; 5]> {
    ctx.globals().set("native", native::object(ctx)?)?;
    let mut exports = Object::new(ctx.clone())?;
    for (name, source) in LIBRARY {
        let (module, done) = Module::declare(ctx.clone(), name, source)?.eval()?;
        done.finish::<()>()?;
        exports = module.namespace()?;
    }
    let get = |name| exports.get(name);
    Ok([get("main")?, get("rejected")?, get("hasLastWords")?, get("finish")?, get("exitCode")?])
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
