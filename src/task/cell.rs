//! Where a task's future lives: in one allocation with its result, or on `block_on`'s stack.
//!
//! The loop and the task's handle share that allocation, and see it through different traits.
//! `docs/performance.md` has what this `unsafe` gains.
#![allow(unsafe_code)]

use crate::error::{Panic, catch};
use std::cell::{Cell, RefCell};
use std::pin::Pin;
use std::ptr::NonNull;
use std::rc::Rc;
use std::task::{Context, Poll};

pub(crate) enum Ending<T> {
    Returned(T),
    Panicked(Panic),
    Cancelled,
}

/// Whoever hears how a task ended. It is told once, after the future has been dropped.
pub(crate) trait Sink<T> {
    fn receive(&self, ending: Ending<T>);
}

/// A task as the loop sees it.
pub(crate) trait Runnable {
    /// Returns whether the task has ended. A panic of the future goes to the sink.
    fn poll(self: Pin<&Self>, cx: &mut Context<'_>) -> bool;
    fn cancel(self: Pin<&Self>);
}

/// A task as its handle sees it.
pub(crate) trait HasSink<S> {
    fn sink(&self) -> &S;
}

pub(crate) struct Task<F, S> {
    sink: S,
    /// Pinned whenever the task is: reached only through `with_future`, and never moved out.
    future: RefCell<Option<F>>,
}

impl<F: Future, S: Sink<F::Output>> Task<F, S> {
    pub fn new(future: F, sink: S) -> Pin<Rc<Self>> {
        Rc::pin(Task { sink, future: RefCell::new(Some(future)) })
    }

    fn with_future<R>(self: Pin<&Self>, f: impl FnOnce(Pin<&mut Option<F>>) -> R) -> R {
        let mut future = self.future.borrow_mut();
        // SAFETY: `self` is pinned, is `Unpin` only if `F` is, has no `Drop`, and gives out no other
        // access to this field.
        f(unsafe { Pin::new_unchecked(&mut *future) })
    }

    #[inline]
    fn end(self: Pin<&Self>, ending: Ending<F::Output>) {
        let dropped = catch(|| self.with_future(|mut future| future.set(None)));
        self.sink.receive(match (ending, dropped) {
            (Ending::Returned(_) | Ending::Cancelled, Err(panic)) => Ending::Panicked(panic),
            (ending, _) => ending,
        });
    }
}

impl<F: Future, S: Sink<F::Output>> Runnable for Task<F, S> {
    fn poll(self: Pin<&Self>, cx: &mut Context<'_>) -> bool {
        match catch(|| self.with_future(|future| future.as_pin_mut().map(|f| f.poll(cx)))) {
            Ok(Some(Poll::Pending)) => return false,
            Ok(Some(Poll::Ready(value))) => self.end(Ending::Returned(value)),
            Err(panic) => self.end(Ending::Panicked(panic)),
            Ok(None) => {}
        }
        true
    }

    fn cancel(self: Pin<&Self>) {
        if self.with_future(|future| future.is_some()) {
            self.end(Ending::Cancelled);
        }
    }
}

impl<F, S> HasSink<S> for Task<F, S> {
    fn sink(&self) -> &S {
        &self.sink
    }
}

type PollFn<'a> = dyn FnMut(&mut Context<'_>) -> Poll<()> + 'a;

/// A `'static` stand-in for a borrowed future. It is ready once the loan has ended.
pub(crate) struct Loan(Rc<Cell<Option<NonNull<PollFn<'static>>>>>);

/// Lends `poll` to the loop, as a future, for as long as `scope` runs.
pub(crate) fn lend<R>(poll: &mut PollFn<'_>, scope: impl FnOnce(Loan) -> R) -> R {
    // SAFETY: only the lifetime changes, and `_lender` withdraws the pointer before that ends.
    let poll = unsafe {
        std::mem::transmute::<NonNull<PollFn<'_>>, NonNull<PollFn<'static>>>(NonNull::from(poll))
    };
    let shared = Rc::new(Cell::new(Some(poll)));
    let _lender = Loan(shared.clone());
    scope(Loan(shared))
}

impl Future for Loan {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let Some(mut poll) = self.0.get() else { return Poll::Ready(()) };
        // SAFETY: the pointer is still set, so `lend` is further up this stack and its borrow holds.
        // Only one `Loan` is given out, and `&mut self` makes this the only use of it.
        unsafe { poll.as_mut()(cx) }
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        self.0.set(None);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::task::Waker;

    #[test]
    fn a_loan_that_escapes_its_scope_no_longer_reaches_the_borrow() {
        let (mut polls, mut cx) = (0, Context::from_waker(Waker::noop()));
        let mut count = |_: &mut Context<'_>| {
            polls += 1;
            Poll::Pending
        };
        let mut escaped = lend(&mut count, |mut loan| {
            assert!(Pin::new(&mut loan).poll(&mut cx).is_pending());
            loan
        });
        assert!(Pin::new(&mut escaped).poll(&mut cx).is_ready());
        assert_eq!(polls, 1);
    }
}
