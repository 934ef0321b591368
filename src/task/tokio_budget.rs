//! tokio's cooperative budget, for our tasks.
//!
//! tokio allows a task 128 operations on its channels and sockets in each poll, and then has them say
//! "pending", so that a task whose channel is always ready still yields. But the whole loop is one
//! task to tokio. So the loop's own code and its callbacks run with no budget, and each poll of one
//! of our tasks gets a full one.
//!
//! tokio has no call that refills the budget. But `poll_proceed` gives a guard which, when it is
//! dropped, puts the budget back to what it was. We take one while the budget is full.

#[cfg(not(feature = "tokio"))]
pub(crate) use absent::{TokioBudget, without_budget};
#[cfg(feature = "tokio")]
pub(crate) use present::{TokioBudget, without_budget};

#[cfg(feature = "tokio")]
mod present {
    use std::cell::Cell;
    use std::future::poll_fn;
    use std::pin::pin;
    use std::task::{Context, Poll, Waker};
    use tokio::task::coop::{RestoreOnPending, poll_proceed, unconstrained};

    /// Holds the guard while the loop has tokio's thread, and is not inside one of its tasks.
    #[derive(Default)]
    pub(crate) struct TokioBudget(Cell<Option<RestoreOnPending>>);

    impl TokioBudget {
        /// Runs the loop's code. tokio must have just begun a poll, so that its budget is full.
        pub fn provide<R>(&self, run: impl FnOnce() -> R) -> R {
            self.0.set(remember_budget());
            let result = without_budget(run);
            self.0.take();
            result
        }

        /// Runs one poll of a task with a full budget, if the loop runs inside tokio.
        #[inline(always)]
        pub fn refill<R>(&self, poll: impl FnOnce() -> R) -> R {
            let Some(full) = self.0.take() else { return poll() };
            // Leaving `without_budget` is what lifts the limit again afterwards.
            without_budget(|| {
                drop(full);
                let full = remember_budget();
                let result = poll();
                self.0.set(full);
                result
            })
        }
    }

    #[inline(always)]
    fn remember_budget() -> Option<RestoreOnPending> {
        match poll_proceed(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(guard) => Some(guard),
            Poll::Pending => None,
        }
    }

    /// Also for a plain loop inside a task of tokio's, which would hang once that budget was spent.
    #[inline(always)]
    pub(crate) fn without_budget<R>(run: impl FnOnce() -> R) -> R {
        let mut run = Some(run);
        let future = pin!(unconstrained(poll_fn(|_| Poll::Ready(run.take().map(|run| run())))));
        match future.poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(Some(result)) => result,
            _ => unreachable!("the first poll is ready"),
        }
    }
}

#[cfg(not(feature = "tokio"))]
mod absent {
    #[derive(Default)]
    pub(crate) struct TokioBudget(());

    impl TokioBudget {
        pub fn refill<R>(&self, poll: impl FnOnce() -> R) -> R {
            poll()
        }
    }

    pub(crate) fn without_budget<R>(run: impl FnOnce() -> R) -> R {
        run()
    }
}
