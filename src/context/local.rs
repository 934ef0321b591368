//! One value of the context.

use super::scoped::{Scope, Scoped};
use super::values::{LocalId, Values};
use crate::error::opaque_debug;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

/// A value that all the work which is started under it can read. Keep it in a `static`.
///
/// It needs no loop, and works on any thread. The value is dropped with the last of that work.
pub struct Local<T> {
    id: OnceLock<LocalId>,
    value: PhantomData<fn(T) -> T>,
}

opaque_debug!(Local<T>);

impl<T: Clone + Send + Sync + 'static> Default for Local<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Clone + Send + Sync + 'static> Local<T> {
    /// One that has no value yet.
    pub const fn new() -> Self {
        Local { id: OnceLock::new(), value: PhantomData }
    }

    /// The value of the innermost [`run`](Local::run) or [`scope`](Local::scope) that led to the
    /// caller, if there is one.
    pub fn get(&self) -> Option<T> {
        Values::current().get(self.id()).cloned()
    }

    /// Calls `f` with this set to `value`, and returns what it returns.
    pub fn run<R>(&self, value: T, f: impl FnOnce() -> R) -> R {
        let _entered = Values::current().with((self.id(), Arc::new(value))).enter();
        f()
    }

    /// Awaits `future` with this set to `value`, also while it is dropped. The result is `Send` if the future is.
    ///
    /// ```
    /// use phaseloop::context::Local;
    ///
    /// static USER: Local<&str> = Local::new();
    ///
    /// let seen = phaseloop::block_on(USER.scope("ada", async {
    ///     phaseloop::spawn(async { USER.get() }).await.unwrap()
    /// }))?;
    /// assert_eq!(seen, Some("ada"));
    /// # Ok::<(), phaseloop::Error>(())
    /// ```
    pub fn scope<F: IntoFuture>(
        &self,
        value: T,
        future: F,
    ) -> impl Future<Output = F::Output> + use<T, F> {
        Scoped::new(future.into_future(), Scope::Value((self.id(), Arc::new(value))))
    }

    fn id(&self) -> LocalId {
        static NEXT_ID: AtomicUsize = AtomicUsize::new(0);
        *self.id.get_or_init(|| NEXT_ID.fetch_add(1, Relaxed))
    }
}
