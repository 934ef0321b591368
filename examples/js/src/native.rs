//! The object `native`: all that `lib/` has of the host.

use crate::console::{Stream, Uncaught};
use crate::host::{Ending, HOST, Host, Pace};
use crate::limits::Stop;
use crate::{
    bytes, crypto, dice, files, jobs, modules, net, page, pool, rewrite, schedule, stacks, system,
    tracer,
};
use phaseloop::Profile;
use rquickjs::convert::List;
use rquickjs::function::IntoJsFunc;
use rquickjs::promise::PromiseState;
use rquickjs::{Ctx, Function, IntoJs, Object, Persistent, Result, Value};
use std::io::ErrorKind;

/// A JavaScript value that Rust can hold.
pub type Stored = Persistent<Value<'static>>;

pub struct Native<'js>(Object<'js>);

impl<'js> Native<'js> {
    pub fn ctx(&self) -> &Ctx<'js> {
        self.0.ctx()
    }

    pub fn value(&self, name: &str, value: impl IntoJs<'js>) -> Result<()> {
        self.0.set(name, value)
    }

    pub fn function<P>(&self, name: &str, body: impl IntoJsFunc<'js, P> + 'js) -> Result<()> {
        self.0.set(name, Function::new(self.ctx().clone(), body)?)
    }
}

pub fn object<'js>(ctx: &Ctx<'js>) -> Result<Object<'js>> {
    let native = Native(Object::new(ctx.clone())?);
    HOST.with(|Host { setup, .. }| {
        native.value("file", &setup.script.file)?;
        native.value("scriptArguments", &setup.arguments)?;
        native.value("page", &setup.page)?;
        native.value("clicks", &setup.clicks)?;
        native.value("timeOrigin", setup.began.as_millis() as f64)?;
        native.value("heapLimit", setup.limits.heap_mebibytes)?;
        native.value("hasOptions", setup.limits.are_options)?;
        native.value("isBrowser", setup.profile == Profile::Browser)?;
        native.value("isRealClock", setup.pace == Pace::Real)?;
        native.value("hasShortcut", pool::has_shortcut())?;
        native.value("isTracing", setup.recorder.is_some())
    })?;
    native.function("print", |descriptor: u8, text: String| {
        print(if descriptor == 1 { Stream::Out } else { Stream::Error }, &text);
        schedule::spend_print();
    })?;
    native.function("printReport", |report: String, text: String, line: Option<u32>| {
        print(Stream::Report, &report);
        HOST.with(|host| host.console.keep_uncaught(Uncaught { text, line }));
    })?;
    native.function("promiseState", promise_state)?;
    native.function("isPromise", |value: Value| value.is_promise())?;
    native.function("halt", |ctx: Ctx, code: i32| {
        HOST.with(|host| {
            host.jobs.close(&ctx);
            host.halt(Ending::Exit(code as u8));
        })
    })?;
    let parts = [
        bytes::define,
        crypto::define,
        dice::define,
        files::define,
        jobs::define,
        modules::define,
        net::define,
        page::define,
        pool::define,
        rewrite::define,
        schedule::define,
        stacks::define,
        system::define,
        tracer::define,
    ];
    parts.into_iter().try_for_each(|define| define(&native))?;
    Ok(native.0)
}

fn print(stream: Stream, text: &str) {
    HOST.with(|host| {
        // QuickJS runs on for a moment after a halt, until it next calls its interrupt handler.
        if host.must_halt() {
            return;
        }
        host.tracer.log(text);
        match host.console.write(stream, text) {
            Ok(()) => {}
            // The reader has seen enough, as `head` does.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => host.halt(Ending::Exit(0)),
            Err(error) if error.kind() == ErrorKind::QuotaExceeded => {
                let reason = format!("{error}: {}", host.workload.describe());
                host.halt(Ending::Stopped(Stop::Limit(reason)));
            }
            Err(error) => host.halt(Ending::HostFailed(format!("cannot print: {error}").into())),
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
