//! Call stacks: the running code's, and that of a thrown or rejected value, even one that is no
//! `Error` and so has no stack of its own.

use crate::host::HOST;
use crate::native::{Native, Stored};
use rquickjs::function::This;
use rquickjs::{Array, Ctx, Exception, FromJs, Function, Object, Persistent, Result, Value};
use std::cell::RefCell;

/// The value that QuickJS last took a stack for, and that stack's call sites.
#[derive(Default)]
pub struct Stacks(RefCell<Option<(Stored, Stored)>>);

/// The most frames that QuickJS puts in a stack.
pub const MOST_FRAMES: usize = 64;

/// One function on the call stack.
pub struct Frame {
    /// `None` for an anonymous function.
    pub name: Option<String>,
    /// `None` for a function that is built in.
    pub file: Option<String>,
    /// Each is at least 1, and the column is in bytes.
    pub line: u32,
    pub column: u32,
    /// Whether it is a file's top-level code.
    pub is_top_level: bool,
}

pub fn define(native: &Native) -> Result<()> {
    let error: Object = native.ctx().globals().get("Error")?;
    error.set("prepareStackTrace", Function::new(native.ctx().clone(), keep_sites)?)?;
    native.function("thrownAt", |value: Stored| HOST.with(|host| host.stacks.sites_of(&value)))
}

/// Stores the sites themselves as the stack, for `lib/errors.js` to format when it is read.
/// This is Rust because after endless recursion there is no room left to call JavaScript.
fn keep_sites<'js>(ctx: Ctx<'js>, thrown: Value<'js>, sites: Array<'js>) -> Array<'js> {
    if !sites.is_empty() {
        crate::syntax::name_missing_function(&ctx, &thrown, &sites);
        let last =
            (Persistent::save(&ctx, thrown), Persistent::save(&ctx, sites.as_value().clone()));
        HOST.with(|host| host.stacks.0.replace(Some(last)));
    }
    sites
}

impl Frame {
    fn of(site: &Object) -> Result<Self> {
        fn ask<'js, T: FromJs<'js>>(site: &Object<'js>, method: &str) -> Result<T> {
            site.get::<_, Function>(method)?.call((This(site.clone()),))
        }
        let number = |method| ask::<Option<u32>>(site, method).map(|it| it.unwrap_or(1).max(1));
        let function: Option<Object> = ask(site, "getFunction")?;
        let property = |name| function.as_ref().and_then(|it| it.get::<_, u32>(name).ok());
        let name = ask::<Option<String>>(site, "getFunctionName").unwrap_or_default();
        let name = name.filter(|name| name != "<eval>");
        let start = (property("lineNumber"), property("columnNumber"));
        let is_top_level = name.is_none() && start == (Some(1), Some(1));
        let (line, column) = (number("getLineNumber")?, number("getColumnNumber")?);
        Ok(Frame { name, file: ask(site, "getFileName")?, line, column, is_top_level })
    }
}

impl Stacks {
    /// The functions that are running, innermost first.
    pub fn frames(&self, ctx: &Ctx) -> Result<Vec<Frame>> {
        let error: Object = ctx.globals().get("Error")?;
        let limit: Value = error.get("stackTraceLimit")?;
        error.set("stackTraceLimit", MOST_FRAMES)?;
        let sites = self.sites_here(ctx);
        error.set("stackTraceLimit", limit)?;
        let Some(sites) = sites else { return Ok(Vec::new()) };
        Array::from_value(sites.restore(ctx)?)?.iter().map(|site| Frame::of(&site?)).collect()
    }

    /// Makes an error only to have QuickJS take its stack.
    fn sites_here(&self, ctx: &Ctx) -> Option<Stored> {
        let earlier = self.0.take();
        let _ = Exception::from_message(ctx.clone(), "");
        self.0.replace(earlier).map(|(_, sites)| sites)
    }

    /// The running code, or if there is none, as when a rejection passes down a chain, the code
    /// that last threw or rejected `reason`.
    pub fn rejected_at(&self, ctx: &Ctx, reason: &Stored) -> Option<Stored> {
        if let Some(sites) = self.sites_here(ctx) {
            self.0.replace(Some((reason.clone(), sites)));
        }
        self.sites_of(reason)
    }

    fn sites_of(&self, value: &Stored) -> Option<Stored> {
        self.0
            .borrow()
            .as_ref()
            .filter(|(thrown, _)| thrown == value)
            .map(|(_, sites)| sites.clone())
    }
}
