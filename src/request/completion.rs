//! A request that needs no worker: other code of the crate finishes it.

use super::outcome::{Address, Fallible, Outcome, already_taken, loop_gone};
use crate::pool::Job;
use crate::sys;
use std::io;
use std::mem::replace;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// How a request came to be withdrawn.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Withdrawal {
    /// It was cancelled, or dropped while it was being awaited.
    GivenUp,
    /// It was dropped without ever being asked for its result.
    Ignored,
}

type OnWithdrawal = Box<dyn FnOnce(Withdrawal) + Send>;

enum State<T> {
    /// Only a request with a hook can be withdrawn.
    Pending(Option<OnWithdrawal>),
    Done(io::Result<T>),
    Taken,
}

pub(super) struct Completion<T>(Mutex<State<T>>);

impl<T> Completion<T> {
    pub fn new(on_withdrawal: Option<OnWithdrawal>) -> Arc<Self> {
        Arc::new(Completion(Mutex::new(State::Pending(on_withdrawal))))
    }

    fn withdraw(&self, error: io::Error, how: Withdrawal) -> bool {
        let mut state = self.state();
        let State::Pending(hook) = &mut *state else { return false };
        let Some(hook) = hook.take() else { return false };
        *state = State::Done(Err(error));
        // The hook drops the `Completer`, which takes this lock.
        drop(state);
        hook(how);
        true
    }

    fn state(&self) -> MutexGuard<'_, State<T>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T: Send> Job for Completion<T> {
    fn run(&self) -> bool {
        false
    }

    fn cancel(&self, error: io::Error) -> bool {
        self.withdraw(error, Withdrawal::GivenUp)
    }

    fn is_queued(&self) -> bool {
        false
    }
}

impl<T: Send> Fallible for Completion<T> {
    fn take_failure(&self) -> Option<io::Error> {
        let has_failed = matches!(*self.state(), State::Done(Err(_)));
        has_failed.then(|| self.take().err())?
    }
}

impl<T: Send> Outcome<T> for Completion<T> {
    fn take(&self) -> io::Result<T> {
        let taken = replace(&mut *self.state(), State::Taken);
        match taken {
            State::Done(result) => result,
            State::Taken => Err(already_taken()),
            State::Pending(hook) => {
                hook.into_iter().for_each(|hook| hook(Withdrawal::GivenUp));
                Err(loop_gone())
            }
        }
    }

    fn give_up(&self, was_awaited: bool) -> bool {
        let how = if was_awaited { Withdrawal::GivenUp } else { Withdrawal::Ignored };
        self.withdraw(sys::cancelled(), how)
    }
}

/// Finishes its request, from any thread. If it is dropped unused, the request fails.
pub(crate) struct Completer<T> {
    pub(super) completion: Arc<Completion<T>>,
    pub(super) address: Address,
}

impl<T> Completer<T> {
    /// Does nothing if the request has been withdrawn.
    pub fn complete(self, result: io::Result<T>) {
        self.end(|| result);
    }

    fn end(&self, result: impl FnOnce() -> io::Result<T>) {
        let mut state = self.completion.state();
        if let State::Pending(_) = *state {
            let unused_hook = replace(&mut *state, State::Done(result()));
            drop(state);
            drop(unused_hook);
            self.address.finish();
        }
    }
}

impl<T> Drop for Completer<T> {
    fn drop(&mut self) {
        self.end(|| Err(loop_gone()));
    }
}
