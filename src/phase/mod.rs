//! The queues of the phases: plain data structures, which know nothing of the current loop.
//!
//! None of them calls or drops a user's value. They hand it back, and the runtime does that once it
//! has stopped borrowing them, because any callback or `Drop` may call into the loop again.

pub(crate) mod hooks;
pub(crate) mod immediates;
mod name;
pub(crate) mod queue;
pub(crate) mod time;
pub(crate) mod timers;

pub use name::Phase;
