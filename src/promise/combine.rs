//! One promise from many.

use super::Promise;
use super::link::Subscriber;
use super::node::Settler;
use crate::context::Snapshot;
use crate::error::Reason;
use crate::scheduler::current;
use std::cell::RefCell;
use std::fmt;
use std::ops::ControlFlow::{self, Break, Continue};
use std::panic::Location;
use std::rc::Rc;

impl<T: 'static> Promise<T> {
    /// Fulfils with every value, in the order given, or rejects with the first rejection.
    ///
    /// ```
    /// use phaseloop::Promise;
    ///
    /// let both = phaseloop::block_on(async { Promise::all([1, 2].map(Promise::resolve)).await })?;
    /// assert_eq!(both.unwrap(), [1, 2]);
    /// # Ok::<(), phaseloop::Error>(())
    /// ```
    #[track_caller]
    pub fn all(promises: impl IntoIterator<Item = Self>) -> Promise<Vec<T>> {
        let judge = |outcome: Result<T, _>| outcome.map_or_else(|no| Break(Err(no)), Continue);
        combine("Promise::all", promises, judge, |values| Some(Ok(values)))
    }

    /// Fulfils with every outcome, in the order given.
    #[track_caller]
    pub fn all_settled(
        promises: impl IntoIterator<Item = Self>,
    ) -> Promise<Vec<Result<T, Reason>>> {
        combine("Promise::all_settled", promises, Continue, |outcomes| Some(Ok(outcomes)))
    }

    /// Settles as the first to settle does. With no promises, it stays pending.
    #[track_caller]
    pub fn race(promises: impl IntoIterator<Item = Self>) -> Self {
        combine("Promise::race", promises, Break, |_: Vec<()>| None)
    }

    /// Fulfils with the first value, or rejects with an [`AggregateError`] if all reject.
    #[track_caller]
    pub fn any(promises: impl IntoIterator<Item = Self>) -> Self {
        let judge = |outcome: Result<T, _>| outcome.map_or_else(Continue, |value| Break(Ok(value)));
        combine("Promise::any", promises, judge, |reasons| {
            Some(Err(Reason::unplaced(AggregateError { reasons })))
        })
    }
}

/// Either decides the combined promise by one input's outcome, or gives a part to keep.
type Judge<T, Part, U> = fn(Result<T, Reason>) -> ControlFlow<Result<U, Reason>, Part>;

/// The combined outcome when every input has given a part.
type Conclude<Part, U> = fn(Vec<Part>) -> Option<Result<U, Reason>>;

struct Tally<Part, U: 'static> {
    settler: Settler<U>,
    parts: Vec<Option<Part>>,
    missing: usize,
    /// That of the call, for a rejection that nobody handles.
    context: Snapshot,
    conclude: Conclude<Part, U>,
}

impl<Part, U> Tally<Part, U> {
    fn conclude(self) {
        if let Some(outcome) = (self.conclude)(self.parts.into_iter().flatten().collect()) {
            self.settler.settle(&current::get(), outcome);
        }
    }
}

struct Input<T, Part, U: 'static> {
    /// `None` once decided, so that an input that never settles holds on to nothing.
    tally: Rc<RefCell<Option<Tally<Part, U>>>>,
    index: usize,
    judge: Judge<T, Part, U>,
}

impl<T: 'static, Part: 'static, U> Subscriber<T> for Input<T, Part, U> {
    fn receive(&self, outcome: Result<T, Reason>) {
        let Some(mut tally) = self.tally.take() else { return };
        let _entered = tally.context.clone().enter();
        match (self.judge)(outcome) {
            Break(outcome) => tally.settler.settle(&current::get(), outcome),
            Continue(part) => {
                tally.parts[self.index] = Some(part);
                tally.missing -= 1;
                if tally.missing == 0 {
                    tally.conclude()
                } else {
                    *self.tally.borrow_mut() = Some(tally)
                }
            }
        }
    }

    fn is_wanted(&self) -> bool {
        self.tally.borrow().is_some()
    }
}

#[track_caller]
fn combine<T: 'static, Part: 'static, U: 'static>(
    name: &'static str,
    promises: impl IntoIterator<Item = Promise<T>>,
    judge: Judge<T, Part, U>,
    conclude: Conclude<Part, U>,
) -> Promise<U> {
    let (combined, settler) = Promise::pending(current::get());
    let inputs: Vec<_> = promises.into_iter().collect();
    let parts = inputs.iter().map(|_| None).collect();
    let tally =
        Tally { settler, parts, missing: inputs.len(), context: Snapshot::capture(), conclude };
    if inputs.is_empty() {
        tally.conclude();
        return combined;
    }
    let tally = Rc::new(RefCell::new(Some(tally)));
    for (index, input) in inputs.into_iter().enumerate() {
        input.subscribe(name, Location::caller(), Input { tally: tally.clone(), index, judge });
    }
    combined
}

/// What [`Promise::any`] rejects with. Get it with [`Reason::downcast_ref`].
#[derive(Clone, Debug)]
pub struct AggregateError {
    reasons: Vec<Reason>,
}

impl AggregateError {
    /// Each promise's reason, in the order given.
    pub fn reasons(&self) -> &[Reason] {
        &self.reasons
    }
}

impl fmt::Display for AggregateError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "all {} promises were rejected", self.reasons.len())?;
        self.reasons.first().map_or(Ok(()), |first| write!(f, ", the first with: {first}"))
    }
}

impl std::error::Error for AggregateError {}
