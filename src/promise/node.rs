//! A promise's state, and the two ends of it: who settles it, and who reacts.

use super::unwind;
use crate::error::{Reason, catch};
use crate::scheduler::Scheduler;
use std::cell::Cell;
use std::rc::Rc;

/// What waits for a promise. Exactly one of `trigger` and `abandon` is called.
pub(super) trait Reaction<T> {
    /// Queues the job that takes the outcome of `source`, which has settled.
    fn trigger(self: Rc<Self>, scheduler: &Rc<Scheduler>, source: Rc<Node<T>>);

    /// The promise will never settle.
    fn abandon(self: Rc<Self>) {}

    /// False once the outcome would be ignored, as by a race that is over.
    fn is_wanted(&self) -> bool {
        true
    }
}

/// What shares a promise's allocation: the handler that will settle it, if there is one.
pub(super) trait Tail {
    fn discard(&self) {}
}

impl Tail for () {}

enum State<T> {
    NoReaction,
    /// The usual case, which needs no list.
    OneReaction(Rc<dyn Reaction<T>>),
    #[expect(clippy::box_collection, reason = "keeps every promise a word smaller")]
    ManyReactions(Box<Vec<Rc<dyn Reaction<T>>>>),
    Fulfilled(T),
    Rejected {
        reason: Reason,
        handled: bool,
    },
    /// The state has been taken out of its cell for a moment, or the last consumer has the value.
    Taken,
    /// Nothing can settle it any more.
    Abandoned,
}

type CloneFn<T> = fn(&T) -> T;

/// A promise. Once it has settled, each `Rc` of it belongs to a consumer of its outcome, which is a
/// `Promise` or a queued job. So the holder of the last `Rc` may take the value without a copy.
pub(super) struct Node<T, H: ?Sized = dyn Tail> {
    state: Cell<State<T>>,
    /// `T::clone`, noted when the promise is first cloned: only then can there be two consumers.
    copy: Cell<Option<CloneFn<T>>>,
    pub tail: H,
}

impl<T, H> Node<T, H> {
    #[inline]
    pub fn new(tail: H) -> Rc<Self> {
        Rc::new(Node { state: Cell::new(State::NoReaction), copy: Cell::new(None), tail })
    }
}

impl<T: Clone> Node<T> {
    pub fn allow_copies(&self) {
        self.copy.set(Some(T::clone));
    }
}

impl<T: 'static> Node<T> {
    #[inline(always)]
    pub fn attach(self: Rc<Self>, scheduler: &Rc<Scheduler>, reaction: Rc<dyn Reaction<T>>) {
        match self.state.replace(State::Taken) {
            State::NoReaction => self.state.set(State::OneReaction(reaction)),
            other => self.attach_slowly(scheduler, other, reaction),
        }
    }

    /// Every case but the first reaction to a pending promise.
    fn attach_slowly(
        self: Rc<Self>,
        scheduler: &Rc<Scheduler>,
        state: State<T>,
        reaction: Rc<dyn Reaction<T>>,
    ) {
        let mut reactions = match state {
            State::NoReaction => Box::default(),
            State::OneReaction(first) => Box::new(vec![first]),
            State::ManyReactions(reactions) => reactions,
            State::Abandoned => {
                self.state.set(State::Abandoned);
                return abandon(reaction);
            }
            mut settled => {
                if let State::Rejected { handled, .. } = &mut settled {
                    *handled = true;
                }
                self.state.set(settled);
                return reaction.trigger(scheduler, self);
            }
        };
        // Drop unwanted reactions before the list grows, or a promise that never settles would
        // keep one for every race that it has lost.
        let mut unwanted = Vec::new();
        if reactions.len() == reactions.capacity() {
            unwanted.extend(reactions.extract_if(.., |reaction| !reaction.is_wanted()));
            reactions.reserve(reactions.len());
        }
        reactions.push(reaction);
        self.state.set(State::ManyReactions(reactions));
        unwanted.into_iter().for_each(abandon);
    }

    /// The outcome of a settled promise: the value itself for its last consumer, else a copy.
    #[inline(always)]
    pub fn outcome(self: Rc<Self>) -> Result<T, Reason> {
        match (self.state.replace(State::Taken), self.copy.get()) {
            (State::Fulfilled(value), Some(copy)) if Rc::strong_count(&self) > 1 => {
                let copied = catch(|| copy(&value));
                self.state.set(State::Fulfilled(value));
                copied.map_err(Reason::from_panic)
            }
            (State::Fulfilled(value), _) => Ok(value),
            (State::Rejected { reason, handled }, _) => {
                self.state.set(State::Rejected { reason: reason.clone(), handled });
                Err(reason)
            }
            _ => unreachable!("a job is queued only for a promise that has an outcome for it"),
        }
    }

    #[inline(always)]
    fn settle(self: Rc<Self>, scheduler: &Rc<Scheduler>, result: Result<T, Reason>) {
        let waiting = self.state.replace(State::Taken);
        self.state.set(match result {
            Ok(value) => State::Fulfilled(value),
            Err(reason) => self.rejected(scheduler, reason, !matches!(waiting, State::NoReaction)),
        });
        match waiting {
            State::OneReaction(reaction) => reaction.trigger(scheduler, self),
            State::ManyReactions(all) => {
                all.into_iter().for_each(|each| each.trigger(scheduler, self.clone()))
            }
            _ => {}
        }
    }

    #[cold]
    fn rejected(
        self: &Rc<Self>,
        scheduler: &Rc<Scheduler>,
        reason: Reason,
        handled: bool,
    ) -> State<T> {
        if !handled {
            let node = self.clone();
            scheduler.queue_rejection(move || node.unhandled_reason());
        }
        State::Rejected { reason, handled }
    }

    fn unhandled_reason(&self) -> Option<Reason> {
        let state = self.state.replace(State::Taken);
        let unhandled = match &state {
            State::Rejected { reason, handled: false } => Some(reason.clone()),
            _ => None,
        };
        self.state.set(state);
        unhandled
    }
}

/// The one right to settle a promise. Dropping it unused drops the promise's handlers.
pub(super) struct Settler<T: 'static, H: Tail + ?Sized = dyn Tail>(Option<Rc<Node<T, H>>>);

impl<T, H: Tail + ?Sized> Settler<T, H> {
    pub fn new(node: Rc<Node<T, H>>) -> Self {
        Settler(Some(node))
    }

    pub fn node(&self) -> &Rc<Node<T, H>> {
        self.0.as_ref().expect("it is taken only as the settler ends")
    }
}

impl<T, H: Tail + 'static> Settler<T, H> {
    /// Forgets the tail's type, which makes the pointer a word wider.
    pub fn erase(mut self) -> Settler<T> {
        Settler(self.0.take().map(|node| node as Rc<Node<T>>))
    }
}

impl<T> Settler<T> {
    #[inline(always)]
    pub fn settle(mut self, scheduler: &Rc<Scheduler>, result: Result<T, Reason>) {
        if let Some(node) = self.0.take() {
            node.settle(scheduler, result);
        }
    }
}

impl<T, H: Tail + ?Sized> Drop for Settler<T, H> {
    #[inline]
    fn drop(&mut self) {
        if let Some(node) = self.0.take() {
            abandon_node(&node);
        }
    }
}

#[cold]
fn abandon_node<T: 'static, H: Tail + ?Sized>(node: &Node<T, H>) {
    match node.state.replace(State::Abandoned) {
        State::OneReaction(reaction) => abandon(reaction),
        State::ManyReactions(reactions) => reactions.into_iter().for_each(abandon),
        _ => {}
    }
    node.tail.discard();
}

fn abandon<T: 'static>(reaction: Rc<dyn Reaction<T>>) {
    unwind::without_recursion(|| reaction.abandon());
}
