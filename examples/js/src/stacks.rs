//! Call stacks: the running code's, and that of a thrown or rejected value, even one that is no
//! `Error` and so has no stack of its own.

use crate::host::{Callback, HOST};
use crate::modules::LIBRARY_PREFIX;
use crate::native::{Native, Stored};
use rquickjs::atom::PredefinedAtom;
use rquickjs::function::This;
use rquickjs::{
    Array, Ctx, Exception, Filter, FromJs, Function, Object, Persistent, Result, Value,
};
use std::cell::{Cell, OnceCell, RefCell};
use tree_sitter::Point;

#[derive(Default)]
pub struct Stacks {
    /// The value that QuickJS last took a stack for, and that stack's call sites.
    last: RefCell<Option<(Stored, Stored)>>,
    /// The class `Error` and our `prepareStackTrace`, either of which a script may replace.
    originals: OnceCell<(Stored, Callback)>,
    /// Whether the stack that is being taken is for us, and not for an error of the script's.
    is_sampling: Cell<bool>,
}

/// The most frames that QuickJS puts in a stack.
pub const MOST_FRAMES: usize = 64;

/// The name of the function that QuickJS makes of a script. `lib/modules.js` gives it to a CommonJS module too.
const SCRIPT_NAME: &str = "<eval>";

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Function,
    /// Top-level code.
    Script,
    Module,
    /// No frame, but the place of a syntax error.
    Parser,
}

/// One function on the call stack.
pub struct Frame {
    /// `None` for an anonymous function.
    pub name: Option<String>,
    /// `None` for a function that is built in.
    pub file: Option<String>,
    pub role: Role,
    pub is_generator: bool,
    /// The row on which the function begins, from 0.
    pub function_row: usize,
    /// As QuickJS counts them. The column is in bytes.
    line: u32,
    column: u32,
}

pub fn define(native: &Native) -> Result<()> {
    let (ctx, error) = (native.ctx(), native.ctx().globals().get::<_, Object>("Error")?);
    let prepare = Function::new(ctx.clone(), keep_sites)?;
    error.set("prepareStackTrace", prepare.clone())?;
    // The library's frames count against this, so `lib/errors.js` applies the script's limit itself.
    error.set("stackTraceLimit", MOST_FRAMES)?;
    let originals =
        (Persistent::save(ctx, error.into_value()), Callback(Persistent::save(ctx, prepare)));
    HOST.with(|host| drop(host.stacks.originals.set(originals)));
    native.function("thrownAt", |value: Stored| HOST.with(|host| host.stacks.sites_of(&value)))
}

/// Stores the sites themselves as the stack, for `lib/errors.js` to format when it is read.
/// This is Rust because after endless recursion there is no stack left to call JavaScript.
fn keep_sites<'js>(
    ctx: Ctx<'js>,
    thrown: Value<'js>,
    sites: Array<'js>,
) -> Result<Option<Array<'js>>> {
    HOST.with(|host| {
        let stacks = &host.stacks;
        if !sites.is_empty() {
            let kept = (
                Persistent::save(&ctx, thrown.clone()),
                Persistent::save(&ctx, sites.as_value().clone()),
            );
            stacks.last.replace(Some(kept));
        }
        // Once QuickJS has been given a stack, it takes none for a `throw` of what is no `Error`.
        if stacks.is_sampling.get() {
            return Ok(None);
        }
        if !sites.is_empty() {
            crate::syntax::name_missing_function(&ctx, &thrown, &sites);
        }
        host.tracer.date_sites(&sites)?;
        sites
            .as_object()
            .set("limit", stacks.error_class(&ctx)?.get::<_, Value>("stackTraceLimit")?)?;
        Ok(Some(sites))
    })
}

impl Frame {
    pub fn all_of(sites: &Array) -> Result<Vec<Self>> {
        sites.iter().map(|site| Frame::of(&site?)).collect()
    }

    pub fn of(site: &Object) -> Result<Self> {
        fn ask<'js, T: FromJs<'js>>(site: &Object<'js>, method: &str) -> Result<T> {
            site.get::<_, Function>(method)?.call((This(site.clone()),))
        }
        let name = ask::<Option<String>>(site, "getFunctionName").unwrap_or_default();
        let file: Option<String> = ask(site, "getFileName")?;
        if file.as_ref().is_none_or(|file| file.starts_with(LIBRARY_PREFIX)) {
            return Ok(Frame {
                name,
                file,
                role: Role::Function,
                is_generator: false,
                function_row: 0,
                line: 1,
                column: 0,
            });
        }
        let function: Option<Object> = ask(site, "getFunction")?;
        let role = match (&function, name.as_deref()) {
            (None, _) => Role::Parser,
            (_, Some(SCRIPT_NAME)) => Role::Script,
            // Any other function has a `length` and a `name`, even if that is empty.
            (Some(it), None) if it.own_keys::<String>(Filter::new().string()).next().is_none() => {
                Role::Module
            }
            _ => Role::Function,
        };
        let tag = function
            .as_ref()
            .and_then(|it| it.get::<_, String>(PredefinedAtom::SymbolToStringTag).ok());
        let is_generator = tag.is_some_and(|tag| tag.ends_with("GeneratorFunction"));
        let first_line =
            function.filter(|_| role == Role::Function).map(|it| it.get::<_, usize>("lineNumber"));
        let function_row = first_line.and_then(Result::ok).map_or(0, |line| line.saturating_sub(1));
        let number = |method| ask::<Option<u32>>(site, method).map(|it| it.unwrap_or(1).max(1));
        Ok(Frame {
            name,
            file,
            role,
            is_generator,
            function_row,
            line: number("getLineNumber")?,
            column: number("getColumnNumber")?,
        })
    }

    pub fn point(&self) -> Point {
        // QuickJS counts columns from 1, but on the first line from 0.
        Point::new(self.line as usize - 1, self.column as usize - usize::from(self.line > 1))
    }
}

impl Stacks {
    /// The functions that are running, innermost first. `None` if QuickJS has given no stack.
    pub fn frames(&self, ctx: &Ctx) -> Result<Option<Vec<Frame>>> {
        let (error, ours) = (self.error_class(ctx)?, self.originals().1.0.clone().restore(ctx)?);
        let scripts: Value = error.get("prepareStackTrace")?;
        error.set("prepareStackTrace", ours)?;
        let sites = self.sites_here(ctx);
        error.set("prepareStackTrace", scripts)?;
        sites.map(|sites| Frame::all_of(&Array::from_value(sites.restore(ctx)?)?)).transpose()
    }

    /// Makes an error only to have QuickJS take its stack.
    fn sites_here(&self, ctx: &Ctx) -> Option<Stored> {
        let earlier = self.last.take();
        self.is_sampling.set(true);
        let _ = Exception::from_message(ctx.clone(), "");
        self.is_sampling.set(false);
        self.last.replace(earlier).map(|(_, sites)| sites)
    }

    fn originals(&self) -> &(Stored, Callback) {
        self.originals.get().expect("they are set before any JavaScript runs")
    }

    fn error_class<'js>(&self, ctx: &Ctx<'js>) -> Result<Object<'js>> {
        self.originals().0.clone().restore(ctx)?.get()
    }

    /// The running code, or if there is none, as when a rejection passes down a chain, the code
    /// that last threw or rejected `reason`.
    pub fn rejected_at(&self, ctx: &Ctx, reason: &Stored) -> Option<Stored> {
        if let Some(sites) = self.sites_here(ctx) {
            self.last.replace(Some((reason.clone(), sites)));
        }
        self.sites_of(reason)
    }

    fn sites_of(&self, value: &Stored) -> Option<Stored> {
        self.last
            .borrow()
            .as_ref()
            .filter(|(thrown, _)| thrown == value)
            .map(|(_, sites)| sites.clone())
    }
}
