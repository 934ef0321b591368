//! Where a value was thrown or rejected, even one that is no `Error` and so has no stack.

use crate::host::HOST;
use crate::native::{Native, Stored};
use rquickjs::{Array, Ctx, Exception, Function, Object, Persistent, Result, Value};
use std::cell::RefCell;

/// The value that QuickJS last took a stack for, and that stack's call sites.
#[derive(Default)]
pub struct Stacks(RefCell<Option<(Stored, Stored)>>);

pub fn define(native: &Native) -> Result<()> {
    let error: Object = native.ctx().globals().get("Error")?;
    error.set("prepareStackTrace", Function::new(native.ctx().clone(), keep_sites)?)?;
    native.function("thrownAt", |value: Stored| HOST.with(|host| host.stacks.sites_of(&value)))
}

/// Stores the sites themselves as the stack, for `lib/errors.js` to format when it is read.
/// This is Rust because after endless recursion there is no room left to call JavaScript.
fn keep_sites<'js>(ctx: Ctx<'js>, thrown: Value<'js>, sites: Array<'js>) -> Array<'js> {
    if !sites.is_empty() {
        let last =
            (Persistent::save(&ctx, thrown), Persistent::save(&ctx, sites.as_value().clone()));
        HOST.with(|host| host.stacks.0.replace(Some(last)));
    }
    sites
}

impl Stacks {
    /// The running code, or if there is none, as when a rejection passes down a chain, the code
    /// that last threw or rejected `reason`.
    pub fn rejected_at(&self, ctx: &Ctx, reason: &Stored) -> Option<Stored> {
        let earlier = self.0.take();
        let _ = Exception::from_message(ctx.clone(), "");
        let here = self.0.take().map(|(_, sites)| (reason.clone(), sites));
        self.0.replace(here.or(earlier));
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
