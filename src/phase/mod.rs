//! What the phases wait on and run: plain data structures, which know nothing of the current loop.
//!
//! None of them calls or drops a user's value. They hand it back, and the runtime does that once it
//! has stopped borrowing them, because any callback or `Drop` may call into the loop again.

pub(crate) mod callback;
pub(crate) mod hooks;
pub(crate) mod immediates;
pub(crate) mod pinned;
pub(crate) mod poll;
pub(crate) mod queue;
pub(crate) mod table;
pub(crate) mod timers;
