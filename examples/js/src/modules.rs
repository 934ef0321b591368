//! Compiling code, and QuickJS's `import`.
//!
//! The library's own modules are served from here. `lib/modules.js` decides what a script's imports
//! mean, and this asks it.

use crate::host::{Callback, HOST};
use crate::native::Native;
use crate::rewrite::rewrite;
use crate::script::{self, Format, Script};
use rquickjs::context::EvalOptions;
use rquickjs::convert::List;
use rquickjs::loader::{ImportAttributes, Loader, Resolver};
use rquickjs::{Ctx, Error, Exception, Function, Module, Object, Promise, Result, Value};
use std::cell::OnceCell;
use std::env;
use std::path::{Path, PathBuf};

macro_rules! library {
    ($($name:literal)+) => { &[$(($name, include_str!(concat!("../lib/", $name)))),+] };
}

/// Only `main.js` and what it imports are always loaded, so that a search's many runs start quickly.
const LIBRARY: &[(&str, &str)] = library![
    "abort.js" "buffer.js" "channel.js" "clock.js" "console.js" "errors.js" "events.js" "inspect.js"
    "main.js" "modules.js" "native.js" "process.js" "promise.js" "report.js" "target.js" "timers.js"
    "trace.js"
    "node/assert.js" "node/crypto.js" "node/dns.js" "node/file-calls.js" "node/file-streams.js"
    "node/fs.js" "node/net.js" "node/os.js" "node/path.js" "node/perf-hooks.js" "node/pool.js"
    "node/readable.js" "node/stream.js" "node/timer-promises.js" "node/url.js" "node/util.js"
    "node/worker-threads.js" "node/writable.js"
    "page/element.js" "page/load.js" "page/mutations.js" "page/nodes.js" "page/selectors.js"
    "page/window.js"
];

/// QuickJS knows each module of the library by this and its path in `lib/`.
pub const LIBRARY_PREFIX: &str = "phaseloop:";

/// The name of the modules that `evaluate` makes. What they import is resolved already.
const IMPORTER: &str = "[importer]";

/// `resolve` and `load` of `lib/modules.js`.
#[derive(Default)]
pub struct ImportHooks(OnceCell<[Callback; 2]>);

pub fn define(native: &Native) -> Result<()> {
    native.function("setImportHooks", |resolve, load| {
        HOST.with(|host| drop(host.imports.0.set([resolve, load])));
    })?;
    native.function("library", library)?;
    native.function("evaluateModule", evaluate)?;
    native.function("evaluateScript", evaluate_script)?;
    native.function("readScript", read_script)?;
    native.function("folderOf", |file: String| folder_of(&file).display().to_string())?;
    native.function("findFile", |beside: String, path: String| {
        let file = script::resolve(&folder_of(&beside), path.as_ref());
        file.is_file().then(|| file.display().to_string())
    })
}

/// The exports of a module of `lib/`.
pub fn library(ctx: Ctx<'_>, name: String) -> Result<Object<'_>> {
    let List((exports, done)) = evaluate(ctx, format!("{LIBRARY_PREFIX}{name}"))?;
    done.finish::<()>().map(|()| exports)
}

/// Loads and runs a module, unless that has been done. Gives its exports, and a promise of its end.
fn evaluate(ctx: Ctx<'_>, name: String) -> Result<List<(Object<'_>, Promise<'_>)>> {
    // Only an import can find a module that QuickJS has loaded already.
    let source = format!("export * as exports from {};", serde_json::Value::from(name));
    let (importer, done) = Module::declare(ctx, IMPORTER, source)?.eval()?;
    Ok(List((importer.get("exports")?, done)))
}

fn evaluate_script(ctx: Ctx<'_>, file: String, code: String) -> Result<Value<'_>> {
    let code = prepare(&file, code, false);
    let mut options = EvalOptions::default();
    (options.strict, options.filename) = (false, Some(file));
    ctx.eval_with_options(code, options)
}

/// Gives a script's code as QuickJS is to have it, and keeps that for whatever reads positions in it.
fn prepare(file: &str, code: String, is_module: bool) -> String {
    HOST.with(|host| {
        let code = rewrite(&code, is_module, host.tracer.is_on());
        host.code.add(file, &code);
        code
    })
}

/// Gives a file's text and its format.
fn read_script(ctx: Ctx, file: String) -> Result<List<(String, &'static str)>> {
    let main = HOST.with(|host| host.setup.script.clone());
    let script =
        if file == main.file { Ok(main) } else { Script::load(file.as_ref()).map(Into::into) };
    let script = script.map_err(|error| Exception::throw_message(&ctx, &error.to_string()))?;
    HOST.with(|host| host.tracer.add_source(&file, &script.source));
    let format = match script.format {
        Format::CommonJs => "commonjs",
        Format::Module => "module",
        Format::Ambiguous => "ambiguous",
        Format::Json => "json",
        Format::Html => "html",
    };
    Ok(List((script.source.clone(), format)))
}

/// Standard input counts as a file in the working folder.
fn folder_of(file: &str) -> PathBuf {
    let folder = Path::new(file).parent().filter(|folder| folder.is_absolute());
    folder.map_or_else(|| env::current_dir().unwrap_or_default(), Path::to_owned)
}

fn import_hooks() -> [Callback; 2] {
    HOST.with(|host| host.imports.0.get().cloned()).expect("they are set before any script runs")
}

pub struct Imports;

impl Resolver for Imports {
    fn resolve<'js>(
        &mut self,
        ctx: &Ctx<'js>,
        base: &str,
        name: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> Result<String> {
        if base == IMPORTER {
            return Ok(name.into());
        }
        let Some(base) = base.strip_prefix(LIBRARY_PREFIX) else {
            let [resolve, _] = import_hooks();
            return resolve.call_in(ctx, (name, base));
        };
        // `lib/` is one folder deep.
        let folder = base.rfind('/').map_or("", |slash| &base[..=slash]);
        Ok(match name.strip_prefix("../") {
            Some(path) => format!("{LIBRARY_PREFIX}{path}"),
            None => format!("{LIBRARY_PREFIX}{folder}{}", name.trim_start_matches("./")),
        })
    }
}

impl Loader for Imports {
    fn load<'js>(
        &mut self,
        ctx: &Ctx<'js>,
        name: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> Result<Module<'js>> {
        if let Some(path) = name.strip_prefix(LIBRARY_PREFIX) {
            let found = LIBRARY.iter().find(|(known, _)| *known == path);
            let (_, source) = found.ok_or_else(|| Error::new_loading(name))?;
            return Module::declare(ctx.clone(), name, *source);
        }
        let [_, load] = import_hooks();
        let List((code, fill_meta, is_stand_in)): List<(String, Function, bool)> =
            load.call_in(ctx, (name,))?;
        if is_stand_in {
            HOST.with(|host| host.tracer.add_stand_in(name));
        }
        let code = if is_stand_in { code } else { prepare(name, code, true) };
        let module = Module::declare(ctx.clone(), name, code)?;
        fill_meta.call::<_, ()>((module.meta()?,))?;
        Ok(module)
    }
}
