//! What `process` and `os` tell of the system, and signals.

use crate::host::{Callback, HOST};
use crate::limits::{self, SCRIPT_HEARS_INTERRUPT};
use crate::native::Native;
use phaseloop::signal::{self, Signal};
use rquickjs::{Ctx, Exception, Result};
use std::sync::atomic::Ordering::Relaxed;
use std::{env, thread};

const SIGNALS: &[(&str, Signal)] = &[
    ("SIGINT", Signal::INT),
    ("SIGTERM", Signal::TERM),
    #[cfg(unix)]
    ("SIGHUP", Signal::HUP),
    #[cfg(unix)]
    ("SIGQUIT", Signal::QUIT),
    #[cfg(unix)]
    ("SIGUSR1", Signal::USR1),
    #[cfg(unix)]
    ("SIGUSR2", Signal::USR2),
];

pub fn define(native: &Native) -> Result<()> {
    native.value("pid", HOST.with(|host| host.setup.pid))?;
    native.value("system", env::consts::OS)?;
    native.value("processor", env::consts::ARCH)?;
    native.function("environment", || {
        let pairs = env::vars_os().map(|(name, value)| [name, value]);
        Vec::from_iter(pairs.map(|pair| Vec::from(pair.map(|it| it.display().to_string()))))
    })?;
    native
        .function("workingFolder", || env::current_dir().ok().map(|it| it.display().to_string()))?;
    native.function("temporaryFolder", || env::temp_dir().display().to_string())?;
    native.function("cores", || thread::available_parallelism().map_or(1, usize::from))?;
    native.function("heapBytes", limits::heap_in_use)?;
    native.function("onSignal", on_signal)?;
    native.function("offSignal", |name: String| {
        HOST.with(|host| host.handles.signals.borrow_mut().remove(&name)).inspect(|it| it.close());
        note_listeners();
    })
}

fn on_signal(ctx: Ctx, name: String, callback: Callback) -> Result<()> {
    let refuse = |message: String| Exception::throw_message(&ctx, &message);
    let found = SIGNALS.iter().find(|(known, _)| *known == name);
    let (_, number) =
        found.ok_or_else(|| refuse(format!("phaseloop-js cannot listen for {name}")))?;
    let listener = signal::on(*number, move |_| callback.call(()));
    let listener = listener.map_err(|error| refuse(error.to_string()))?;
    HOST.with(|host| host.handles.signals.borrow_mut().insert(name, listener));
    note_listeners();
    Ok(())
}

fn note_listeners() {
    let hears = HOST.with(|host| host.handles.signals.borrow().contains_key("SIGINT"));
    SCRIPT_HEARS_INTERRUPT.store(hears, Relaxed);
}
