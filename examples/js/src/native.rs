//! The object `native`: all that `lib/` has of the host.

use crate::console::Stream;
use crate::host::{HOST, Host};
use crate::{files, jobs, page, schedule, stacks, tracer};
use phaseloop::Profile;
use rquickjs::context::EvalOptions;
use rquickjs::convert::List;
use rquickjs::function::IntoJsFunc;
use rquickjs::promise::PromiseState;
use rquickjs::{Ctx, Function, Object, Persistent, Result, Value};
use std::io::ErrorKind;

/// A JavaScript value that Rust can hold.
pub type Stored = Persistent<Value<'static>>;

pub struct Native<'js>(Object<'js>);

impl<'js> Native<'js> {
    pub fn ctx(&self) -> &Ctx<'js> {
        self.0.ctx()
    }

    pub fn function<P>(&self, name: &str, body: impl IntoJsFunc<'js, P> + 'js) -> Result<()> {
        self.0.set(name, Function::new(self.ctx().clone(), body)?)
    }
}

pub fn object<'js>(ctx: &Ctx<'js>) -> Result<Object<'js>> {
    let native = Native(Object::new(ctx.clone())?);
    HOST.with(|Host { setup, .. }| {
        native.0.set("file", &setup.script.file)?;
        native.0.set("directory", &setup.script.directory)?;
        native.0.set("source", &setup.script.source)?;
        native.0.set("page", &setup.page)?;
        native.0.set("clicks", &setup.clicks)?;
        native.0.set("timeOrigin", setup.began.as_millis() as f64)?;
        native.0.set("isBrowser", setup.profile == Profile::Browser)?;
        native.0.set("isTracing", setup.recorder.is_some())
    })?;
    native.function("compile", compile)?;
    native.function("print", print)?;
    native.function("promiseState", promise_state)?;
    native.function("halt", |code: i32| HOST.with(|host| host.halt(Ok(code as u8))))?;
    schedule::define(&native)?;
    jobs::define(&native)?;
    files::define(&native)?;
    page::define(&native)?;
    stacks::define(&native)?;
    tracer::define(&native)?;
    Ok(native.0)
}

fn compile(ctx: Ctx<'_>) -> Result<Value<'_>> {
    let script = HOST.with(|host| host.setup.script.clone());
    let mut options = EvalOptions::default();
    (options.strict, options.filename) = (false, Some(script.file.clone()));
    let code = script.as_function();
    HOST.with(|host| host.tracer.add_code(&script.file, &code));
    ctx.eval_with_options(code, options)
}

fn print(descriptor: u8, text: String) {
    let stream = if descriptor == 1 { Stream::Out } else { Stream::Error };
    HOST.with(|host| {
        // A halt takes QuickJS a moment to notice.
        if host.is_halted() {
            return;
        }
        host.tracer.log(&text);
        match host.console.write(stream, &text) {
            Ok(()) => {}
            // The reader has seen enough, as `head` does.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => host.halt(Ok(0)),
            Err(error) => host.halt(Err(format!("cannot take the output: {error}").into())),
        }
    });
}

/// The state and the outcome of a promise, and neither for any other value.
fn promise_state(value: Value<'_>) -> List<(Option<&'static str>, Option<Value<'_>>)> {
    let Some(promise) = value.as_promise() else { return List((None, None)) };
    let state = match promise.state() {
        PromiseState::Pending => "pending",
        PromiseState::Resolved => "fulfilled",
        PromiseState::Rejected => "rejected",
    };
    let outcome = promise.result().map(|result| result.unwrap_or_else(|_| value.ctx().catch()));
    List((Some(state), outcome))
}
