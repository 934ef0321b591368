//! A future that is polled, and dropped, in a context of its own.

use super::snapshot::Snapshot;
use super::values::{Entry, Values};
use std::pin::Pin;
use std::task::{Context, Poll};

impl Snapshot {
    /// Awaits `future` in this context. That carries it into a task of another runtime:
    /// `tokio::spawn(Snapshot::capture().scope(future))`.
    pub fn scope<F: IntoFuture>(&self, future: F) -> impl Future<Output = F::Output> + use<F> {
        Scoped::new(future.into_future(), Scope::Whole(self.clone()))
    }
}

pub(super) enum Scope {
    /// One value, to be added to those of the first poll. Taken earlier, those would lack the value
    /// of an outer scope, as in `A.scope(1, B.scope(2, future))`.
    Value(Entry),
    /// What `Value` becomes. The span is left as it is.
    Values(Values),
    Whole(Snapshot),
}

impl Scope {
    fn run<R>(&mut self, f: impl FnOnce() -> R) -> R {
        match self {
            Scope::Value(entry) => {
                *self = Scope::Values(Values::current().with(entry.clone()));
                self.run(f)
            }
            Scope::Values(values) => {
                let _entered = values.clone().enter();
                f()
            }
            Scope::Whole(snapshot) => snapshot.run(f),
        }
    }
}

pin_project_lite::pin_project! {
    pub(super) struct Scoped<F> {
        // Both are `None` once the future is done.
        #[pin]
        future: Option<F>,
        scope: Option<Scope>,
    }

    impl<F> PinnedDrop for Scoped<F> {
        fn drop(this: Pin<&mut Self>) {
            this.end();
        }
    }
}

impl<F> Scoped<F> {
    pub fn new(future: F, scope: Scope) -> Self {
        Scoped { future: Some(future), scope: Some(scope) }
    }

    /// The future's guards must see its own context, and not that of whoever cancels it.
    fn end(self: Pin<&mut Self>) {
        let mut this = self.project();
        if let Some(mut scope) = this.scope.take() {
            scope.run(|| this.future.set(None));
        }
    }
}

impl<F: Future> Future for Scoped<F> {
    type Output = F::Output;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.as_mut().project();
        let unfinished = this.future.as_pin_mut().zip(this.scope.as_mut());
        let (future, scope) = unfinished.expect("a scope was polled after it gave its result");
        let polled = scope.run(|| future.poll(cx));
        if polled.is_ready() {
            self.end();
        }
        polled
    }
}
