//! A future that is polled in a context of its own.

use std::pin::Pin;
use std::task::{Context, Poll};

pin_project_lite::pin_project! {
    /// Calls `enter` before each poll, and keeps its result for the length of that poll.
    pub(super) struct Scoped<F, E> {
        #[pin]
        future: F,
        // It holds the context, and is dropped as soon as the future is done.
        enter: Option<E>,
    }
}

impl<F, E> Scoped<F, E> {
    pub fn new(future: F, enter: E) -> Self {
        Scoped { future, enter: Some(enter) }
    }
}

impl<F: Future, E: FnMut() -> Entered, Entered> Future for Scoped<F, E> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        let _entered = this.enter.as_mut().map(|enter| enter());
        let polled = this.future.poll(cx);
        if polled.is_ready() {
            *this.enter = None;
        }
        polled
    }
}
